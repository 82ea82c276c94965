"""The gateway's rules for the rows that Spark writes. These need no JVM."""

import datetime as dt
import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from sparks import wire
from sparks.samples import ABOUT, assert_same_rows

import isotach

pytest_plugins = ["sparks.fixtures"]

NOON = dt.datetime(2027, 1, 1, 12, tzinfo=dt.UTC)


@pytest.fixture
def write(gateway, weather, dataset):
    return lambda table, **options: wire.write(gateway, dataset, table, **options)


@pytest.fixture
def job(gateway, weather, dataset):
    return wire.Write(gateway, dataset, wire.schema_of(gateway, dataset="even", variables="t2m"))


def square(**changes):
    columns = {"valid_time": [NOON] * 4, "lat": [1.0, 1, 0, 0], "lon": [0.0, 1, 0, 1], "x": [1.0, 2, 3, 4]} | changes
    return pa.table({name: values for name, values in columns.items() if values is not None})


def test_only_the_last_whole_attempt_counts(weather, dataset, job):
    table = weather.read("even", "t2m", member=0).to_arrow()
    spoilt = table.set_column(table.num_columns - 1, "t2m", pc.negate(table["t2m"]))
    job.piece("first", spoilt)
    job.piece("third", spoilt)
    reports = [job.piece("first", table[:540]), job.piece("second", table[540:]), job.piece("third", table[:0])]
    with pytest.raises(wire.RefusedError, match="broke off"):
        job.piece("second", spoilt, end=b"")
    assert dataset not in weather.datasets()["name"].to_pylist()
    assert job.end("commit", *reports) == job.end("commit", *reports)
    assert_same_rows(weather.read(dataset, "t2m").to_arrow(), table)


def test_an_aborted_write_cannot_be_committed(weather, dataset, job):
    report = job.piece("all", weather.read("even", "t2m").to_arrow())
    job.end("abort")
    with pytest.raises(wire.RefusedError, match="aborted"):
        job.end("commit", report)
    assert dataset not in weather.datasets()["name"].to_pylist()


def test_pieces_on_different_grids_are_refused(weather, job):
    table = weather.read("even", "t2m", run="all", member=0, lead=0).to_arrow()
    with pytest.raises(wire.RefusedError, match="mask cells with null"):
        job.end("commit", job.piece("whole", table[:108]), job.piece("cut", table[120:]))


@pytest.mark.parametrize(
    "keys",
    [
        {"dataset": "observed", "variables": ["t", "tp"]},
        {"dataset": "observed", "variables": "t2m", "over": "12h:max"},
        {"dataset": "even", "variables": ["tp", "t2m"], "ensemble": ["mean", "q90"], "period": "12h"},
        {"dataset": "even", "variables": "t2m", "run": "best", "box": [-60, 0, 60, 40]},
    ],
)
def test_results_keep_their_meaning(gateway, weather, dataset, write, keys):
    table = weather.read(**keys).to_arrow()
    shuffled = table.take(np.random.default_rng(0).permutation(table.num_rows))
    write(shuffled, schema=wire.schema_of(gateway, request=json.dumps(keys)))
    weather.read(**keys).save(f"{dataset}_saved")
    for listing in (weather.fields, lambda name: weather.variables(name).select(ABOUT)):
        got, want = (listing(name) for name in (dataset, f"{dataset}_saved"))
        kept = [name for name in want.schema.names if name not in ("available", "bytes")]
        assert_same_rows(got.select(kept), want.select(kept))
    assert_same_rows(*(weather.read(name, "*", run="all").to_arrow() for name in (dataset, f"{dataset}_saved")))


def test_a_region_across_the_seam_is_one_piece(weather, dataset, write):
    write(square(lat=[0.0] * 4, lon=[0.0, 1, 358, 359]))
    got = weather.read(dataset, "x").to_xarray()
    assert (got.lon.values.tolist(), got.x.values.ravel().tolist()) == ([358, 359, 360, 361], [3, 4, 1, 2])


def test_only_overwrite_replaces_a_field(weather, dataset, write):
    write(square()[:0])
    assert dataset not in weather.datasets()["name"].to_pylist()
    write(square())
    write(square())
    with pytest.raises(wire.RefusedError, match=r"^conflict"):
        write(square(x=[5.0] * 4))
    assert weather.read(dataset, "x").to_numpy().ravel().tolist() == [1, 2, 3, 4]
    write(square(x=[5.0] * 4), replace=True)
    assert weather.read(dataset, "x").to_numpy().ravel().tolist() == [5] * 4


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"lon": None}, {}, "needs the columns lat and lon.*has valid_time, lat, x"),
        ({"valid_time": None}, {}, "run and lead_hours or valid_time"),
        ({"valid_time": ["2027-01-01"] * 4}, {}, "valid_time holds string: cast it to timestamps"),
        ({"valid_time": [NOON, NOON, NOON, None]}, {}, "valid_time is null"),
        ({"note": ["a"] * 4}, {}, "note holds string"),
        ({"x": None}, {}, "no column of values"),
        ({"point": [0, 1, 2, 3]}, {}, "points or areas"),
        ({"lon": [0.0, 1, 0, None]}, {}, "lat or lon is null"),
        ({"lon": [0.0, 1, 1, 1]}, {}, "several rows at lat 0, lon 1"),
        ({"member": [0.5] * 4}, {}, "integers from 0"),
        ({"level": [1] * 4}, {}, "level_type: say what"),
        ({"period_hours": [6] * 4}, {}, "statistic='x=sum'"),
        (
            {"period_hours": [None, None, 6, 6]},
            {"statistic": "sum", "grid": {"lat": [1, 0], "lon": [0, 1]}},
            "values in rows where period_hours is null",
        ),
        ({}, {"statistic": "x=sum"}, "add the column period_hours"),
        ({"run": [NOON] * 4, "lead_hours": [6] * 4}, {}, "valid_time is not run plus lead_hours"),
        ({}, {"units": "y=K"}, "units: there is no column y; there are x"),
        ({}, {"grid": {"lat": [1, 0], "lon": [0, 2]}}, "no cell of .* lies at lat 1, lon 1"),
        ({}, {"seal": "yes"}, "none of complete"),
        ({}, {"replase": "true"}, "no such option"),
    ],
)
def test_refusals(weather, dataset, write, changes, options, message):
    with pytest.raises(wire.RefusedError, match=f"^invalid: .*{message}"):
        write(square(**changes), **options)
    assert dataset not in weather.datasets()["name"].to_pylist()


def test_scattered_points_are_no_grid(write):
    places = np.linspace(0, 80, 12000)
    with pytest.raises(wire.RefusedError, match=r"^too_large: .*scattered points"):
        write(square(valid_time=[NOON] * len(places), lat=places, lon=places, x=places))


@pytest.mark.parametrize(("name", "options"), [("x", {"difference": "x"}), ("t2m_std", {})])
def test_a_difference_converts_without_an_offset(weather, dataset, write, name, options):
    write(square(**{"x": None, name: [1.5] * 4}), units="K", **options)
    assert (weather.read(dataset, name, units="degC").to_numpy() == 1.5).all()


def test_an_amount_without_periods_is_not_added_up(weather, dataset, write):
    write(square(x=None, tp=[1.5] * 4), units="mm")
    with pytest.raises(isotach.IsotachError, match="do not state"):
        weather.read(dataset, "tp", over="24h:sum").to_numpy()
