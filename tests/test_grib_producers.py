"""GRIB as its producers write it, from the command to the numbers that a request gives."""

import eccodes
import numpy as np
import pytest

POINT = [(50, 10)]
CELLS = 16 * 31  # ecCodes' sample grid, from 60N 0E in steps of 2 degrees


def message(edition, value, **keys):
    handle = eccodes.codes_grib_new_from_samples(f"regular_ll_sfc_grib{edition}")
    for key, setting in ({"dataDate": 20240601, "dataTime": 0} | keys).items():
        eccodes.codes_set(handle, key, setting)
    eccodes.codes_set_values(handle, np.resize(np.asarray(value, float), CELLS))
    data = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return data


def accumulation(value, steps, number, **keys):
    sums = {"productDefinitionTemplateNumber": 8, "typeOfStatisticalProcessing": 1, "stepRange": steps}
    return message(2, value, **keys, parameterCategory=1, parameterNumber=number, **sums)


@pytest.fixture
def ingest(cli, gateway, dataset):
    def run(messages, *flags):
        data = b"".join(messages)
        done = cli("ingest", "--store", gateway.store, "--dataset", dataset, *flags, "-", input=data, text=False)
        return (done.stdout + done.stderr).decode()

    return run


@pytest.fixture
def read(client, dataset):
    def values(variable, **keys):
        place = {} if keys.keys() & {"areas", "points"} else {"points": POINT}
        return client.read(dataset, variable, **place, **keys).to_numpy().ravel().tolist()

    return values


def test_no_coverage_is_not_negative_rain(ingest, read):
    keys = {"centre": 161, "discipline": 209, "parameterCategory": 6, "parameterNumber": 1}
    ingest([message(2, [2, 2, 2, -3], **keys)])
    box = {"type": "Polygon", "coordinates": [[[3, 41], [21, 41], [21, 55], [3, 55], [3, 41]]]}
    assert read("PrecipRate", areas=box, units="mm/day") == pytest.approx([48])


def test_hourly_radar_totals_add_up(ingest, read):
    keys = {"centre": 161, "discipline": 209, "parameterCategory": 6, "parameterNumber": 2}
    ingest([message(2, hour, dataTime=100 * hour, **keys) for hour in (1, 2, 3)], "--analysis")
    assert read("RadarOnly_QPE_01H", time="2024-06-01T03:00", period="3h") == [6]


def test_an_accumulated_rate_is_an_amount(ingest, read):
    ingest([accumulation(3, "0-6", 76, centre=85)])
    assert read("crr", units="mm") == [3]


def test_a_spread_converts_without_an_offset(ingest, read):
    ingest([message(2, 1.5, productDefinitionTemplateNumber=2, derivedForecast=2), message(2, 4, parameterNumber=7)])
    assert read("t", units="degC") == [1.5]
    assert read("depr", units="degF") == pytest.approx([7.2])


@pytest.mark.parametrize("order", [1, -1])
def test_precipitation_that_changes_its_units_is_one_variable(order, ingest, read, client, dataset):
    metres = accumulation(0.006, "0-6", 193, localTablesVersion=1)
    kilograms = accumulation(7, "0-6", 52, dataDate=20240602)
    for run in [metres, kilograms][::order]:
        ingest([run])
    assert client.variables(dataset)["full_name"].to_pylist() == ["tp_surface_sum"]
    assert read("tp", run="all", units="mm") == pytest.approx([6, 7])


@pytest.mark.parametrize("flags", [[], ["--analysis"]])
def test_era5_land_totals_restart_each_day(flags, ingest, read):
    keys = {"marsClass": "l5", "paramId": 228, "timeRangeIndicator": 4}
    days, hours = (20240601, 20240602), range(1, 25)
    ingest([message(1, h / 1000, dataDate=day, P1=h - 1, P2=h, **keys) for day in days for h in hours], *flags)
    both = slice("2024-06-01T01:00", "2024-06-03T00:00")
    assert read("tp", time=both, over="24h:sum", units="mm") == pytest.approx([24, 24], rel=1e-5)


def test_buckets_that_empty_every_six_hours(ingest, read):
    ingest(
        [accumulation(end - start, f"{start}-{end}", 8, centre=7) for start in (0, 6) for end in (start + 3, start + 6)]
    )
    assert read("tp", period="3h") == [3, 3, 3, 3]
    assert read("tp", over="12h:sum") == [12]


def test_harmonie_winds_are_turned(ingest, read):
    # The rotated grid's north pole is at 30N 180E, so along its meridian 0, and past the true pole, north is south.
    keys = {"centre": 99, "table2Version": 253, "indicatorOfTypeOfLevel": 105, "level": 10, "gridType": "rotated_ll"}
    keys |= {"latitudeOfSouthernPoleInDegrees": -30, "longitudeOfSouthernPoleInDegrees": 0, "uvRelativeToGrid": 1}
    ingest([message(1, value, indicatorOfParameter=number, **keys) for number, value in ((33, 10), (34, 0))])
    past_the_pole = {"points": [(70, 179.9)]}
    assert read("u", winds="grid", **past_the_pole) == [10]
    assert read("u", **past_the_pole) + read("v", **past_the_pole) == pytest.approx([-10, 0], abs=0.2)


def test_the_summary_tells_what_was_put_right(ingest):
    said = ingest([message(2, 1, step=1), b"G", message(2, 1, step=2, iDirectionIncrementInDegrees=5), b"G"])
    assert "added 2 fields" in said
    assert "stray bytes" in said
    assert "increment of 5" in said
