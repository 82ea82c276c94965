"""Random variables and results go out through every format and come back, and then answer requests as before."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from reference import grids
from sparks import wire

import isotach

HOUR = np.timedelta64(3600 * 10**9, "ns")
LAMBERT = grids.Projected("+proj=lcc +lat_1=30 +lat_2=60 +lat_0=45 +lon_0=-100", 4, 5, 600e3)
EQUAL_AREA = grids.Projected("+proj=laea +lat_0=70 +lon_0=20", 5, 4, 900e3)
DESCRIPTION = ("statistic", "difference", "static", "kind", "vector", "component", "winds", "level_type")

# Spellings of each kind of units. A variable is stored in one, and asked for in another.
TEMPERATURE = ["K", "C", "degF"]
WATER = ["kg m**-2", "m of water equivalent", "in"]
SPEED = ["m s**-1", "mph", "kt"]


class World:
    """A random dataset. Its names give nothing away, so only a description that travels can keep their meaning."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.is_analysis, self.grid = seed % 4 == 3, [None, LAMBERT, None, None, EQUAL_AREA][seed % 5]
        self.hours = np.arange(0, 25, 3)[random.integers(2) :]
        if self.is_analysis:
            self.sizes = {"valid_time": grids.RUN + self.hours * HOUR}
        else:
            self.sizes = {
                "run": grids.RUN + np.array([0, 12])[: random.integers(1, 3)] * HOUR,
                "lead": self.hours * HOUR,
            }
        if seed % 3 != 2:
            self.sizes["member"] = [0, 1, 4]
        self.units, self.data = {}, xr.Dataset()
        self._add_instants()
        self._add_periods()

    def _add(self, name, spellings=("1",), dims=None, **attrs):
        coords = self.sizes if dims is None else dims
        if self.grid:
            plane = dict(zip("yx", map(np.arange, self.grid.lat.shape), strict=True))
            places = {"lat": (("y", "x"), self.grid.lat), "lon": (("y", "x"), self.grid.lon)}
        else:
            plane, places = {"lat": [52.0, 51.0, 50.0], "lon": [-1.0, 0.5, 2.0]}, {}
        values = self.random.integers(1, 300, [len(labels) for labels in (coords | plane).values()])
        attrs = {"units": str(self.random.choice(spellings)), "statistic": "instant"} | attrs
        self.data[name] = xr.DataArray(values, coords | plane, attrs=attrs).assign_coords(places)
        self.units[name] = str(self.random.choice(spellings))

    def _add_instants(self):
        self._add("a", TEMPERATURE)
        self._add("b", TEMPERATURE, units=self.data.a.units)
        self._add("change", TEMPERATURE, difference="true")
        self._add("ground", ["gpm", "ft"], dims={})
        self._add("code", kind="category")
        self._add("aloft", TEMPERATURE, self.sizes | {"level": [0.0, 0.1]}, level_type="depth", level_units="m")
        if self.random.integers(2):
            self.data.coords["level_to"] = ("level", [0.1, 0.4])
        winds = {"winds": "grid"} if self.grid else {}
        self._add("heading", ["Degree true"], kind="direction", **winds)
        for vector, names in (("wind 80", "pq"), ("drift", "sr")):
            units = str(self.random.choice(SPEED))
            for name, component in zip(names, "xy", strict=True):
                self._add(name, SPEED, units=units, vector=vector, component=component, **winds)

    def _add_periods(self):
        periods = {"running": self.hours, "bucket": (self.hours - 1) % 6 + 1, "step": 3, "unknown": 0}
        for name, spellings, statistic in (
            ("total", WATER, "sum"),
            ("amount", WATER, "sum"),
            ("flux", ["W m**-2", "kW/m2"], "mean"),
            ("peak", SPEED, "max"),
        ):
            hours = periods[self.random.choice(list(periods)[: 3 + (name == "amount")])] + 0 * self.hours
            self._add(name, spellings, statistic=statistic, period_coordinate=f"{name}_period")
            spans = np.minimum(hours, self.hours) * HOUR
            self.data.coords[f"{name}_period"] = ("valid_time" if self.is_analysis else "lead", spans)

    def result(self):
        """Returns a request, and other units for its variables."""
        keys = self.random.choice([{}, {"period": "6h"}, {"over": "12h:max", "period": "3h"}, {"run": "best"}])
        if "member" in self.sizes and self.random.integers(3):
            keys = keys | {"ensemble": ["mean", "std", "q90"]}
        if self.is_analysis:
            keys.pop("run", None)
        variables = {"a": "a", "gap": "a - b", "total": "total", "p": "p", "q": "q"}
        return variables, keys | {"units": {"total": "mm"}}


@pytest.fixture(scope="module")
def gateway(serve, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("store"), "--export-to", tmp_path_factory.getbasetemp()) as running:
        yield running


@pytest.fixture(scope="module")
def client(gateway):
    return isotach.connect(gateway.url)


