"""Every real NetCDF file against the corpus' own answers, which are xarray's."""

import json
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
import xarray as xr

REFUSED = {
    "nc4_360day_forecast_reference_time": "calendar is 360_day",
    "nc_classic_wrf_no_time_var": "does not give the coordinates of its grid",
}
SOME_RUN = "2020-01-01T00:00"
# What a file leaves unsaid: the flag that its refusal must name, and flags that say it.
UNSAID = {
    "nc4_meteva_6d_packed": ["--timezone", "UTC"],
    "nc4_meteva_multi_dim": ["--timezone", "+08:00"],
    "nc_64bit_meteva_6d": ["--timezone", "UTC"],
    "nc_classic_fillvalue_no_cf": ["--dimension", "timestep=lead"],
    "nc_classic_gaussian_uv": ["--dimension", "time=level", "--run", SOME_RUN],
    "nc4_wrfout_mercator": ["--analysis"],  # its nest moves
}


def utc(text, **later):
    return pd.Timestamp(text.replace("_", "T")).tz_localize(None) + pd.Timedelta(**(later or {"hours": 0}))


def request_for(name, row):
    """The variable and the keys under which a field should be. A mean is filed under the end of its period."""
    coords, index, variable = row["coords"], row["isel"], row["shortName"]
    run = row["run"] or coords.get("valid_time") or coords.get("time") or coords.get("Times") or SOME_RUN
    keys = {"lead": (row["step_end_s"] or 0) / 3600, "level": row["level"]}
    if "realization" in index or "ensemble" in index:
        keys["member"] = row["member"] if "realization" in index else index["ensemble"]
    match name:
        case "nc4_china_ecmwf_grid":
            run, keys["lead"] = "2023-06-12T12:00", 24
        case "nc4_china_tp_uint16":
            run, keys["lead"] = "2018-01-01T12:00", 12
        case "nc4_meteva_multi_dim":
            run, keys["lead"] = str(utc(run, hours=-8)), coords["dtime"]
            variable = f"data0_level_{row['member'].lower()}"
        case "nc_64bit_meteva_6d":
            keys["lead"] = coords["dtime"]
        case "nc4_radar_bom_albers":
            run = "2020-10-31T06:00"
        case "nc4_wrf_geo_em_polar" | "nc4_int8_basin_mask":  # they are static
            return variable, {} if row["level"] is None else {"level": row["level"]}
        case "nc4_wrfout_mercator" if len(index) > 1:
            keys["level"] = list(index.values())[1] + 1
        case "nc_classic_cmip_tas_days":
            run = str(utc(run).normalize() + pd.offsets.MonthBegin())
        case "nc_classic_ensemble_reftime_leadtime":
            keys |= {"lead": [720, 1464][index["time"]], "level": None}
        case "nc_classic_fillvalue_no_cf":
            run, keys["lead"] = "1996-01-05", coords["timestep"]
        case "nc_classic_gaussian_uv":
            run, keys["level"] = SOME_RUN, coords["time"]
        case "nc_classic_mercator":
            run = str(utc("1949-12-01", days=10440.92).round("s"))
        case "nc_classic_rotated_precip":
            run = str(utc(run, days=1))
    keys["run"] = utc(run).round("s").isoformat()
    return variable, {key: value for key, value in keys.items() if value is not None}


def check(table, row):
    values = table.iloc[:, -1].to_numpy("float32")
    if row["max"] is not None and row["max"] > 9e36:
        # xarray shows the format's default fill as a value. netCDF4 itself counts 37808 real ones.
        assert np.count_nonzero(~np.isnan(values)) == 37808
        assert np.nanmin(values) == np.float32(row["min"])
        assert np.nanmax(values) < 400
        return
    assert (len(values), np.isnan(values).sum()) == (row["npoints"], row["missing"])
    if row["missing"] < row["npoints"]:
        assert (np.nanmin(values), np.nanmax(values)) == (np.float32(row["min"]), np.float32(row["max"]))
        assert np.nanmean(values, dtype="float64") == pytest.approx(row["mean"], rel=1e-6, abs=1e-6 * abs(row["max"]))
    lats, lons = table["lat"].to_numpy(), table["lon"].to_numpy()
    for probe in row["probes"]:
        wanted = np.float32(np.nan if probe["value"] is None else probe["value"])
        if probe["lat"] is None:
            assert wanted in values
        else:
            near = np.flatnonzero(abs(lats - probe["lat"]) < 1e-4)
            [cell] = near[abs((lons[near] - probe["lon"] + 180) % 360 - 180) < 1e-4]
            np.testing.assert_equal(values[cell], wanted)


def test_every_file_matches_or_is_refused_with_its_cause(cli, gateway, client, corpus, dataset, subtests):
    rows = defaultdict(list)
    for line in (corpus / "expected.jsonl").read_text().splitlines():
        row = json.loads(line)
        rows[row["file"]].append(row)
    files = sorted(corpus.rglob("*.nc"))
    assert set(REFUSED) | set(UNSAID) <= {file.stem for file in files}
    for number, file in enumerate(files):
        with subtests.test(file.stem):
            name, flags = f"{dataset}_{number}", UNSAID.get(file.stem, [])
            command = "ingest", "--server", gateway.url, "--dataset", name, "--layouts", "map", "--json", file
            if flags or file.stem in REFUSED:
                refusal = cli(*command, code=None)
                assert refusal.returncode != 0
                assert (REFUSED.get(file.stem) or flags[0]) in refusal.stderr
                if not flags:
                    continue
            expected = rows[str(file.relative_to(corpus))]
            receipt = json.loads(cli(*command, *flags).stdout)
            at_mass_points = 2 * 4 * 14 if "wrfout" in file.stem else 0
            assert receipt["added"] == expected[0]["fields_in_file"] + at_mass_points
            for row in expected:
                variable, keys = request_for(file.stem, row)
                if "--analysis" in flags:
                    keys.pop("lead")
                check(client.read(name, variable, winds="grid", **keys).to_arrow().to_pandas(), row)


def test_one_files_scale_is_not_applied_to_the_next(cli, gateway, client, corpus, dataset):
    files = sorted(corpus.glob("formats/nc_64bit_era5_packed_tiny*.nc"))
    cli("ingest", "--server", gateway.url, "--dataset", dataset, "--analysis", "--workers", 1, *files)
    values = client.read(dataset, "t2m", points=[(40, 120)]).to_numpy().ravel()
    assert values == pytest.approx([271.9558, 274.0738], abs=1e-4)


def test_a_rotated_poles_formula_gives_the_coordinates_that_the_file_lists(
    cli, gateway, client, corpus, dataset, tmp_path
):
    with xr.open_dataset(corpus / "formats/nc_classic_rotated_precip.nc", decode_cf=False) as file:
        # The pole that this file states is not that of its coordinates, which are on the usual European grid.
        file.rotated_pole.attrs |= {"grid_north_pole_latitude": 39.25, "grid_north_pole_longitude": -162.0}
        file.drop_vars(["lat", "lon"]).to_netcdf(tmp_path / "bare.nc")
        lats, lons = file.lat.values[::-1], file.lon.values[::-1]
    cli("ingest", "--server", gateway.url, "--dataset", dataset, tmp_path / "bare.nc")
    table = client.read(dataset, "pr").to_arrow().to_pandas()
    np.testing.assert_allclose(table["lat"], lats.ravel(), atol=1e-3)
    np.testing.assert_allclose((table["lon"] - lons.ravel() + 180) % 360, 180, atol=1e-2)
