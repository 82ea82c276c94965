"""Scores agree with the package `scores`, however they are grouped."""

import operator

import numpy as np
import pandas as pd
import pytest
import scores
import xarray as xr
from reference import compare
from scores.categorical import BinaryContingencyManager
from scores.probability import brier_score_for_ensemble, crps_for_ensemble
from scores.spatial import fss_2d

RUNS = pd.date_range("2027-01-29", periods=5, freq="D")
LEADS = pd.to_timedelta([12, 24, 36], "h")
# Near the equator, the cells within 1.5 steps of one are the square of nine that `scores` takes.
LATS, LONS = np.arange(10, -10.1, -0.5), np.arange(0, 20.1, 0.5)
AREAS = {"west": (0.25, -5.25, 6.25, 9.75), "wide": (3.25, -9.75, 19.25, 2.25)}
SCORES = ["rmse", "crps", "brier>281", "pod>281", "far>281", "csi>281", "ets>281"]


@pytest.fixture(scope="module")
def weather(client):
    """The forecast, and at its times the truth and the normal."""
    random, places = np.random.default_rng(16), {"lat": LATS, "lon": LONS}
    times = pd.date_range(RUNS[0], periods=13, freq="12h")

    def noise(**coords):
        coords |= places
        return xr.DataArray(np.round(random.normal(0, 2, [*map(len, coords.values())]) * 8) / 8, coords)

    normal = 280 + noise(valid_time=times)
    truth = normal + noise(valid_time=times)
    valid = xr.DataArray(RUNS, {"run": RUNS}) + xr.DataArray(LEADS, {"lead": LEADS})
    forecast = truth.sel(valid_time=valid).drop_vars("valid_time") + noise(run=RUNS, lead=LEADS, member=range(7))
    truth = truth.where(noise(valid_time=times) < 4)
    for name, array in {"scored": forecast, "scored_truth": truth, "scored_normal": normal}.items():
        client.write(name, array.astype("f4").assign_attrs(units="K").to_dataset(name="t2m"), analysis=name != "scored")
    truth, normal = (array.sel(valid_time=valid) for array in (truth, normal))
    return forecast.where(truth.notnull()), truth, normal


def expected(forecast, truth, keep):
    weights = np.cos(np.radians(forecast.lat)).broadcast_like(truth)
    keys = {"preserve_dims": keep, "weights": weights.where(truth.notnull(), 0)}
    events = (forecast > 281).where(forecast.notnull()), (truth > 281).where(truth.notnull())
    cells = BinaryContingencyManager(*xr.broadcast(*events))
    counts = {
        f"{name}_count": (getattr(cells, name) * weights).sum([dim for dim in forecast.dims if dim not in keep])
        for name in ("tp", "tn", "fp", "fn")
    }
    table = scores.categorical.BasicContingencyManager(counts | {"total_count": sum(counts.values())})
    brier = brier_score_for_ensemble(
        forecast, truth, "member", 281, fair_correction=False, event_threshold_operator=operator.gt, **keys
    )
    return {
        "rmse": scores.continuous.rmse(forecast.mean("member"), truth, **keys),
        "crps": crps_for_ensemble(forecast, truth, "member", **keys),
        "brier_gt_281": brier.squeeze("threshold"),
        "pod_gt_281": table.probability_of_detection(),
        "far_gt_281": table.false_alarm_ratio(),
        "csi_gt_281": table.threat_score(),
        "ets_gt_281": table.equitable_threat_score(),
        "count": truth.count([dim for dim in truth.dims if dim not in keep]),
    }


def assert_scores(got, want):
    for name, values in want.items():
        ours = got[f"t2m_{name}"]
        np.testing.assert_allclose(ours, values.transpose(*ours.dims), rtol=2e-5, atol=2e-6, err_msg=name)


def verify(client, by, names=SCORES, more=None, **keys):
    asked = {"against": "scored_truth", "scores": names, "by": by} | (more or {})
    return client.read("scored", "t2m", run="all", verify=asked, **keys)


