import datetime as dt
import gc
import json
import pickle
import re
import zoneinfo
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shapely
from pyarrow import flight
from samples import LEADS, RUNS, assert_same, forecast

import isotach


def test_every_form_holds_the_same_values(client, sample):
    selection = client.read("sample", "t2m", member=1, box=(10, -75, 60, -50))
    want = sample.t2m.isel(run=-1).sel(member=1, lat=slice(-50, -75), lon=slice(10, 60))
    assert np.isnan(want).any()

    labelled = selection.to_xarray()
    assert_same(labelled.t2m, want)
    assert (labelled.t2m.units, labelled.run, labelled.member) == ("K", RUNS[-1], 1)
    np.testing.assert_array_equal(labelled.valid_time, RUNS[-1] + LEADS)
    np.testing.assert_array_equal(selection.to_numpy(), want)

    table = selection.to_arrow()
    assert table.schema == selection.schema
    assert table["t2m"].null_count == np.isnan(want).sum()
    assert pa.Table.from_batches(selection.batches()).equals(table)
    rows = want.to_dataframe().reset_index()
    for frame in (selection.to_pandas(), selection.to_polars()):
        for column in ("lat", "lon", "t2m"):
            np.testing.assert_array_equal(frame[column].to_numpy(), rows[column])


def test_arrays_are_writable_and_outlive_later_reads(client, sample):
    first = client.read("sample", "t", run="all").to_numpy()
    assert first.flags.writeable and first.flags.c_contiguous
    client.read("sample", {"t": "t * 0"}, run="all").to_xarray().t.values[...] = 7
    gc.collect()
    np.testing.assert_array_equal(first, sample.t)


def test_several_columns(client, sample):
    selection = client.read("sample", ["t2m", "t"], lead=[6, 24])
    want = sample.isel(run=-1, lead=[1, 4])
    labelled = selection.to_xarray()
    assert_same(labelled.t2m, want.t2m)
    assert_same(labelled.t, want.t)
    assert selection.to_numpy().shape == (2, *want.t.shape)
    np.testing.assert_array_equal(selection.to_numpy()[1], want.t)

    extremes = client.read("sample", "t", level=500, lead=0, ensemble=["max", "min"]).to_numpy()
    members = sample.t.sel(level=500).isel(run=-1, lead=0)
    np.testing.assert_array_equal(extremes, [members.max("member"), members.min("member")])


@pytest.mark.parametrize(
    ("key", "value", "want"),
    [
        ("lead", dt.timedelta(hours=6), 1),
        ("lead", pd.Timedelta("6h"), 1),
        ("lead", np.timedelta64(6, "h"), 1),
        ("lead", np.int64(6), 1),
        ("lead", np.float32(6), 1),
        ("lead", LEADS[1:3], [1, 2]),
        ("lead", pd.to_timedelta(["6h", "1D"]), [1, 4]),
        ("lead", range(0, 13, 12), [0, 2]),
        ("lead", {12, 0}, [0, 2]),
        ("lead", slice("6h", dt.timedelta(hours=12)), [1, 2]),
        ("lead", slice(None, 6), [0, 1]),
        ("lead", slice(None), [0, 1, 2, 3, 4]),
        ("member", np.array([2, 0]), [2, 0]),
        ("member", pd.Series([1]), [1]),
        ("member", pa.array([1, 2]), [1, 2]),
        ("member", pl.Series([1, 2]), [1, 2]),
        ("level", np.array(500.0), 1),
        ("level", forecast().level[1:], [1, 2]),
        ("run", dt.date(2027, 1, 1), 0),
        ("run", dt.datetime(2027, 1, 1, 12), 1),
        ("run", dt.datetime(2027, 1, 1, 8, tzinfo=zoneinfo.ZoneInfo("Asia/Shanghai")), 0),
        ("run", pd.Timestamp("2027-01-01T13:00+01:00"), 1),
        ("run", pd.DatetimeIndex(RUNS, tz="UTC").tz_convert("Asia/Tokyo"), [0, 1]),
        ("run", pa.scalar(dt.datetime(2027, 1, 1), pa.timestamp("us", "UTC")), 0),
        ("run", RUNS[0], 0),
        ("run", forecast().run[0], 0),
        ("run", slice(RUNS[1], None), [1]),
    ],
    ids=str,
)
def test_natural_values_select(client, sample, key, value, want):
    got = client.read("sample", "t", **{"run": "all", key: value}, stride=np.int64(6)).to_xarray()
    assert_same(got.t, sample.t.isel({key: want, "lat": slice(None, None, 6), "lon": slice(None, None, 6)}))


