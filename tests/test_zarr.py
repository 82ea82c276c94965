"""A dataset through /zarr, as xarray, TensorStore and GDAL read it, against `read`."""

import aiohttp
import numpy as np
import pandas as pd
import pytest
import rasterio
import tensorstore
import xarray as xr
from guarded import get, guarded_fixture  # noqa: F401

import isotach

RUNS = pd.to_datetime(["2027-01-01T00", "2027-01-01T12", "2027-01-02T00"])
GRID = {"lat": np.arange(60.0, 15, -1), "lon": np.arange(-20.0, 50)}


def forecast(run, hours=(0, 6, 12)):
    """Its variables have different leads, and only one has levels. One cell is missing."""
    random = np.random.default_rng(run.value % 1009)
    coords = {"member": [0, 1, 2], "level": [500.0, 850], "lead": pd.to_timedelta(hours, "h"), **GRID}
    values = random.normal(280, 10, [len(labels) for labels in coords.values()]).astype("f4")
    values[..., 3, 7] = np.nan
    t = xr.DataArray(values, coords, name="t", attrs={"units": "K", "level_type": "isobaric", "level_units": "hPa"})
    t2m = xr.DataArray(t.isel(level=0, lead=slice(1, None), drop=True) + 1, name="t2m", attrs={"units": "K"})
    return [data.assign_coords(run=run) for data in (t, t2m)]


def write(client, name, run, **options):
    for data in forecast(run, **options):
        client.write(name, data)


@pytest.fixture(scope="module")
def url(gateway, client):
    write(client, "zarr_ens", RUNS[0])
    write(client, "zarr_ens", RUNS[1], hours=(0, 6, 18))
    return f"{gateway.http}/zarr/zarr_ens"


def assert_holds(opened, expected):
    """Every value of `read` is at its labels, and there is no other."""
    for name, want in expected.items():
        got = opened[name].compute()
        np.testing.assert_array_equal(got.sel({dim: want[dim] for dim in want.dims}).transpose(*want.dims), want)
        assert got.count() == want.count()


@pytest.mark.parametrize("options", ["", "/chunks=series", "/codec=zstd/"])
def test_xarray_reads_what_read_gives(client, url, options):
    opened = xr.open_zarr(url + options)
    assert opened["t"].dims == ("run", "member", "level", "lead", "lat", "lon")
    assert opened["t"].encoding["chunks"] == ((1, 3, 1, 4, 32, 32) if "series" in options else (1, 1, 1, 1, 45, 70))
    assert opened["t2m"].attrs["units"] == "K"
    np.testing.assert_array_equal(opened["valid_time"], opened["run"] + opened["lead"])
    for name in ("t", "t2m"):
        assert_holds(opened, client.read("zarr_ens", name, run="all").to_xarray())


def test_an_address_selects_as_a_request_does(client, url):
    opened = xr.open_zarr(f"{url}/run=newest/variables=t2m/units=degC/ensemble=mean,max/box=0,30,10,40")
    np.testing.assert_array_equal(opened["run"], RUNS[1].to_numpy())
    keys = {"units": "degC", "run": "newest", "ensemble": ["mean", "max"], "box": (0, 30, 10, 40)}
    assert_holds(opened, client.read("zarr_ens", "t2m", **keys).to_xarray())
    best = xr.open_zarr(f"{url}/run=best/level=850/chunks=series")
    assert_holds(best, client.read("zarr_ens", "t", run="best", level=850).to_xarray())
    with pytest.raises(aiohttp.ClientResponseError, match="points: not an option of a Zarr address"):
        xr.open_zarr(f"{url}/points=1,2")


def test_tensorstore_reads_what_read_gives(client, url):
    want = client.read("zarr_ens", "t", run=RUNS[0]).to_numpy()
    for options in ("", "/chunks=series/codec=zstd"):
        array = tensorstore.open({"driver": "zarr3", "kvstore": f"{url}{options}/t/"}).result()
        np.testing.assert_array_equal(array[0, :, :, :3].read().result(), want)
        assert np.isnan(array[0, :, :, 3].read().result()).all()


