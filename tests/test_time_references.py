"""Spans, steps, climatologies and the functions of expressions, against libraries that others wrote."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests
import xarray as xr

HOUR, DAY = np.timedelta64(1, "h"), np.timedelta64(1, "D")


def cube(values, times, lats=(52.0, 51.0), lons=(0.0, 1.0, 2.0), **attrs):
    return xr.DataArray(np.float32(values), {"time": times, "lat": list(lats), "lon": list(lons)}, attrs=attrs)


def assert_close(ours, theirs, atol=1e-4):
    assert np.isfinite(np.asarray(theirs)).any()
    np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), atol=atol, rtol=1e-6)


def by_time(array):
    return array.reset_coords(drop=True).rename(valid_time="time")


@pytest.fixture(scope="module")
def years(client):
    """Three years, of which one is a leap year, at steps of 12 hours. A few cells are missing in `holes`."""
    times = pd.date_range("2019-01-01T12", "2022-01-01", freq="12h")
    random = np.random.default_rng(16)
    season = 10 * np.cos(2 * np.pi * (times.day_of_year.to_numpy() - 200) / 365)
    t2m = cube(283 + season[:, None, None] + random.normal(0, 4, (len(times), 2, 3)), times, units="K")
    tp = cube(random.gamma(0.3, 4, t2m.shape), times, units="mm", cell_methods="time: sum")
    data = xr.Dataset({"t2m": t2m, "tp": tp, "holes": t2m.where(random.random(t2m.shape) > 0.05)})
    client.write("time_years", data, period={"tp": "12h"})
    return data


@pytest.fixture(scope="module", params=["made", "real"])
def march(request, client, cli, gateway):
    """The name of a dataset that has each hour of March 2019, when Britain's clocks changed, and its temperatures."""
    name = f"time_march_{request.param}"
    if request.param == "real":
        path = request.getfixturevalue("corpus") / "timing/series_era5_2t_uk_744h.grib1"
        cli("ingest", "--store", gateway.store, "--dataset", name, "--analysis", path)
    else:
        times = pd.date_range("2019-03-01", periods=744, freq="h")
        values = np.random.default_rng(3).normal(280, 3, (744, 2, 3))
        client.write(name, cube(values, times, units="K").rename("t2m"))
    return name, by_time(client.read(name, "t2m").to_xarray().t2m)


def test_statistics_of_local_days_agree_with_pandas(client, march):
    name, t2m = march
    statistics = ["min", "max", "mean", "std", "q90", "time_of_max", "time_of_min"]
    keys = {"timezone": "Europe/London", "label": "date"}
    ours = client.read(name, "t2m", over=[f"1d:{statistic}" for statistic in statistics], **keys).to_xarray()
    table = pd.DataFrame(t2m.values.reshape(len(t2m), -1), t2m.indexes["time"].tz_localize("UTC"), dtype=float)
    days = table[1:].groupby((table.index[1:] - HOUR).tz_convert("Europe/London").normalize())
    theirs = {"min": days.min(), "max": days.max(), "std": days.std(), "q90": days.quantile(0.9)}
    for statistic, when in ("time_of_max", days.idxmax()), ("time_of_min", days.idxmin()):
        theirs[statistic] = when.apply(lambda column: (column - column.index) / HOUR)
    assert ours.period[-1] == 23 * HOUR
    np.testing.assert_array_equal(ours.date, theirs["min"].index.tz_localize(None))
    for statistic, values in (theirs | {"mean": days.mean()}).items():
        assert_close(ours[f"t2m_{statistic}"].values.reshape(values.shape), values)


def test_conditions_agree_with_xarray(client, march):
    name, t2m = march
    ours = client.read(name, {"mild": "t2m > 10 degC"}, over=["1d:hours", "1d:first"]).to_xarray()
    mild = (t2m > np.float32(283.15))[1:721].values.reshape(30, 24, *t2m.shape[1:])
    assert_close(ours.mild_hours[:30], mild.sum(1), 0.001)
    assert_close(ours.mild_first[:30], np.where(mild.any(1), mild.argmax(1) + 1, np.nan), 0)
    whole = client.read(name, "t2m", over=["all:mean", "all:median", "all:time_of_min"]).to_xarray()
    assert_close(whole.t2m_mean, t2m.astype(float).mean("time"))
    assert_close(whole.t2m_median, np.median(t2m, axis=0))
    assert_close(whole.t2m_time_of_min, t2m.values.argmin(0), 0)


def test_steps_agree_with_xarray(client, march, dataset):
    name, t2m = march
    client.read(name, "t2m", step="6h").save(dataset)
    ours = by_time(client.read(dataset, "t2m", step="20m", time=slice("2019-03-10T01", None)).to_xarray().t2m)
    assert (ours.time[0], ours.time[-1]) == (np.datetime64("2019-03-10T01"), np.datetime64("2019-03-31T18"))
    assert_close(ours, t2m[::6].interp(time=ours.time))


