"""Station reports through every front, held to pandas."""

import csv
import io
import json
import urllib.error
import urllib.request
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
import xarray as xr

import isotach

TIMES = pd.date_range("2027-01-01", periods=4, freq="6h", tz="UTC").as_unit("us")
NAME = "synop"


def make_reports(count=700):
    random = np.random.default_rng(1)
    sites = pd.DataFrame({"id": [f"{1009 + 7 * i:05}" for i in range(count)]})
    sites["lat"], sites["lon"] = random.uniform(-80, 80, count).round(3), random.uniform(-180, 180, count).round(3)
    reports = pd.DataFrame({"time": TIMES}).merge(sites, how="cross")
    size = len(reports)
    reports["t"] = np.where(random.random(size) < 0.1, np.nan, random.normal(10, 9, size).round(1))
    reports["p"] = random.normal(1000, 9, size)
    reports["weather"] = random.choice(np.array(["rain", "雪", "NA", None]), size)
    return reports.drop(index=random.choice(np.arange(1, size), 200, replace=False)).reset_index(drop=True)


@pytest.fixture(scope="module")
def reports(client):
    frame = make_reports()
    receipt = client.write_stations(NAME, frame.sample(frac=1, random_state=1), units={"t": "degC"})
    assert (receipt["kind"], receipt["added"]) == ("stations", len(frame))
    return frame


def assert_same(table, frame):
    expected = pa.Table.from_pandas(frame, preserve_index=False)
    assert table.column_names == expected.column_names
    assert table.num_rows > 0
    assert table.equals(expected.cast(table.schema))


def kilometres(frame, lat, lon):
    a, b, across = np.radians(frame["lat"]), np.radians(lat), np.radians(frame["lon"] - lon)
    return 6371 * np.arccos(np.sin(a) * np.sin(b) + np.cos(a) * np.cos(b) * np.cos(across))


def test_by_time_id_and_place(client, reports):
    latest = reports[reports["time"] == TIMES[-1]]
    assert_same(client.stations(NAME, time="all"), reports)
    assert_same(client.stations(NAME), latest)
    assert_same(client.stations(NAME, time=[TIMES[2], TIMES[0]]), reports[reports["time"].isin(TIMES[::2])])
    ids = ["01009", "05902", "02801"]
    some = reports[reports["id"].isin(ids) & (reports["time"] <= TIMES[2])]
    assert_same(client.stations(NAME, "T", id=ids, time=slice(None, TIMES[2])), some.iloc[:, :5])
    across = latest[latest["lat"].between(-10, 50) & ~latest["lon"].between(-150, 160)]
    for box in [(160, -10, -150, 50), (160, -10, 210, 50)]:
        assert_same(client.stations(NAME, box=box), across)
    shapes = [shapely.Point(10, 20).buffer(40) - shapely.box(0, 0, 20, 20), shapely.box(30, -50, 90, 10)]
    inside = shapely.intersects_xy(shapely.union_all(shapes), latest["lon"], latest["lat"])
    assert_same(client.stations(NAME, areas=shapes), latest[inside])
    assert client.stations(NAME).schema.field("t").metadata == {b"units": b"degC"}


@pytest.mark.parametrize("keys", [{}, {"count": 5}, {"radius": 1500}, {"radius": 1500.5, "count": 3}])
def test_by_nearness(client, reports, keys):
    ranked = reports.assign(distance=kilometres(reports, 60, 179)).sort_values(["time", "distance"])
    ranked = ranked[ranked["distance"] <= keys.get("radius", np.inf)]
    ranked = ranked.groupby("time").head(keys.get("count", 999 if keys else 1))
    found = client.stations(NAME, near=(60, 179), time="all", **keys)
    assert_same(found.drop_columns("distance"), ranked.drop(columns="distance"))
    np.testing.assert_allclose(found["distance"], ranked["distance"], rtol=1e-9)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"id": "1009"}, "no station 1009 .* there are 01009"),
        ({"id": 1009}, "id: expected text"),
        ({"elements": "td"}, 'no element "td"; they report t, p, weather'),
        ({"time": "2020-01-01"}, "times go from 2027-01-01T00"),
        ({"level": 500}, "have no levels"),
        ({"radius": 5}, "need a place"),
        ({"near": (114, 30)}, "latitude between"),
        ({"box": (0, 9, 1, 1)}, "south lies north"),
        ({"lead": 0}, "not a key"),
    ],
)
def test_mistakes_are_named(client, reports, keys, message):
    with pytest.raises(isotach.IsotachError, match=message):
        client.stations(NAME, **keys)


