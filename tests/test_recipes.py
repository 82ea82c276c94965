"""Runs the code of docs/recipes.md, and holds its results to the reference."""

import contextlib
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely
import xarray as xr
from reference import compare, composed, worlds
from reference.archive import HOUR, iso
from reference.model import Model

import isotach

PAGE = Path(__file__).parent.parent / "docs" / "recipes.md"
LATS, LONS = np.arange(56, 45.9, -0.5), np.arange(4, 16.1, 0.5)
BERLIN = [[52.52, 13.4]]

random = np.random.default_rng(6)
FARMS = pd.DataFrame(random.uniform([47, 5, 2], [55, 15, 90], (300, 3)).round(3), columns=["lat", "lon", "weight"])
CATCHMENTS = {
    f"basin {n}": shapely.Point(lon, lat).buffer(radius, quad_segs=2)
    for n, (lat, lon, radius) in enumerate(random.uniform([47, 5, 0.1], [55, 15, 0.6], (500, 3)))
}
STATIONS = pd.DataFrame(
    {"lat": lat, "lon": lon, "time": iso(worlds.START + hours * HOUR), "t2m": round(random.normal(7, 4), 1)}
    for lat, lon in zip(FARMS.lat[:5], FARMS.lon, strict=False)
    for hours in range(0, 140, 6)
)
SITES = pd.DataFrame(
    {"id": list("abc"), "lat": [50.2, 51.7, 52.9], "lon": [8.1, 9.5, 10.4], "capacity_mw": [5, 20, 50]}
    | {"hub_height": [80, 100, 160], "altitude": [20, 300, 900]}
)
AN_HOUR = np.timedelta64(1, "h")


def made(times, **variables):
    """Random maps. Each variable is given as its least and greatest value, and its units."""
    coords = times | {"lat": np.arange(53.0, 49, -1), "lon": np.arange(8.0, 12)}
    shape = [len(axis) for axis in coords.values()]
    return xr.Dataset(
        {
            name: (list(coords), random.uniform(least, greatest, shape).astype(np.float32), {"units": units})
            for name, (least, greatest, units) in variables.items()
        },
        coords,
    )


RUNS = {"run": pd.date_range("2026-06-25", "2026-06-30"), "lead": np.arange(0, 49, 3) * AN_HOUR}
CERRA = made({"time": pd.date_range("2025-01-01", "2026-07-01", freq="3h")}, t2m=(280, 300, "K"))
ICON = made(RUNS, t2m=(10, 30, "degC"))
IFS = made(RUNS, t2m=(285, 305, "K"), ssrd=(0, 3e6, "J m-2"), u100=(4, 12, "m/s"), v100=(-5, 5, "m/s"))
IFS = IFS.merge(made(RUNS, u10=(2, 4, "m/s"), v10=(-2, 2, "m/s"))).merge(made({}, orog=(0, 600, "m")))
IFS["ssrd"] = (
    IFS.ssrd.where(IFS.lead > 0 * AN_HOUR, 0).cumsum("lead").assign_attrs(units="J m-2", cell_methods="time: sum")
)


@pytest.fixture(scope="module")
def archives():
    made = [
        worlds.regular("ens", LATS, LONS, ["t2m", "u100", "v100", "tp", "t"], range(0, 121, 6), 11, runs=(0, 12)),
        worlds.regular("gfs", LATS[::2], LONS[::2], ["t2m"], range(0, 61, 3), runs=range(0, 200 * 12, 12)),
        worlds.regular("era5", LATS, LONS, ["t2m"], [0], runs=range(0, 140, 3), analysis=True),
    ]
    return {archive.name: archive for archive in made}


