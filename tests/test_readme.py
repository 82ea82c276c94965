"""The README's example of a gateway, on the demo and on a real ensemble."""

import re
from pathlib import Path

import eccodes
import numpy as np

README = Path(__file__).parents[1] / "README.md"


def run_example(url, dataset):
    code = re.findall(r"```python\n(.*?)```", README.read_text(), re.DOTALL)[1]
    names = {}
    code = re.sub(r'dataset = "\w+"', f"dataset = {dataset!r}", code)
    exec(code.replace("grpc://127.0.0.1:8815", url), names)
    return names


def test_the_example_runs_on_the_demo(cli, serve, tmp_path):
    cli("demo", "--store", tmp_path / "store")
    with serve(tmp_path / "store") as gateway:
        names = run_example(gateway.url, "demo")
        plume = names["wuhan"].to_pandas()
    assert names["china"]["t2m"].shape == (41, 71)
    assert len(plume) > 1
    assert (plume["t2m_q10"] <= plume["t2m_q90"]).all()


def test_the_example_reads_a_real_ensemble(cli, gateway, dataset, corpus):
    path = corpus / "timing" / "ens_geps_0p5_2t_21members_f024.grib2"
    cli("ingest", "--store", gateway.store, "--dataset", dataset, path)
    wuhan = run_example(gateway.url, dataset)["china"]["t2m"].sel(lat=30.5, lon=114.5)

    expected = {}
    with path.open("rb") as stream:
        while message := eccodes.codes_grib_new_from_file(stream):
            expected[eccodes.codes_get(message, "number")] = eccodes.codes_grib_find_nearest(message, 30.5, 114.5)[0]
            eccodes.codes_release(message)
    assert wuhan == np.float32(expected[1]["value"])