def test_a_dataset_holds_one_kind(client, reports):
    with pytest.raises(isotach.InvalidError, match="holds stations, not grids"):
        client.read(NAME, "t").to_pandas()
    with pytest.raises(isotach.ConflictError, match="holds stations, and cannot take files"):
        client.write_file(NAME, "a", TIMES[0], b"")
    listed = client.datasets().to_pandas().set_index("name").loc[NAME]
    assert (listed["kind"], listed["runs"], listed["fields"]) == ("stations", len(TIMES), len(reports))


def test_late_reports_soundings_and_corrections(client, dataset):
    def sounding(station, levels, **elements):
        return pd.DataFrame({"time": "2027-01-01", "id": station, "lat": 1, "lon": 2, "level": levels, **elements})

    def read(**keys):
        return client.stations(dataset, **keys).select(["id", "level", "t"]).to_pylist()

    first = client.write_stations(dataset, sounding("a", [850, 500], t=np.float32([0.1, -20])), published_after="1h")
    early = read()
    assert early == [{"id": "a", "level": 500, "t": -20}, {"id": "a", "level": 850, "t": 0.1}]
    client.write_stations(dataset, sounding("b", [850, None], t=[3, 9]), published_after="2h")
    assert [row["t"] for row in read(level=850)] == [0.1, 3]
    assert [row["t"] for row in read(level=slice(900, 400))] == [-20, 0.1, 3]
    assert read(as_of="2027-01-01T01:30") == read(snapshot=first["commit"]) == early

    correction = sounding("a", [850, 500], t=[0.2, None])
    with pytest.raises(isotach.ConflictError, match=r'"a" at 2027-01-01T00:00:00Z, level 850 is both 0\.1 .* and 0\.2'):
        client.write_stations(dataset, correction)
    assert client.write_stations(dataset, correction, replace=True)["replaced"] == 2
    assert [row["t"] for row in read()] == [None, 0.2, 9, 3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": [1009.0]}, "ids are text"),
        ({"time": [pd.NaT]}, "missing"),
        ({"time": ["soon"]}, "'time'"),
        ({"n": [2**53 + 1]}, "too many digits"),
        ({"n": [[1]]}, "has the type list"),
        ({"lat": [91]}, "latitude"),
    ],
)
def test_bad_tables_store_nothing(client, dataset, change, message):
    with pytest.raises(isotach.InvalidError, match=message):
        client.write_stations(dataset, pd.DataFrame({"time": TIMES[:1], "id": "a", "lat": 1, "lon": 2} | change))
    assert dataset not in client.datasets()["name"].to_pylist()


@pytest.mark.parametrize("through", ["store", "server"])
def test_csv_in_and_out_on_the_command_line(cli, gateway, client, dataset, tmp_path, through):
    frame, where = make_reports(100), (f"--{through}", gateway.store if through == "store" else gateway.url)
    saved = frame.assign(time=frame["time"].dt.tz_convert("+08:00").dt.tz_localize(None)).rename(columns=str.upper)
    saved.to_csv(tmp_path / "saved.csv", sep=";", decimal=",", encoding="utf-8-sig")
    done = cli("ingest", *where, "--dataset", dataset, "--timezone", "+08:00", tmp_path / "saved.csv")
    assert f"added {len(frame)} reports" in done.stdout
    arrow = cli("stations", *where, "--dataset", dataset, "--time", "all", "--format", "arrow", text=False).stdout
    assert_same(pa.ipc.open_stream(arrow).read_all(), frame)
    lines = cli("stations", *where, "--dataset", dataset, "--id", "01009", "--time", TIMES[0].isoformat()).stdout
    assert lines.splitlines()[1].startswith("2027-01-01T00:00:00Z,01009,")
    cli("rm", *where, "--dataset", dataset, "--run", f"..{TIMES[1].isoformat()}", "--yes")
    left = json.loads(cli("ls", *where, "--dataset", dataset, "--json").stdout)
    assert [run["fields"] for run in left] == frame.groupby("time").size().tolist()[2:]


