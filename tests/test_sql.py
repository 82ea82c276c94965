"""SQL through the clients that people use, held against `read` and against the arrays that were written."""

import datetime
import decimal
import io
import json
import signal
import subprocess
import threading
from pathlib import Path

import adbc_driver_manager
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
import xarray as xr
from adbc_driver_flightsql import dbapi
from sparks.fixtures import fetch_jars, need

import isotach

NAME = "sql_ens"
NOON = datetime.datetime(2027, 1, 1, 12)
BOX = "lat BETWEEN 40 AND 50 AND lon <= 10"
ENDLESS = "SELECT sum(range * 2.0) FROM range(10000000000000)"


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    coords = {
        "run": np.array(["2027-01-01T00", "2027-01-01T12"], "datetime64[ns]"),
        "member": [0, 1, 2, 3],
        "level": ("level", [500.0, 850.0], {"units": "hPa"}),
        "lead": np.array([0, 6, 12], "timedelta64[h]").astype("timedelta64[ns]"),
        "lat": np.linspace(90, -90, 37),
        "lon": np.arange(0, 360, 5.0),
    }
    t2m = random.normal(280, 10, (2, 4, 3, 37, 72)).astype(np.float32)
    t2m[:, 1, :, 8:10, :2] = t2m[..., 10, 2] = np.nan
    t = random.normal(250, 10, (2, 4, 2, 3, 37, 72)).astype(np.float32)
    variables = {
        "t2m": (("run", "member", "lead", "lat", "lon"), t2m, {"units": "K"}),
        "t": (("run", "member", "level", "lead", "lat", "lon"), t, {"units": "K"}),
    }
    return xr.Dataset(variables, coords)


@pytest.fixture(scope="module")
def client(gateway, data):
    client = isotach.connect(gateway.url)
    client.write(NAME, data)
    return client


@pytest.fixture
def connection(gateway, client):
    with dbapi.connect(gateway.url, autocommit=True) as connection:
        yield connection


@pytest.fixture
def sql(connection):
    with connection.cursor() as cursor:

        def run(text, *parameters):
            cursor.execute(text, parameters or None)
            return cursor.fetch_arrow_table()

        yield run


def without_zones(table):
    fields = [f.with_type(pa.timestamp("us")) if pa.types.is_timestamp(f.type) else f for f in table.schema]
    return table.cast(pa.schema(fields))


@pytest.fixture(scope="module")
def in_box(client):
    table = without_zones(client.read(NAME, "t2m", run="all", box=(0, 40, 10, 50)).to_arrow())
    assert 0 < table["t2m"].null_count < len(table)
    return table


def test_adbc_gives_what_read_does(sql, client, in_box):
    got = sql(f"SELECT * FROM {NAME}.surface WHERE {BOX}")
    assert got.equals(in_box)
    assert got.schema.field("t2m").metadata[b"units"] == b"K"
    assert sql(f"FROM {NAME}.isobaric").equals(without_zones(client.read(NAME, "t", run="all").to_arrow()))
    assert sql(f"SELECT * FROM {NAME}.surface WHERE abs(lat - 45) <= 5 AND lon + 0 <= 10").equals(in_box)
    empty = sql(f"SELECT * FROM {NAME}.surface WHERE lat = 1")
    assert (len(empty), empty.schema) == (0, in_box.schema)


@pytest.mark.filterwarnings("ignore:pandas only supports SQLAlchemy")
def test_pandas_and_polars(connection, in_box):
    text = f"SELECT * FROM {NAME}.surface WHERE {BOX}"
    pd.testing.assert_frame_equal(pd.read_sql(text, connection), in_box.to_pandas())
    assert pl.read_database(text, connection).equals(pl.from_arrow(in_box))


def test_aggregates_skip_nulls(sql, client, data):
    got = sql(
        f"""SELECT lat, lon, avg(t2m), stddev(t2m), median(t2m), count(t2m), avg((t2m < 273.15)::INT)
            FROM {NAME}.surface WHERE run = (SELECT max(run) FROM {NAME}.surface) AND lead_hours = 6 GROUP BY ALL"""
    )
    members = data.t2m.isel(run=1, lead=1).astype(np.float64)
    freezing = (members < np.float32(273.15)).where(members.notnull())
    wanted = [
        members.mean("member"),
        members.std("member", ddof=1),
        members.median("member"),
        members.count("member"),
        freezing.mean("member"),
    ]
    for column, want in zip(got.columns[2:], wanted, strict=True):
        np.testing.assert_allclose(column.to_numpy(), want.values.ravel(), rtol=2e-7)
    mean = client.read(NAME, "t2m", lead=6, ensemble="mean", min_members=1).to_numpy()
    np.testing.assert_array_equal(got["avg(t2m)"].to_numpy(), mean.ravel())


