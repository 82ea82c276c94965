"""Compares the codec with omfiles, Zarr's default, pcodec and ecCodes' CCSDS on real GRIB fields.

Every field counts alike in the means. Zarr is given the float32 values, and the other peers the
GRIB's own integers. Times are the least of some repeats on one thread, and count only once the
values have been compared.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import eccodes
import numpy as np
import numpy.typing as npt
import omfiles
import pcodec
import zarr

Array = npt.NDArray[Any]

REPEATS = 5
# On smaller fields, the cost of a call from Python would count against the peers.
LEAST_TIMED_CELLS = 100_000
MISSING = 1e30

OM, ZARR, PCODEC, CCSDS = "omfiles", "Zarr's default", "pcodec", "ecCodes CCSDS"


@dataclass(frozen=True)
class Field:
    name: str
    values: Array  # float32, NaN where missing
    codes: Array  # likewise
    hint: dict[str, float]


@dataclass(frozen=True)
class Result:
    size: int
    seconds: float


def read_fields(path: Path, most: int) -> Iterator[Field]:
    """Yields the first fields of a file, but for those that are constant or have no rows and columns."""
    with path.open("rb") as stream:
        for index in range(most):
            if (message := eccodes.codes_grib_new_from_file(stream)) is None:
                return
            eccodes.codes_set(message, "missingValue", MISSING)
            values = eccodes.codes_get_values(message)
            rows, cols, binary, decimal = (
                eccodes.codes_get(message, key) for key in ("Nj", "Ni", "binaryScaleFactor", "decimalScaleFactor")
            )
            reference = eccodes.codes_get(message, "referenceValue", float)
            eccodes.codes_release(message)
            values[values == MISSING] = np.nan
            if values.size == rows * cols and np.nanmin(values) < np.nanmax(values):
                values = values.reshape(rows, cols)
                codes = np.rint((values * 10.0**decimal - reference) / 2.0**binary)
                hint = {"Known": True, "Reference": reference, "BinaryScale": binary, "DecimalScale": decimal}
                yield Field(f"{path.name} {index}", values.astype(np.float32), codes.astype(np.float32), hint)


def measured(size: int, decode: Callable[[], Any], expected: Array) -> Result:
    np.testing.assert_array_equal(np.reshape(decode(), expected.shape), expected)
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        decode()
        seconds.append(time.perf_counter() - start)
    return Result(size, min(seconds))


def om(field: Field, folder: Path) -> Result:
    """Takes the least size and the least time of the compressions that keep the integers."""
    results = []
    for compression in ["pfor_delta_2d", *(["pfor_delta_2d_int16"] if np.nanmax(field.codes) < 65535 else [])]:
        centred = field.codes - (32768 if np.nanmax(field.codes) >= 32767 else 0)
        path = folder / "field.om"
        writer = omfiles.OmFileWriter(str(path))
        chunks = [min(32, side) for side in centred.shape]
        writer.close(writer.write_array(centred, chunks=chunks, compression=compression))
        with omfiles.OmFileReader(str(path)) as reader:
            results.append(measured(path.stat().st_size, lambda: reader[:, :], centred))
        path.unlink()
    return Result(min(result.size for result in results), min(result.seconds for result in results))


def zarr_default(field: Field, _: Path) -> Result:
    store: dict[str, Any] = {}
    array = zarr.create_array(store, data=field.values, chunks=field.values.shape)
    size = sum(len(value) for key, value in store.items() if key != "zarr.json")
    return measured(size, lambda: array[:], field.values)


def pco(field: Field, _: Path) -> Result:
    codes = np.nan_to_num(field.codes, nan=-1).astype(np.int32).ravel()
    data = pcodec.standalone.simple_compress(codes, pcodec.ChunkConfig())
    return measured(len(data), lambda: pcodec.standalone.simple_decompress(data), codes)


def ccsds(field: Field, _: Path) -> Result:
    codes = np.nan_to_num(field.codes, nan=-1)
    message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    keys = {"Nj": codes.shape[0], "Ni": codes.shape[1], "missingValue": -1, "bitmapPresent": int(codes.min() < 0)}
    for key, value in (keys | {"bitsPerValue": int(codes.max()).bit_length()}).items():
        eccodes.codes_set(message, key, value)
    eccodes.codes_set_values(message, codes.ravel().astype(np.float64))
    eccodes.codes_set(message, "packingType", "grid_ccsds")
    size = eccodes.codes_get(message, "totalLength")
    result = measured(size, lambda: eccodes.codes_get_array(message, "values", np.float32), codes)
    eccodes.codes_release(message)
    return result


PEERS = {OM: om, ZARR: zarr_default, PCODEC: pco, CCSDS: ccsds}


def isotach(field: Field, program: Path) -> dict[str, Any]:
    rows, cols = field.values.shape
    header = json.dumps({"Rows": rows, "Cols": cols, "Repeats": REPEATS, "Hint": field.hint})
    given = header.encode() + b"\n" + field.values.astype("<f4").tobytes()
    answer: dict[str, Any] = json.loads(subprocess.run(program, input=given, stdout=subprocess.PIPE, check=True).stdout)
    return answer


def measure(field: Field, program: Path) -> tuple[dict[str, float], dict[str, float]]:
    """Returns bits a value, and milliseconds for a million values."""
    ours = isotach(field, program)
    theirs = {name: peer(field, program.parent) for name, peer in PEERS.items()}
    sizes = {"Isotach": ours["bytes"], "Isotach, no hint": ours["unhinted_bytes"]}
    sizes |= {name: result.size for name, result in theirs.items()}
    times = {f"{job}, {kernel}": seconds for job in ("decode", "encode") for kernel, seconds in ours[job].items()}
    times |= {name: result.seconds for name, result in theirs.items()}
    cells = field.values.size
    return (
        {name: 8 * size / cells for name, size in sizes.items()},
        {name: 1e9 * seconds / cells for name, seconds in times.items() if cells >= LEAST_TIMED_CELLS},
    )


def table(bits: dict[str, float], times: dict[str, float]) -> Iterator[str]:
    """A ratio above 1 means that Isotach is smaller or quicker."""
    sizes = [
        ("size", "Isotach", peer, goal) for peer, goal in [(OM, 1.0), (ZARR, 1.8), (PCODEC, 1.0), (CCSDS, None)]
    ] + [("size, no hint", "Isotach, no hint", OM, 1.0)]
    speeds = [("decode, avx512", OM, 4.0), ("decode, avx2", OM, 2.0), ("decode, go", OM, None)]
    speeds += [("decode, avx512", peer, None) for peer in (ZARR, PCODEC, CCSDS)]
    speeds += [("encode, avx512", CCSDS, 3.0), ("encode, avx2", CCSDS, 3.0), ("encode, go", CCSDS, None)]
    rows = [(job, bits[ours], peer, bits[peer], "bits", goal) for job, ours, peer, goal in sizes]
    rows += [
        (job, times[job], f"{peer}, decoding", times[peer], "ms", goal) for job, peer, goal in speeds if job in times
    ]
    yield "| Codec | Isotach | Against | Theirs | Ratio | Target | |"
    yield "|---|---|---|---|---|---|---|"
    for job, ours, peer, theirs, unit, goal in rows:
        judged = " | " if goal is None else f"{goal:g} x | {'met' if theirs / ours >= goal else 'MISSED'}"
        yield f"| {job} | {ours:.3g} {unit} | {peer} | {theirs:.3g} {unit} | {theirs / ours:.2f} x | {judged} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--corpus", nargs="+", type=Path, help="GRIB files or folders (default: $ISOTACH_CORPUS/timing)"
    )
    parser.add_argument("--fields", type=int, default=3, help="the most fields to take from a file")
    parser.add_argument("--each", action="store_true", help="also print a line of JSON for each field")
    options = parser.parse_args()
    if not options.corpus and not os.environ.get("ISOTACH_CORPUS"):
        parser.error("give --corpus or set ISOTACH_CORPUS")
    places = options.corpus or [Path(os.environ["ISOTACH_CORPUS"]) / "timing"]
    paths = [path for place in places for path in (sorted(place.glob("*.gr*b*")) if place.is_dir() else [place])]

    figures: tuple[defaultdict[str, list[float]], ...] = defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "codec"
        subprocess.run(["go", "build", "-o", program, "./codec"], cwd=Path(__file__).parent, check=True)
        for field in (field for path in paths for field in read_fields(path, options.fields)):
            results = measure(field, program)
            if options.each:
                print(json.dumps({"field": field.name, "bits": results[0], "ms": results[1]}), flush=True)
            for lists, result in zip(figures, results, strict=True):
                for name, figure in result.items():
                    lists[name].append(figure)
    bits, times = figures
    if not bits:
        parser.error(f"no GRIB field that varies is in {', '.join(map(str, places))}")
    print(f"Bits a value over {len(bits[OM])} fields; milliseconds for a million values over {len(times[OM])}.\n")
    print("\n".join(table(*({name: fmean(all_) for name, all_ in lists.items() if all_} for lists in figures))))


if __name__ == "__main__":
    main()