def test_rest(gateway, reports):
    url = f"{gateway.http}/v1/datasets/{NAME}/stations"

    def get(**keys):
        with urllib.request.urlopen(f"{url}?{urlencode(keys)}") as answer:
            return answer.read()

    assert_same(pa.ipc.open_stream(get(time="all", format="arrow")).read_all(), reports)
    assert_same(pq.read_table(io.BytesIO(get(time="all", format="parquet"))), reports)
    one = reports[reports["id"] == "01009"]
    rows = csv.DictReader(get(id="01009", time="all", format="csv").decode().splitlines())
    assert [(row["id"], float(row["p"])) for row in rows] == list(zip(one["id"], one["p"], strict=True))
    with urllib.request.urlopen(url, json.dumps({"id": ["01009"], "time": "all", "elements": "p"}).encode()) as answer:
        assert [row["p"] for row in json.load(answer)] == one["p"].tolist()
    with pytest.raises(urllib.error.HTTPError, match="404"):
        get(id="1009")


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("true", "t == t or t != t"),
        ("id = '01009' AND time < '2027-01-01 12:00'", "id == '01009' and time < @TIMES[2]"),
        ("(id IN ('01009', '01016') OR '02801' = id) AND id IN ('01016', '02801')", "id in ('01016', '02801')"),
        ("id = '01009' OR t > 25", "id == '01009' or t > 25"),
        (
            "time IN ('2027-01-01 06:00', '2027-01-01 18:00') AND weather = '雪'",
            "time in @TIMES[1::2] and weather == '雪'",
        ),
        ("time = '2027-01-01' OR t IS NULL", "time == @TIMES[0] or t != t"),
        ("id <> '01009' AND lat BETWEEN 0 AND 9", "id != '01009' and 0 <= lat <= 9"),
    ],
)
def test_sql(client, reports, where, expected):
    rows = reports.query(expected)
    assert_same(client.sql(f"SELECT * FROM {NAME}.reports WHERE {where} ORDER BY time, id"), rows)
    assert client.sql(f"SELECT count(*) AS n FROM {NAME}.reports WHERE {where}")["n"].to_pylist() == [len(rows)]


def test_sql_reads_only_what_it_needs(client, reports):
    plan = client.sql(f"EXPLAIN SELECT t FROM {NAME}.reports WHERE id = ? AND time = '2027-01-01'", "01009")
    details = " ".join(plan["detail"].to_pylist())
    assert set(plan["runs_in"].to_pylist()) == {"engine"}
    assert 'the stations ["01009"]' in details
    assert f"at most {(reports['time'] == TIMES[0]).sum()} rows" in details
    assert client.sql(f"SELECT id FROM {NAME}.reports WHERE id = '01009' AND id = '01016'").num_rows == 0
    columns = client.sql("SELECT data_type FROM information_schema.columns WHERE table_schema = ?", NAME)
    assert columns["data_type"].to_pylist() == ["TIMESTAMP", "VARCHAR", *["DOUBLE"] * 4, "VARCHAR"]


@pytest.fixture(scope="module")
def forecast(client):
    """A plane in latitude, so that its value at any station is known."""
    lat, leads = np.arange(90, -91, -10.0), pd.to_timedelta([0, 12], "h")
    values = np.broadcast_to((280 + lat / 10)[:, None], (2, 2, 19, 36))
    coords = {"run": TIMES[:2].tz_localize(None), "lead": leads, "lat": lat, "lon": np.arange(0, 360, 10.0)}
    client.write("plane", xr.DataArray(values, coords, name="t2m", attrs={"units": "K"}))
    return "plane"