def test_rain_by_local_day_agrees_with_pandas(client, years):
    ours = client.read("time_years", "tp", points=[(52, 0)], step="30m", over="1d:sum", timezone="Asia/Kolkata")
    shares = years.tp[:, 0, 0].to_series().astype(float).resample("30min").bfill() / 24
    theirs = shares.tz_localize("UTC").tz_convert("Asia/Kolkata").resample("D", closed="right", label="right").sum()
    ours = ours.to_pandas().set_index("valid_time").tp.dropna()
    assert len(ours) == 1095
    assert_close(ours, theirs.tz_convert("UTC")[ours.index])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_indices_and_percentiles_agree_with_xclim(client, years):
    from xclim import compute
    from xclim.core.calendar import percentile_doy

    def daily(array):
        return array.astype(float).resample(time="D", closed="right", label="left")

    mean, rain = daily(years.t2m).mean().assign_attrs(units="K"), daily(years.tp).sum().assign_attrs(units="mm/d")
    days = client.read("time_years", ["t2m", "tp"], over={"t2m": "1d:mean", "tp": "1d:sum"})
    for span, frequency, offset in ("1mo", "MS", None), ("3mo", "QS-DEC", "-1mo"), ("1y", "YS", None):
        indices = {"hdd": "max(17 degC - t2m, 0)", "wet": "tp >= 1 mm"}
        ours = days.then(indices, over=f"{span}:sum", offset=offset, label="date").to_xarray()
        whole = slice(1, -1) if offset else slice(None)
        degree_days = compute.heating_degree_days(mean, freq=frequency).transpose("time", ...)
        np.testing.assert_array_equal(ours.date, degree_days.time)
        assert_close(ours.hdd[whole], degree_days[whole], 0.01)
        assert_close(ours.wet[whole], compute.wetdays(rain, freq=frequency).transpose("time", ...)[whole], 0)

    # xclim stretches 365 days over 366, so the comparison is of a common year, away from its ends.
    ours = client.read("time_years", "t2m", over="1d:mean", time=slice("2019-01-01", "2020-01-01"))
    ours = ours.then("t2m", climatology={"by": "dayofyear", "statistics": "q90", "window": "5d"}).to_xarray().t2m
    theirs = percentile_doy(mean.sel(time="2019"), window=5, per=90, alpha=1, beta=1).squeeze()
    assert_close(ours[2:-2], theirs.transpose("dayofyear", ...)[2:-2])


@pytest.mark.parametrize("by", [["dayofyear"], ["month", "hour"], ["season"], ["dayofyear", "hour"], ["hour"]])
def test_climatologies_agree_with_pandas(client, years, dataset, by):
    table = years.holes.astype(float).to_series().unstack(["lat", "lon"], sort=False)
    groups = table.groupby([getattr(years.time.dt, name).values for name in by])
    theirs = {"mean": groups.mean(), "count": groups.count(), "std": groups.std(), "q10": groups.quantile(0.1)}
    order = ["DJF", "MAM", "JJA", "SON"] if by == ["season"] else slice(None)
    for statistics in ["mean", "count"], ["mean", "count", "std", "q10"]:
        ours = client.read("time_years", "holes", climatology={"by": by, "statistics": statistics}).to_xarray()
        assert ours.holes_mean.dims == (*by, "lat", "lon")
        for statistic in statistics:
            assert_close(ours[f"holes_{statistic}"].values.reshape(-1, 6), theirs[statistic].loc[order])

    client.read("time_years", "holes", climatology={"by": by}).save(dataset)
    anomaly = client.read("time_years", {"anomaly": f"holes - {dataset}.holes"}).to_numpy()
    assert_close(anomaly.reshape(-1, 6), table - groups.transform("mean"))


def test_the_daily_cycle_agrees_with_xarray(client, march):
    name, t2m = march
    hours = t2m.astype(float).groupby("time.hour")
    assert_close(client.read(name, "t2m", climatology="hour").to_numpy(), hours.mean())
    median = {"by": "dayofyear", "statistics": "median", "window": "31d"}
    assert_close(client.read(name, "t2m", climatology=median).to_xarray().t2m.sel(dayofyear=75), np.median(t2m, axis=0))


def test_a_window_wraps_round_the_year(client, years):
    ours = client.read("time_years", "holes", climatology={"by": "dayofyear", "window": "15d"}).to_xarray().holes
    for day in 1, 100, 366:
        near = (years.time.dt.dayofyear - day + 7) % 366 < 15
        assert_close(ours.sel(dayofyear=day), years.holes[near].astype(float).mean("time"))