@pytest.fixture(scope="module")
def page(archives, serve, tmp_path_factory):
    """The names that the page's code defines."""
    folder = tmp_path_factory.mktemp("recipes")
    FARMS.to_csv(folder / "farms.csv", index=False)
    SITES.to_csv(folder / "sites.csv", index=False)
    STATIONS.to_csv(folder / "stations.csv", index=False)
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": shape.__geo_interface__}
        for name, shape in CATCHMENTS.items()
    ]
    (folder / "catchments.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    with serve(folder / "store") as gateway, isotach.connect(gateway.url) as client, contextlib.chdir(folder):
        for archive in archives.values():
            archive.upload(gateway.url, "map,series")
        client.write("cerra", CERRA)
        client.write("icon", ICON)
        client.write("ifs", IFS, period={"ssrd": "lead"})
        names = {"client": client}
        for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
            exec(block, names)
        names["stored_section"] = client.read("ens", "t", points=names["line"], lead=48, ensemble="mean").to_xarray()
    return names


def table_of(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


def assert_as_expected(array, archives, request, column):
    """For an array of one run, whose dimensions besides lead and level are its places."""
    with compare.quietly():
        cells = Model(archives, request).cells()[column]
    for (run, _, level, valid), cell in cells.items():
        labels = {"lead": np.timedelta64(valid - run, "s"), "level": level}
        values = array.sel({dim: label for dim, label in labels.items() if dim in array.dims}).values.ravel()
        compare.check_cell(values, cell, f"{column} at {labels}")
    assert array.count() == sum(np.isfinite(cell.values).sum() for cell in cells.values()) > 0


def test_wind_portfolio(page, archives):
    request = {
        "dataset": "ens",
        "variables": {"power": "curve(hypot(u100, v100), [3, 6, 9, 12], [0, 0.2, 0.7, 1]) * (hypot(u100, v100) < 25)"},
        "points": FARMS.to_dict("list"),
        "reduce": "sum",
        "ensemble": ["q10", "q50", "q90"],
    }
    portfolio = page["portfolio"]
    assert compare.check_answer(table_of(portfolio), archives, request) == 1
    assert len(portfolio) == 21
    assert ((portfolio.power_q10 < portfolio.power_q90) & (portfolio.power_q90 < FARMS.weight.sum())).all()


def test_rain_in_catchments(page, archives):
    request = {"dataset": "ens", "variables": "tp", "areas": {name: shape.wkt for name, shape in CATCHMENTS.items()}}
    chance = page["flood"].tp_p_gt_100
    assert_as_expected(
        chance, archives, request | {"over": "72h:sum", "rolling": True, "ensemble": "p>100"}, "tp_p_gt_100"
    )
    assert 0.1 < chance.mean() < 0.9
    assert chance.dropna("lead").lead[0] == np.timedelta64(72, "h")
    assert page["worst"].area.values.tolist() == list(CATCHMENTS)


def test_day_ahead_backtest(page, archives):
    request = {
        "dataset": "gfs",
        "variables": "t2m",
        "units": {"t2m": "degC"},
        "points": {"id": ["Berlin", "Munich"], "lat": [52.52, 48.14], "lon": [13.4, 11.58]},
        "time": {"from": "2026-03-28", "to": "2026-07-04"},
        "as_of": "-1d@10:00",
        "timezone": "Europe/Berlin",
    }
    backtest = page["backtest"]
    assert compare.check_answer(table_of(backtest), archives, request) == 1
    assert len(backtest) == 2 * (98 * 8 + 1)
    # The run of 00 UTC is the last to be published by 10:00 in Berlin.
    day = backtest.valid_time.dt.tz_convert("Europe/Berlin").dt.tz_localize(None).dt.floor("D")
    assert (backtest.run.dt.tz_localize(None) == day - pd.Timedelta(days=1)).all()


def test_crps_by_lead(page, archives):
    request = {"dataset": "ens", "variables": "t2m", "run": "all"}
    analysed = request | {"box": [5, 47, 15, 55], "verify": {"against": "era5"}}
    assert compare.check_answer(table_of(page["skill"]), archives, analysed) == 21 * 4
    observed = request | {"verify": {"observations": STATIONS.to_dict("list"), "units": {"t2m": "degC"}}}
    assert compare.check_answer(table_of(page["at_stations"]), archives, observed) == 21 * 3


@pytest.mark.parametrize(
    ("result", "column", "keys"),
    [
        ("plume", "t2m_q90", {"variables": "t2m", "units": {"t2m": "degC"}, "points": BERLIN, "ensemble": "q90"}),
        ("profile", "t_std", {"variables": "t", "points": BERLIN, "lead": 48, "ensemble": "std"}),
        (
            "frost",
            "t2m_p_lt_273_15",
            {
                "variables": "t2m",
                "box": [5, 47, 15, 55],
                "over": "1d:min",
                "timezone": "Europe/Berlin",
                "ensemble": "p<273.15",
            },
        ),
        (
            "warning",
            "wind_p_gt_12",
            {"variables": {"wind": "hypot(u100, v100)"}, "lead": 60, "over": "24h:max", "ensemble": "p>12"},
        ),
    ],
)
def test_smaller_recipes(page, archives, result, column, keys):
    assert_as_expected(page[result][column], archives, keys | {"dataset": "ens"}, column)


def test_comparing_models(page, archives):
    request = {"variables": "t2m", "points": BERLIN, "time": {"from": "2026-03-28", "to": "2026-03-30"}}
    gfs, era5 = (
        np.concatenate([cell.values for cell in Model(archives, request | {"dataset": name}).cells()["t2m"].values()])
        for name in ("gfs", "era5")
    )
    np.testing.assert_allclose(page["error"].values.ravel(), gfs - era5, atol=1e-4)


def test_scorecard(page, archives):
    card = page["scorecard"].set_index(["area", "month"])
    assert card.index.tolist() == [("north", 3), ("south", 3), ("north", 4), ("south", 4)]
    forecast, truth = (composed.cube(archives[name], "t2m", np.arange(0, 139, 3)) for name in ("ens", "era5"))
    in_march = {"valid_time": slice(0, 119), "lat": slice(55, 52), "lon": slice(5, 15)}
    errors = (forecast.mean("member") - truth).sel(in_march)
    # The cells on the edge lie half inside.
    rows, cols = (xr.where(axis.isin(axis[[0, -1]]), 0.5, 1) for axis in (errors.lat, errors.lon))
    rmse = np.sqrt((errors**2).weighted(rows * cols * np.cos(np.radians(errors.lat))).mean())
    assert card.loc["north", 3][["t2m_rmse", "t2m_count"]].tolist() == pytest.approx(
        [float(rmse), int(errors.count())], rel=1e-4
    )


def at_sites(maps):
    return maps.astype(float).interp(lat=("point", SITES.lat), lon=("point", SITES.lon))


def assert_close(ours, theirs, atol=1e-3):
    assert np.isfinite(np.asarray(theirs)).all()
    np.testing.assert_allclose(ours, theirs, atol=atol)


def test_degree_days(page):
    t2m = at_sites(CERRA.t2m).to_pandas().tz_localize("UTC") - 273.15

    def by_day(values):
        return values.groupby((values.index - AN_HOUR).tz_convert("Europe/Berlin").normalize())

    # On the days when the clocks change, the mean is that of straight lines between the steps.
    hours = by_day(t2m.resample("h").interpolate().rolling(2).mean())
    days = by_day(t2m).mean().where(hours.count() == 24, hours.mean())
    for name, excess in ("hdd", 18 - days), ("cdd", days - 18):
        ours = page["degree_days"].pivot(index="date", columns="point", values=name)
        assert ours.iloc[-1].isna().all()
        assert_close(ours[1:-1], excess.clip(lower=0).resample("MS").sum()[1:-1], 0.01)


def test_hours_above_a_threshold(page):
    hot = at_sites(IFS.t2m[-1]).interp(lead=np.arange(1, 49) * AN_HOUR).values.reshape(2, 24, 3) > 298.15
    assert hot.any(axis=1).all()
    assert_close(page["heat"].hot_hours, hot.sum(axis=1).ravel())
    assert_close(page["heat"].hot_first, hot.argmax(axis=1).ravel() + 1)


def test_solar_output(page):
    from pvlib.solarposition import spa_python

    minutes = pd.date_range("2026-06-30T00:00:30", periods=48 * 60, freq="min", tz="UTC")
    zenith = np.stack([spa_python(minutes, site.lat, site.lon).zenith for site in SITES.itertuples()], axis=1)
    sun = np.maximum(np.cos(np.radians(zenith)), 0).reshape(16, 3, 60, 3).mean(axis=2)
    flux = at_sites(IFS.ssrd[-1]).diff("lead").values[:, None] / (3 * 3600)
    shares = sun / np.maximum(sun.mean(axis=1, keepdims=True), 0.01)
    assert_close(page["solar"].mw, (SITES.capacity_mw.values * flux * shares / 1000).reshape(48, 3), 0.1)


def test_wind_at_hub_height(page):
    wind = at_sites(IFS.isel(run=-1))
    low, high = np.hypot(wind.u10, wind.v10).values, np.hypot(wind.u100, wind.v100).values
    exponent = np.log(high / low) / np.log(100 / 10)
    assert_close(page["hub_wind"].wind, low * (SITES.hub_height.values / 10) ** exponent)


def test_temperature_at_a_station(page):
    model = at_sites(IFS.isel(run=-1))
    assert_close(page["corrected"].t, model.t2m - 273.15 + 0.0065 * (model.orog - SITES.altitude.values))


def test_cross_section(page):
    stored = page["stored_section"].t_mean
    between = stored.assign_coords(level=np.log(stored.level)).interp(level=np.log([800, 700, 600]))
    assert_close(page["section"].t_mean, between)


def test_anomaly(page):
    first_of_july = 182
    near = (abs(CERRA.time.dt.dayofyear - first_of_july) <= 7) & (CERRA.time.dt.hour == 12)
    assert_close(page["anomaly"].anomaly, IFS.t2m[-1].sel(lead=36 * AN_HOUR) - CERRA.t2m[near].mean("time"))


def test_bias_corrected_blend(page):
    def corrected(t2m):
        past = t2m[:4].sel(lead=slice(24 * AN_HOUR))
        errors = (past - at_sites(CERRA.t2m).sel(time=past.run + past.lead)).stack(case=["run", "lead"])
        bias = errors.groupby(errors.time.dt.hour).mean()
        return t2m[-1] - bias.sel(hour=(t2m.run[-1] + t2m.lead).dt.hour)

    assert_close(page["blend"].t2m, (corrected(at_sites(IFS.t2m)) + corrected(at_sites(ICON.t2m) + 273.15)) / 2)