SITES = {"id": ["Wuhan", "Łódź"], "lat": [30.0, 50.0], "lon": [115.0, 20.0]}


class GeoFrame(pd.DataFrame):
    """Has what the client uses of a GeoDataFrame, whose features have the row labels as ids."""

    @property
    def __geo_interface__(self):
        features = [
            {"id": str(i), "type": "Feature", "properties": {"name": row["name"]}, "geometry": row.geometry}
            for i, row in self.iterrows()
        ]
        return {"type": "FeatureCollection", "features": features}


@pytest.mark.parametrize(
    ("points", "named"),
    [
        ([(30, 115), (50, 20)], False),
        (np.array([[30, 115], [50, 20]], np.float32), False),
        (lambda: zip(SITES["lat"], SITES["lon"], strict=True), False),
        ([shapely.Point(115, 30), shapely.Point(20, 50)], False),
        (shapely.points([[115, 30], [20, 50]]), False),
        (shapely.MultiPoint([(115, 30), (20, 50)]), False),
        (pd.DataFrame(SITES, index=[7, 3]).drop(columns="id"), False),
        (SITES, True),
        ({"Wuhan": (30, 115), "Łódź": shapely.Point(20, 50)}, True),
        (pd.DataFrame(SITES).assign(opened=pd.NaT, height=[np.nan, 3], owner=object()), True),
        (pd.DataFrame(SITES).rename(columns={"id": "Name", "lat": "Latitude", "lon": "Longitude"}), True),
        (pd.DataFrame(SITES).set_index("id").rename_axis("farm"), True),
        (pd.DataFrame(SITES).set_index("id").rename_axis(None), True),
        (pd.DataFrame(SITES).to_records(index=False), True),
        (pd.DataFrame(SITES).set_index("id").to_xarray(), True),
        (pl.DataFrame(SITES), True),
        (pa.table(SITES), True),
        (GeoFrame({"name": SITES["id"], "geometry": shapely.points([[115, 30], [20, 50]])}), True),
    ],
    ids=lambda value: type(value).__name__,
)
def test_points_in_any_form(client, sample, points, named):
    points = points() if callable(points) else points  # an iterator serves only once
    got = client.read("sample", "t2m", member=0, lead=0, points=points).to_xarray()
    field = sample.t2m[-1, 0, 0]
    np.testing.assert_array_equal(got.t2m, [field.sel(lat=30, lon=115), field.sel(lat=50, lon=20)])
    assert got.point.values.tolist() == (SITES["id"] if named else [0, 1])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_points_from_a_file(client, sample, tmp_path, encoding):
    path = tmp_path / "sites (1).csv"
    path.write_bytes("Name;Lat;Lon\r\nWuhan;30,0;115\r\nŁódź;50,0;20\r\n".encode(encoding))
    want = client.read("sample", "t2m", points=SITES).to_arrow()
    assert client.read("sample", "t2m", points=path).to_arrow().equals(want)
    assert client.read("sample", "t2m", points=str(path)).to_arrow().equals(want)