class Routes:
    """Each takes a selection to the dataset `to`."""

    MAPS = ("to_xarray", "netcdf_ingested", "xarrays_netcdf_ingested", "netcdf_written", "zarr_written", "lazy")
    ROWS = ("spark", "parquet_export", "parquet_file")

    def __init__(self, cli, gateway, client, folder):
        self.cli, self.gateway, self.client, self.folder = cli, gateway, client, folder
        self.is_analysis = False

    def to_xarray(self, selection, to):
        self.client.write(to, selection.to_xarray())

    def lazy(self, selection, to):
        keys = selection.request
        url = f"{self.gateway.url}/{keys.pop('dataset')}"
        self.client.write(to, xr.open_dataset(url, engine="isotach", **keys))

    def _ingest(self, to):
        flags = ["--analysis"] * self.is_analysis
        self.cli("ingest", "--server", self.gateway.url, "--dataset", to, *flags, self.folder / to)

    def netcdf_ingested(self, selection, to):
        selection.to_netcdf(self.folder / to)
        self._ingest(to)

    def xarrays_netcdf_ingested(self, selection, to):
        selection.to_xarray().to_netcdf(self.folder / to)
        self._ingest(to)

    def netcdf_written(self, selection, to):
        selection.to_netcdf(self.folder / to)
        self.client.write(to, xr.load_dataset(self.folder / to, engine="netcdf4"))

    def zarr_written(self, selection, to):
        selection.to_zarr(self.folder / to)
        self.client.write(to, xr.load_dataset(self.folder / to, engine="zarr", decode_coords="all"))

    def spark(self, selection, to):
        schema = wire.schema_of(self.gateway, request=json.dumps(selection.request))
        wire.write(self.gateway, to, selection.to_arrow(), schema)

    def _write_parquet(self, path, to):
        schema = json.loads(pq.read_metadata(path).metadata[b"org.apache.spark.sql.parquet.row.metadata"])
        wire.write(self.gateway, to, pq.read_table(path), schema, analysis=self.is_analysis)

    def parquet_export(self, selection, to):
        selection.export(self.folder / to).wait()
        self._write_parquet(*(self.folder / to).glob("*.parquet"), to)

    def parquet_file(self, selection, to):
        selection.to_parquet(self.folder / to)
        self._write_parquet(self.folder / to, to)


@pytest.fixture
def routes(cli, gateway, client, tmp_path):
    return Routes(cli, gateway, client, tmp_path)


def answer(client, dataset, name, keys):
    try:
        return client.read(dataset, name, **keys).to_xarray()[name]
    except (isotach.InvalidError, isotach.NotFoundError) as refusal:
        return type(refusal), refusal.key


def assert_same_answer(got, want, context):
    if isinstance(want, tuple) or isinstance(got, tuple):
        assert isinstance(got, tuple) and got == want, f"{context}: {got} is not {want}"
        return
    assert [got.attrs.get(key) for key in DESCRIPTION] == [want.attrs.get(key) for key in DESCRIPTION], context
    # A static field comes back at every time, and in rows also for every member.
    repeats = got.dims if "static" in want.attrs else ()
    assert [dim for dim in got.dims if dim in want.dims or dim not in repeats] == list(want.dims), context
    for name in {"period", "level_to", *want.dims} & {*want.coords}:
        xr.testing.assert_equal(got[name].variable, want[name].variable)
    assert_allclose(got, np.broadcast_to(want, got.shape), rtol=1e-5, atol=1e-3, err_msg=context)


def requests_of(units, is_static):
    yield {"run": "all"}
    yield {"run": "all", "units": units, "winds": "grid"}
    if not is_static:
        yield {"run": "all", "period": "12h", "units": units}
        yield {"over": "12h:sum"}


def check(routes, world, selection, original, units):
    client, routes.is_analysis = routes.client, world.is_analysis
    wanted = [
        (name, keys, answer(client, original, name, keys))
        for name in units
        for keys in requests_of(units[name], name == "ground")
    ]
    assert sum(isinstance(want, xr.DataArray) for *_, want in wanted) >= len(wanted) / 2
    for route in Routes.MAPS + (("spark",) if world.grid else Routes.ROWS):
        if route == "lazy" and "over" in selection.request:
            continue
        getattr(routes, route)(selection, copy := f"{original}_{route}")
        for name, keys, want in wanted:
            assert_same_answer(answer(client, copy, name, keys), want, f"{name} by {route}, with {keys}")


def seeds(first, end):
    return [first, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(first + 1, end))]


@pytest.mark.parametrize("seed", seeds(0, 5))
def test_variables(routes, client, dataset, seed):
    world = World(seed)
    client.write(dataset, world.data)
    check(routes, world, client.read(dataset, "*", run="all", winds="grid"), dataset, world.units)


@pytest.mark.parametrize("seed", seeds(5, 13))
def test_results(routes, client, dataset, seed):
    """What `save` stores has never left the gateway."""
    world = World(seed)
    client.write(dataset, world.data)
    variables, keys = world.result()
    selection = client.read(dataset, variables, **{"run": "all"} | keys)
    selection.save(saved := f"{dataset}saved")
    others = {"a": "degF", "gap": "degC", "total": "in", "p": "km/h"}
    names = client.variables(saved)["name"].to_pylist()
    check(routes, world, selection, saved, {name: others[n] for name in names if (n := name.split("_")[0]) in others})


@pytest.mark.parametrize("route", [*Routes.MAPS, "spark"])
def test_static_fields_alone(routes, client, dataset, route):
    ground = World(0).data.ground
    client.write(dataset, ground)
    getattr(routes, route)(client.read(dataset, "ground"), f"{dataset}copy")
    xr.testing.assert_equal(client.read(f"{dataset}copy", "ground").to_xarray().ground, ground)


def test_a_running_total_of_the_demo_is_not_added_up(cli, serve, tmp_path):
    cli("demo", "--store", tmp_path / "data")
    with serve(tmp_path / "data") as demo, isotach.connect(demo.url) as client:
        keys = {"member": 0, "box": (0, 40, 20, 60)}
        client.read("demo", "tp", **keys).to_netcdf(tmp_path / "tp.nc")
        cli("ingest", "--server", demo.url, "--dataset", "again", tmp_path / "tp.nc")
        again, first = (client.read(name, "tp", over="24h:sum", **keys).to_numpy() for name in ("again", "demo"))
    assert np.nanmax(first) > 0
    np.testing.assert_array_equal(again, first)