def test_read_is_a_table_function(sql, client):
    keys = {"points": {"lat": [30.6, 48.1], "lon": [114.3, 11.6], "id": ["Wuhan", "München"]}, "ensemble": ["q90"]}
    request = json.dumps({"dataset": NAME, "variables": "t2m", **keys})
    want = without_zones(client.read(NAME, "t2m", **keys).to_arrow())
    assert sql("FROM read(?)", request).equals(want)
    assert sql(f"FROM read('{request}') WHERE point LIKE '%'").equals(want)


def test_parameters(sql, data):
    text = f"SELECT t2m FROM {NAME}.surface WHERE run = ? AND member = ? AND lat = ? AND lon = ?"
    in_china = datetime.datetime(2027, 1, 1, 20, tzinfo=datetime.timezone(datetime.timedelta(hours=8)))
    for member, run in enumerate([NOON, in_china, "2027-01-01T20:00:00+08:00", "2027-01-01 12:00"]):
        want = data.t2m.sel(run=NOON, member=member, lat=45, lon=20).values
        np.testing.assert_array_equal(sql(text, run, member, 45.0, 20)["t2m"], want)
    rounded = float(str(want[0]))
    assert rounded != float(want[0])
    assert sql(f"SELECT count(*) FROM {NAME}.surface WHERE lat = 45 AND t2m = ?", rounded)[0][0].as_py() == 1

    values = (True, -7, 0.1, "it's", b"\x00\\'", NOON.date(), NOON.time(), NOON, None)
    assert tuple(column[0].as_py() for column in sql("SELECT " + "?, " * len(values), *values).columns) == values
    assert sql("SELECT ? + ?, ?", NOON, datetime.timedelta(hours=-12), decimal.Decimal("2.5")).to_pylist()[0] == {
        "($1 + $2)": datetime.datetime(2027, 1, 1),
        "$3": 2.5,
    }


def test_the_python_client(client, in_box):
    assert client.sql(f"FROM {NAME}.surface WHERE lat BETWEEN ? AND ? AND lon <= 10", 40, np.float32(50)).equals(in_box)
    given = (True, -7, 0.1, "it's", NOON.date(), NOON, None, pd.Timestamp("2027-01-01T20:00+08:00"))
    got = client.sql(
        "SELECT " + "?, " * len(given) + "? + ?", *given, np.datetime64(NOON, "ns"), np.timedelta64(0, "h")
    )
    assert tuple(column[0].as_py() for column in got.columns) == (*given[:-1], NOON, NOON)
    with pytest.raises(isotach.NotFoundError, match="it has isobaric, surface"):
        client.sql(f"FROM {NAME}.height")
    with pytest.raises(isotach.InvalidError, match="not list"):
        client.sql("SELECT ?", [1])


def test_types_that_duckdb_computes(sql):
    got = sql("SELECT [1, range] AS l, {'a': range} AS s, 'a'::ENUM('a') AS e, 1.50 AS d, now() AS t FROM range(5000)")
    assert got.drop_columns("t").to_pylist()[-1] == {"l": [1, 4999], "s": {"a": 4999}, "e": "a", "d": 1.5}
    assert got["t"].type == pa.timestamp("us")