def test_a_hundred_thousand_points(client, sample):
    random = np.random.default_rng(1)
    rows, columns = random.integers(0, 37, 100_000), random.integers(0, 72, 100_000)
    sites = pd.DataFrame({"lat": sample.lat.values[rows], "lon": sample.lon.values[columns]})
    got = client.read("sample", "t", member=0, level=850, points=sites).to_numpy()
    np.testing.assert_array_equal(got, sample.t.values[-1, 0, 2][:, rows, columns])


def test_areas_in_any_form(client, sample, tmp_path):
    zone = shapely.box(97.5, 27.5, 112.5, 42.5)
    want = sample.t2m[-1, 0, 0].sel(lat=slice(40, 30), lon=slice(100, 110)).max().item()
    (tmp_path / "zone (1).geojson").write_text(shapely.to_geojson(zone))
    for areas, label in [
        (zone, 0),
        ([zone], 0),
        ([shapely.MultiPolygon([zone])], 0),
        ([shapely.force_3d(zone)], 0),
        (np.array([zone]), 0),
        (zone.wkt, 0),
        (shapely.to_geojson(zone), 0),
        (zone.__geo_interface__, 0),
        (str(tmp_path / "zone (1).geojson"), 0),
        ({np.int64(12): zone}, "12"),
        (pd.Series({"Gansu": zone.wkt}), "Gansu"),
        (GeoFrame({"name": ["Gansu"], "geometry": [zone]}), "Gansu"),
    ]:
        got = client.read("sample", "t2m", member=0, lead=0, areas=areas, reduce="max").to_pandas()
        assert (got.area.tolist(), got.t2m.tolist()) == ([label], [want])


def test_packed_areas_are_those_of_their_text(client):
    ring = shapely.Point(110, 30).buffer(20) - shapely.box(100, 25, 112, 33)
    shapes = {"ring": ring, "two": shapely.box(0, 0, 9, 9) | shapely.Point(40, 5).buffer(8), "box": ring.envelope}
    packed = client.read("sample", "t2m", areas=shapes)
    assert packed.request["areas"]["type"] == "Packed"
    as_text = client.read("sample", "t2m", areas={name: shape.__geo_interface__ for name, shape in shapes.items()})
    assert packed.to_arrow() == as_text.to_arrow()
    with pytest.raises(isotach.InvalidError, match=r"area 1: .*empty"):
        client.read("sample", "t2m", areas=[ring, shapely.Polygon()]).to_arrow()


def test_observations_as_a_table_or_a_file(client, sample, tmp_path):
    forecasts = sample.t2m[-1, :, 1].sel(lat=30, lon=115).values
    seen = pd.DataFrame({"station": "a", "lat": 30.0, "lon": [115.0, 120.0], "t2m": [270.0, np.nan]})
    seen["time"] = pd.Timestamp(RUNS[-1] + LEADS[1], tz="UTC").tz_convert("Asia/Shanghai")
    seen.to_csv(tmp_path / "seen.csv", index=False)
    for observations in (seen, seen.set_index("time"), seen.convert_dtypes(), tmp_path / "seen.csv"):
        verify = {"observations": observations, "scores": ["bias"]}
        got = client.read("sample", "t2m", run=RUNS[-1], lead=[6], verify=verify).to_xarray()
        assert got.t2m_count.item() == 1
        assert got.t2m_bias.item() == pytest.approx(forecasts.mean() - 270, abs=1e-4)