@pytest.mark.parametrize("by", [["lead"], ["run"], ["run", "lead"], ["cell"], ["cell", "lead"]], ids="-".join)
def test_scores_of_a_map(client, weather, by):
    keep = [dim for name in by for dim in (["lat", "lon"] if name == "cell" else [name])]
    assert_scores(verify(client, by).to_xarray(), expected(*weather[:2], keep))
    by_maps, by_series = (verify(client, by, layout=layout).to_arrow() for layout in ("map", "series"))
    compare.assert_identical(by_maps, by_series, by)


def test_the_cells_of_each_area_by_month(client, weather):
    shapes = {name: f"POLYGON(({w} {s},{e} {s},{e} {n},{w} {n},{w} {s}))" for name, (w, s, e, n) in AREAS.items()}
    got = verify(client, ["area", "month", "lead"], areas=shapes, reduce="none").to_xarray()
    assert got.month.values.tolist() == [1, 2]
    for name, (west, south, east, north) in AREAS.items():
        forecast, truth, _ = (array.sel(lat=slice(north, south), lon=slice(west, east)) for array in weather)
        for month in (1, 2):
            within = truth.valid_time.dt.month == month
            assert_scores(
                got.sel(area=name, month=month), expected(forecast.where(within), truth.where(within), ["lead"])
            )


def test_each_point(client, weather):
    lat, lon = (xr.DataArray(axis[:40], dims="point") for axis in (LATS, LONS))
    got = verify(client, "point", points={"lat": lat.values, "lon": lon.values}).to_xarray()
    assert_scores(got, expected(*(array.sel(lat=lat, lon=lon) for array in weather[:2]), ["point"]))


def test_anomaly_correlation(client, weather):
    forecast, truth, normal = weather
    got = verify(client, "cell", "acc", {"normal": "scored_normal"}).to_xarray()
    anomalies = forecast.mean("member") - normal, truth - normal
    assert_scores(got, {"acc": scores.continuous.correlation.pearsonr(*anomalies, preserve_dims=["lat", "lon"])})


def test_fractions_skill(client, weather):
    normal = weather[2]
    asked = {"against": "scored_normal", "scores": "fss>=281", "neighbourhood": "83km"}
    got = client.read("scored", "t2m", run="all", member=0, box=(0.5, -0.5, 19.5, 0.5), verify=asked).to_xarray()
    whole = client.read("scored", "t2m", run="all", member=0, box=(0, -1, 20, 1)).to_xarray().t2m
    keys = {"window_size": (3, 3), "spatial_dims": ("lat", "lon"), "threshold_operator": np.greater_equal}
    want = fss_2d(whole, normal.sel(lat=whole.lat), event_threshold=281, preserve_dims=["lead"], **keys)
    np.testing.assert_allclose(got.t2m_fss_ge_281, want, rtol=1e-4)


def test_reliability_is_that_of_the_diagram(client, weather):
    forecast, truth, _ = weather
    got = verify(client, [], "reliability>281").to_pandas().iloc[0]
    weight = np.cos(np.radians(truth.lat)).broadcast_like(truth)
    cases = xr.Dataset({"chance": (forecast > 281).mean("member"), "happened": truth > 281, "weight": weight})
    frame = cases.where(truth.notnull()).to_dataframe().dropna()
    total = 0
    for k, part in frame.groupby(np.minimum(9, (frame.chance * 10).astype(int))):
        chance, happened = (np.average(part[name], weights=part.weight) for name in ("chance", "happened"))
        share = part.weight.sum() / frame.weight.sum()
        ours = [got[f"t2m_reliability_gt_281_{name}_{k}"] for name in ("forecast", "observed", "share")]
        assert ours == pytest.approx([chance, happened, share], rel=1e-5)
        total += share * (chance - happened) ** 2
    assert got.t2m_reliability_gt_281 == pytest.approx(total, rel=1e-4)