def test_browsing(connection):
    assert connection.adbc_get_info()["vendor_name"] == "Isotach"
    connection.adbc_current_catalog = "isotach"
    assert connection.adbc_current_catalog == "isotach"
    assert connection.adbc_get_table_types() == ["TABLE"]
    (catalog,) = connection.adbc_get_objects(db_schema_filter=r"sql\_e%").read_all().to_pylist()
    (schema,) = catalog["catalog_db_schemas"]
    columns = {t["table_name"]: [c["column_name"] for c in t["table_columns"]] for t in schema["db_schema_tables"]}
    assert (catalog["catalog_name"], schema["db_schema_name"]) == ("isotach", NAME)
    assert columns == {
        "isobaric": ["run", "member", "level", "lead_hours", "valid_time", "lat", "lon", "t"],
        "surface": ["run", "member", "lead_hours", "valid_time", "lat", "lon", "t2m"],
    }
    assert connection.adbc_get_table_schema("surface", db_schema_filter=NAME).names == columns["surface"]
    with connection.cursor() as cursor:
        assert cursor.adbc_execute_schema(f"SELECT max(t) AS top FROM {NAME}.isobaric").types == [pa.float32()]


def test_refusals_leave_the_connection_usable(connection, sql):
    for text, message in {
        f"DROP TABLE {NAME}.surface": "only SELECT",
        f"SELECT t2m FROM {NAME}.height": "it has isobaric, surface",
        "SELECT error('late') FROM range(3)": "late",
    }.items():
        with pytest.raises((adbc_driver_manager.Error, pa.ArrowException), match=message):
            sql(text)
    with pytest.raises(adbc_driver_manager.Error, match="takes 1 parameters, and 2 were given"):
        sql("SELECT ?", 1, 2)
    with pytest.raises(adbc_driver_manager.Error, match="one row of parameters"), connection.cursor() as cursor:
        cursor.execute("SELECT ?", pa.record_batch({"a": [1, 2]}))
    with pytest.raises(adbc_driver_manager.Error, match="only SELECT"), connection.cursor() as cursor:
        cursor.adbc_ingest("new", pa.table({"a": [1]}))
    assert sql("SELECT 1 AS one").to_pydict() == {"one": [1]}


def test_a_result_is_of_the_snapshot_at_which_it_was_planned(connection, client, data, dataset):
    client.write(dataset, data.t2m.isel(run=[0]))
    with connection.cursor() as cursor:
        (partition,), _ = cursor.adbc_execute_partitions(f"SELECT count(DISTINCT run) FROM {dataset}.surface")
        client.write(dataset, data.t2m.isel(run=[1]))
        cursor.adbc_read_partition(partition)
        assert cursor.fetchall() == [(1,)]
        cursor.execute(f"SELECT count(DISTINCT run) FROM {dataset}.surface")
        assert cursor.fetchall() == [(2,)]


def test_a_cancelled_statement_stops_in_the_gateway(serve, tmp_path):
    with serve(tmp_path / "store") as gateway:
        with dbapi.connect(gateway.url, autocommit=True) as connection, connection.cursor() as cursor:
            threading.Timer(1, cursor.adbc_cancel).start()
            with pytest.raises((adbc_driver_manager.Error, pa.ArrowException, OSError), match=r"(?i)cancel"):
                cursor.execute(ENDLESS).fetchall()
        # The gateway would give a statement that still ran ten seconds to finish.
        gateway.process.terminate()
        assert gateway.process.wait(timeout=9) == 0


@pytest.fixture(params=["--store", "--server"])
def command(request, cli, gateway, client):
    where = (request.param, gateway.store if request.param == "--store" else gateway.url)
    return lambda *args, **options: cli("sql", *where, *args, **options)


def test_the_command(command, in_box):
    text = f"SELECT * FROM {NAME}.surface WHERE {BOX}"
    assert pa.ipc.open_stream(command(text, "--format", "arrow", text=False).stdout).read_all().equals(in_box)
    picked = command("SELECT ? + 1 AS a, ? * 2 AS b, ? AS c", "--param", -3, "--param", 0.25, "--param", "nan, x")
    assert picked.stdout == 'a,b,c\n-2,0.5,"nan, x"\n'
    for encoding in ("utf-8-sig", "utf-16"):
        script = "-- a report\r\nSELECT 'é' AS a;\r\n".encode(encoding)
        assert command(input=script, text=False).stdout.decode() == "a\né\n"
    assert command(f"EXPLAIN {text}").stdout.count("engine,filter") == 2
    numbers = command("SELECT sum(range) AS a, 1.25 AS b, 3::TINYINT AS c FROM range(2000)", "--format", "json")
    assert json.loads(numbers.stdout) == [{"a": 1999000, "b": 1.25, "c": 3}]
    assert command("SELECT 1 AS a WHERE false").stdout == "a\n"