def test_gdal_reads_a_map_in_its_place(client, url):
    with rasterio.open(f'ZARR:"/vsicurl/{url}":/t:1:2:1:3') as raster:
        want = client.read("zarr_ens", "t", run=RUNS[1], member=2, level=850, lead=18).to_numpy()
        np.testing.assert_array_equal(raster.read(1), want)
        assert raster.xy(0, 0) == (-20, 60)
        assert raster.crs.to_epsg() == 4326


def test_each_opening_keeps_its_snapshot(gateway, client, dataset):
    def state():
        return xr.open_zarr(url), client.read(dataset, "t", run="all").to_xarray()

    url = f"{gateway.http}/zarr/{dataset}"
    write(client, dataset, RUNS[1])
    states = [state()]
    write(client, dataset, RUNS[0])  # every run moves along the axis
    states.append(state())
    client.write(dataset, forecast(RUNS[0])[0] + 1, replace=True)
    states.append(state())
    for opened, expected in states:
        assert_holds(opened, expected)
    first, expected = states[0]
    assert_holds(xr.open_zarr(f"{url}/snapshot={first.attrs['snapshot']}"), expected)

    # Neither may pass for a chunk without fields.
    assert get(f"{url}/chunks=series/t/c/0/0/0/0/0/0").status_code == 409
    assert get(f"{url}/snapshot=99/t/c/0/0/0/0/0/0").status_code == 409


def test_an_analysis_on_a_projected_grid_with_a_static_field(gateway, client, dataset):
    y, x = np.mgrid[:40, :50]
    cells = {"lat": (("y", "x"), 50 - y / 4 + x / 20), "lon": (("y", "x"), x / 3 + y / 20)}
    values = np.random.default_rng(0).normal(280, 10, (3, 40, 50)).astype("f4")
    data = xr.DataArray(values, {"time": RUNS, **cells}, ("time", "y", "x"), "t2m")
    client.write(dataset, data)
    client.write(dataset, data[:1].rename("orog"))
    for options in ("", "/chunks=series"):
        opened = xr.open_zarr(f"{gateway.http}/zarr/{dataset}{options}")
        np.testing.assert_array_equal(opened["t2m"], values)
        np.testing.assert_array_equal(opened["orog"][0], values[0])
        np.testing.assert_array_equal(opened["valid_time"], RUNS)
        np.testing.assert_array_equal(opened["lat"], client.read(dataset, "t2m").to_xarray()["lat"])


@pytest.mark.parametrize(
    "name",
    [
        "grib2_ll_gfs_soil_layers.grib2",
        "grib2_ll_gfs_instant_and_avg.grib2",
        "grib_mixed_editions_two_level_types.grib",
    ],
)
def test_real_files(cli, gateway, dataset, corpus, name):
    cli("ingest", "--store", gateway.store, "--dataset", dataset, corpus / "formats" / name)
    opened = xr.open_zarr(f"{gateway.http}/zarr/{dataset}")
    expected = xr.open_dataset(f"{gateway.url}/{dataset}", engine="isotach")
    assert set(opened) == set(expected)
    for variable in expected:
        np.testing.assert_array_equal(opened[variable], expected[variable])


def test_rights_hold(guarded, serve):
    assert guarded.get("/zarr/shown/zarr.json").status_code == 401
    assert guarded.get("/zarr/hidden/zarr.json", "admin").status_code == 200
    for path in ("hidden/zarr.json", "hidden/snapshot=1/t2m/c/0/0/0/0", "hidden/"):
        assert guarded.get(f"/zarr/{path}", "reader").status_code == 403
    assert guarded.get("/zarr/shown/grid=hidden/zarr.json", "reader").status_code == 400
    with serve(guarded.folder / "store", "--tokens", guarded.folder / "tokens.yaml") as plain:
        headers = {"Authorization": f"Bearer {guarded.tokens['reader']}"}
        opened = xr.open_zarr(f"{plain.http}/zarr/shown", storage_options={"headers": headers})
        client = isotach.connect(plain.url, token=guarded.tokens["reader"])
        assert_holds(opened, client.read("shown", "t2m", run="all").to_xarray())