@pytest.mark.slow
def test_the_sun_agrees_with_pvlib(client, dataset):
    from pvlib.solarposition import spa_python

    lats, lons = (89.0, 67.0, 45.0, 0.0, -70.0), (-170.0, 10.0, 130.0)
    times = pd.DatetimeIndex(["1979-03-21T06", "2003-06-21T23", "2027-09-01T12", "2049-12-21T17:30"])
    zeros = cube(np.zeros((4, 5, 3)), times, lats, lons)
    data = xr.Dataset({"t2m": zeros, "ssrd": zeros.assign_attrs(cell_methods="time: sum")})
    client.write(dataset, data, period={"ssrd": "6h"})
    ours = client.read(dataset, {"now": "t2m + cos_zenith()", "mean": "ssrd + cos_zenith()"}).to_xarray()
    before = np.append(0, np.arange(30, 6 * 3600, 60)) * np.timedelta64(1, "s")
    for lat in lats:
        for lon in lons:
            sun = spa_python(pd.DatetimeIndex((times.values[:, None] - before).ravel(), tz="UTC"), lat, lon)
            cosine = np.maximum(np.cos(np.radians(sun.zenith.values)), 0).reshape(4, -1)
            assert_close(ours.now.sel(lat=lat, lon=lon), cosine[:, 0], 3e-4)
            np.testing.assert_allclose(ours["mean"].sel(lat=lat, lon=lon), cosine[:, 1:].mean(1), atol=3e-4)


@pytest.fixture(scope="module", params=["made", "real"])
def air(request, client, cli, gateway):
    """A table of temperatures, humidities and pressures, with what expressions make of them."""
    name = f"time_air_{request.param}"
    if request.param == "real":
        path = request.getfixturevalue("corpus") / "formats/grib2_ll_gfs_east_china_13vars.grib2"
        cli("ingest", "--store", gateway.store, "--dataset", name, path)
    else:
        random, axis = np.random.default_rng(5), np.arange(80.0)
        limits = {"t2m": (235, 320, "K"), "r2": (3, 100, "%"), "prmsl": (50_000, 105_000, "Pa")}
        made = {
            variable: cube(random.uniform(low, high, (1, 80, 80)), pd.to_datetime(["2027"]), axis, axis, units=units)
            for variable, (low, high, units) in limits.items()
        }
        client.write(name, xr.Dataset(made))
    td = "dewpoint(t2m, r2)"
    variables = {"t": "t2m", "rh": "r2", "p": "prmsl", "td": td, "back": f"relative_humidity(t2m, {td})"}
    variables |= {"wet": f"wet_bulb(t2m, {td}, prmsl)", "theta": "potential_temperature(t2m, prmsl)"}
    return client.read(name, variables, stride=4).to_pandas()[list(variables)].astype(float)


def test_humidity_agrees_with_earthkit(air):
    from earthkit.meteo.thermo import array as thermo

    t, rh, p = air.t.values, air.rh.values, air.p.values
    assert_close(air.td, thermo.dewpoint_from_relative_humidity(t, rh))
    assert_close(air.back, thermo.relative_humidity_from_dewpoint(t, air.td.values))
    assert_close(air.theta, thermo.potential_temperature(t, p), 0.01)  # its exponent is 0.285691, not 2/7


@pytest.mark.slow
def test_the_wet_bulb_agrees_with_psychrolib(air):
    import psychrolib

    psychrolib.SetUnitSystem(psychrolib.SI)
    # Below freezing, it saturates over ice.
    thawed = air[air.td > 273.16]
    theirs = [
        psychrolib.GetTWetBulbFromTDewPoint(row.t - 273.15, min(row.td, row.t) - 273.15, row.p)
        for row in thawed.itertuples()
    ]
    assert_close(thawed.wet - 273.15, theirs, 0.03)
    assert ((air.td - 1e-3 <= air.wet) & (air.wet <= air.t + 1e-3)).all()


def test_the_keys_work_in_every_front(client, cli, gateway, years):
    keys = {"variables": "t2m,tp", "points": "52,0", "step": "1h", "timezone": "Asia/Tokyo", "label": "date"}
    keys |= {"time": "2020-01-01..2020-01-05", "over": "t2m=1d:min,t2m=1d:max,tp=1d:sum"}
    same = keys | {
        "variables": ["t2m", "tp"],
        "points": [[52, 0]],
        "over": {"t2m": ["1d:min", "1d:max"], "tp": "1d:sum"},
    }
    normal = {"variables": "t2m", "points": "52,0", "climatology": "season,hour"}
    alike = normal | {"points": [[52, 0]], "climatology": {"by": ["season", "hour"]}}
    for text, plain, columns in (keys, same, ["date", "t2m_max", "tp"]), (normal, alike, ["season", "hour", "t2m"]):
        expected = client.read("time_years", **plain).to_arrow().select(columns).to_pydict()
        url = f"{gateway.http}/v1/datasets/time_years/read"
        flags = [f"--{key}={value}" for key, value in text.items()]
        tables = [
            client.sql("SELECT * FROM read(?)", json.dumps(plain | {"dataset": "time_years"})),
            pa.ipc.open_stream(requests.get(url, text | {"format": "arrow"}, timeout=60).content).read_all(),
            pq.read_table(io.BytesIO(requests.post(f"{url}?format=parquet", json=plain, timeout=60).content)),
        ]
        for table in tables:
            assert table.select(columns).to_pydict() == expected
        printed = cli("read", "--server", gateway.url, "--dataset=time_years", "--format=csv", *flags).stdout
        assert pd.read_csv(io.StringIO(printed))[columns[0]].tolist() == list(map(str, expected[columns[0]]))