def test_stations_as_points(client, reports, forecast):
    points = {"stations": NAME, "box": (0, 0, 90, 60), "time": "all"}
    found = client.read(forecast, "t2m", lead=0, points=points).to_pandas()
    sites = reports.query("0 <= lon <= 90 and 0 <= lat <= 60").drop_duplicates("id")
    assert found["point"].tolist() == sites["id"].tolist()
    np.testing.assert_allclose(found["t2m"], 280 + sites["lat"] / 10, rtol=1e-6)


@pytest.mark.parametrize("box", [None, (-90, 0, 90, 60)])
def test_stations_as_the_truth(client, reports, forecast, box):
    truth = {"against": {"dataset": NAME, "variables": {"t2m": "t"}}}
    scores = client.read(forecast, "t2m", run="all", box=box, verify=truth).to_pandas()
    within = reports.query("-90 <= lon <= 90 and 0 <= lat <= 60") if box else reports
    for score, times in zip(scores.itertuples(), [TIMES[:2], TIMES[2:]], strict=True):
        seen = within[within["time"].isin(times)].dropna(subset="t")
        errors = 280 + seen["lat"] / 10 - (seen["t"] + 273.15)
        assert score.t2m_count == len(seen)
        assert (score.t2m_bias, score.t2m_mae) == pytest.approx((errors.mean(), errors.abs().mean()), abs=1e-4)


@pytest.mark.parametrize(
    "keys",
    [{"window": [0, 0, 1, 1]}, {"grid": 2}, {"stride": 2}, {"reduce": "mean"}, {"weights": "t2m"}],
    ids=lambda keys: next(iter(keys)),
)
def test_verification_by_stations_ignores_no_key(client, reports, forecast, keys):
    truth = {"against": {"dataset": NAME, "variables": {"t2m": "t"}}}
    (key,) = keys
    areas = shapely.box(0, 0, 60, 60) if key in ("reduce", "weights") else None
    with pytest.raises(isotach.InvalidError, match=f"so {key} does not apply"):
        client.read(forecast, "t2m", verify=truth, areas=areas, **keys).to_arrow()


def test_stations_verify_variables_of_different_grids(client, reports):
    for name, step in (("fine", 30), ("coarse", 90)):
        axes = {"lat": np.arange(90, -91, -step), "lon": np.arange(0, 360, step)}
        zeros = xr.DataArray(np.zeros([len(axis) for axis in axes.values()]), axes, attrs={"units": "degC"})
        client.write("two_grids", zeros.assign_coords(valid_time=TIMES[0].tz_localize(None)).to_dataset(name=name))
    truth = {"against": {"dataset": NAME, "variables": {"fine": "t", "coarse": "t"}}}
    scores = client.read("two_grids", ["fine", "coarse"], verify=truth).to_pandas()
    bias = -reports["t"][reports["time"] == TIMES[0]].mean()
    assert (scores.fine_bias[0], scores.coarse_bias[0]) == pytest.approx((bias, bias), abs=1e-4)


def test_a_dataset_of_another_kind_is_named(client, gateway, reports, forecast):
    with pytest.raises(isotach.InvalidError, match="holds grids, not stations"):
        client.read(forecast, "t2m", points={"stations": forecast}).to_arrow()
    with pytest.raises(isotach.InvalidError, match="holds stations, not grids"):
        xr.open_dataset(f"{gateway.url}/{NAME}", engine="isotach")


def test_verification_guesses_neither_names_nor_units(client, reports, forecast):
    with pytest.raises(isotach.NotFoundError, match="say which one is t2m"):
        client.read(forecast, "t2m", verify=NAME).to_pandas()
    with pytest.raises(isotach.InvalidError, match="units of the element p are not known"):
        client.read(forecast, "t2m", verify={"against": {"dataset": NAME, "variables": {"t2m": "p"}}}).to_pandas()