def test_the_command_fails_clearly(command):
    assert command("SELECT (1; 2)", code=2).stderr == 'isotach: syntax error at or near ";"\n'
    assert "it has isobaric, surface" in command(f"FROM {NAME}.height", code=3).stderr
    late = command("SELECT if(range < 2000000, 1, error('late (very; much)')) FROM range(3000000)", code=2)
    assert late.stderr == "isotach: Invalid Input Error: late (very; much)\n"
    assert "give a statement" in command(code=2).stderr
    assert "UTF-8" in command(input="SELECT 'é'".encode("latin-1"), text=False, code=2).stderr.decode()


def test_limits(cli, serve, tmp_path):
    with serve(tmp_path / "store", "--sql-memory", "20MiB", "--sql-timeout", "2s") as gateway:
        hungry = "SELECT length(string_agg(repeat('x', 1000), '' ORDER BY range)) FROM range(1000000)"
        assert "--sql-memory" in cli("sql", "--server", gateway.url, hungry, code=6).stderr
        assert "limit of 2s" in cli("sql", "--server", gateway.url, ENDLESS, code=6).stderr
    assert "no answer from a gateway" in cli("sql", "--server", gateway.url, "SELECT 1", code=10).stderr
    assert "--sql-memory takes" in cli("sql", "--store", gateway.store, "--sql-memory", "4", "SELECT 1", code=2).stderr


def test_an_interrupt_stops_the_command(binary, gateway, client):
    endless_rows = [binary, "sql", "--store", gateway.store, "FROM range(10000000000000)"]
    with subprocess.Popen(endless_rows, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout.readline() == b"range\n"
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert process.returncode == 130


@pytest.mark.slow
def test_jdbc(gateway, client, data, in_box):
    need("java")
    (driver,) = fetch_jars().glob("flight-sql-jdbc-driver-*.jar")
    keys = {"variables": "t2m", "points": [[30.6, 114.3]], "ensemble": "mean"}
    url = gateway.url.replace("grpc:", "jdbc:arrow-flight-sql:") + "?useEncryption=false"
    options = ["--add-opens=java.base/java.nio=ALL-UNNAMED", "-Dfile.encoding=UTF-8", "-Duser.timezone=UTC"]
    source = Path(__file__).parent / "jdbc/Client.java"
    java = ["java", "-XX:TieredStopAtLevel=1", *options, "-cp", driver, source]
    done = subprocess.run(
        [*java, url, NAME, json.dumps({"dataset": NAME, **keys})], capture_output=True, encoding="utf-8", check=False
    )
    assert done.returncode == 0, done.stderr
    printed = dict(section.split("\n", 1) for section in ("\n" + done.stdout).split("\n# ")[1:])

    def result(name):
        types = {"t2m": pa.float32(), "t2m_mean": pa.float32()}
        return pyarrow.csv.read_csv(
            io.BytesIO(printed[name].encode() + b"\n"),
            parse_options=pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
            convert_options=pyarrow.csv.ConvertOptions(column_types=types),
        )

    assert result("scan").cast(in_box.schema).equals(in_box)
    assert result("computed").to_pylist() == [{"n": data.t2m.size, "total": data.t2m.size * 1.5, "text": "é"}]
    assert printed["empty"] == "run\tt2m"
    for member in (0, 1):
        want = data.t2m.sel(run=NOON, member=member, lat=45, lon=20)
        np.testing.assert_array_equal(result(f"point{member}")["t2m"], want)
    np.testing.assert_array_equal(result("read")["t2m_mean"], client.read(NAME, **keys).to_numpy().ravel())
    assert result("about").to_pylist() == [{"name": "Isotach", "quote": '"', "read_only": True}]
    assert result("catalogs")["TABLE_CAT"].to_pylist() == ["isotach"]
    assert result("schemas")["TABLE_SCHEM"].to_pylist() == [NAME]
    assert result("tables")["TABLE_NAME"].to_pylist() == ["isobaric", "surface"]
    assert result("columns")["COLUMN_NAME"].to_pylist() == in_box.column_names
    # The driver has some calls that fail without asking the gateway.
    assert set(result("failures")["message"].to_pylist()) <= {"todo: implement this method"}
    assert printed["types"].startswith("TYPE_NAME")
    assert "only SELECT" in printed["refusal"]