def test_several_datasets(client, sample, dataset):
    shorter = forecast(seed=1).isel(lead=slice(0, 3))
    client.write(dataset, shorter)
    both = ["sample", dataset]
    want = [data.t2m[-1, 0].sel(lat=30, lon=115).values for data in (sample, shorter)]
    selection = client.read(both, "t2m", member=0, points=[(30, 115)])

    assert selection.to_pandas().groupby("dataset").size().to_dict() == {"sample": 5, dataset: 3}
    joined = selection.to_xarray().t2m
    assert (joined.dims, joined.dataset.values.tolist()) == (("dataset", "lead", "point"), both)
    np.testing.assert_array_equal(joined[..., 0], [want[0], [*want[1], np.nan, np.nan]])
    with pytest.raises(isotach.InvalidError, match="differ in lead"):
        selection.to_numpy()
    shared = client.read(both, "t2m", member=0, points=[(30, 115)], lead=slice(0, 12)).to_numpy()
    np.testing.assert_array_equal(shared[..., 0], [want[0][:3], want[1]])

    commits = [client.read(name, "t2m", lead=0).to_xarray().snapshot for name in both]
    client.write(dataset, forecast(seed=2).isel(lead=slice(0, 3)), replace=True)
    pinned = client.read(both, "t2m", member=0, points=[(30, 115)], lead=slice(0, 12), snapshot=commits)
    np.testing.assert_array_equal(pinned.to_numpy(), shared)


def test_catalogue(client, sample):
    assert "sample" in client.datasets()["name"].to_pylist()
    assert client.variables("sample")["full_name"].to_pylist() == ["t2m_surface", "t_isobaric"]
    assert len(client.runs("sample")) == 2
    assert len(client.runs("sample", run=slice(RUNS[1], None))) == 1
    assert len(client.fields("sample")) == 2 * 3 * 5 * 4
    assert len(client.fields("sample", run=RUNS[0], variable="t2m")) == 3 * 5


def test_explain_save_and_repr(client, sample, dataset):
    selection = client.read("sample", "t2m", ensemble="max")
    assert "tiles" in repr(selection.explain())
    assert selection.explain()
    assert selection.save(dataset)["added"] == 5
    assert_same(client.read(dataset, "t2m_max").to_xarray().t2m_max, sample.t2m[-1].max("member", skipna=False))

    text = repr(client.read("sample", "t2m", points=np.zeros((10_000, 2))))
    assert "'t2m'" in text and "to_xarray()" in text and len(text) < 500


def test_a_selection_is_fixed_and_travels(client, sample):
    members = [0]
    selection = client.read("sample", "t2m", member=members)
    members.append(1)
    copies = [pickle.loads(pickle.dumps(selection)) for _ in range(16)]
    with ThreadPoolExecutor(8) as pool:
        for values in pool.map(isotach.Selection.to_numpy, copies):
            np.testing.assert_array_equal(values, sample.t2m[-1, :1])


def test_bare_pyarrow(gateway, client, sample):
    bare = flight.connect(gateway.url)
    ticket = json.dumps({"dataset": "sample", "variables": "t2m", "lead": "6h"})
    want = client.read("sample", "t2m", lead=6).to_arrow()
    assert bare.do_get(flight.Ticket(ticket)).read_all().equals(want)
    info = bare.get_flight_info(flight.FlightDescriptor.for_command(ticket))
    assert info.schema == want.schema
    assert pa.concat_tables(bare.do_get(part.ticket).read_all() for part in info.endpoints).equals(want)
    assert [b"sample", b"t_isobaric"] in [listed.descriptor.path for listed in bare.list_flights(b"sample")]


def test_the_examples_of_the_protocol_page_run(gateway, client, sample, dataset):
    page = (Path(__file__).parents[2] / "docs/flight.md").read_text()
    program = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)).replace(
        "grpc://127.0.0.1:8815", gateway.url
    )
    exec(program.replace('"ens"', '"sample"').replace("blend", dataset), made := {})
    assert (len(made["table"]), made["receipt"]["added"]) == (5, 1)
    assert client.read(dataset, "t2m", lead=6).to_numpy().tolist() == [[280.5, 281], [282, 283.25]]


@pytest.mark.parametrize("east", [20, 40, 60, 180])
def test_a_tables_buffers_are_aligned(client, sample, east):
    for batch in client.read("sample", "t2m", box=(10, -75, east, -50)).batches():
        assert all(column.buffers()[1].address % column.type.byte_width == 0 for column in batch.columns)
