"""Levels, neighbourhoods, derivatives, regridding and trajectories, against libraries that others wrote."""

import eccodes
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
import xarray as xr
from earthkit.meteo.vertical.array import hybrid_level_parameters, interpolate_hybrid_to_pressure_levels
from metpy import calc
from metpy.units import units
from scipy.spatial import KDTree
from test_ingest import message

RADIUS = 6_371_000
SPHERE = pyproj.Geod(a=RADIUS, b=RADIUS)
random = np.random.default_rng(16)


@pytest.fixture(scope="module", params=["made", "timing/aifs_0p25_2t.grib2"])
def globe(request, client, cli, gateway):
    return load(request, client, cli, gateway, "globe")


@pytest.fixture(
    scope="module",
    params=[
        "made",
        "formats/grib2_lambert_ndfd_tmax_scan80.grib2",
        "formats/grib2_polar_cmc_multi_step_level.grib2",
        "formats/grib1_rotated_dmi_2t.grib1",
        "formats/grib2_gaussian_octahedral.grib2",
    ],
)
def any_grid(request, client, cli, gateway):
    return load(request, client, cli, gateway, "any")


def load(request, client, cli, gateway, prefix):
    """Returns the name of a dataset whose one map is called f, and that map."""
    name = f"space_{prefix}{request.param_index}"
    if request.param == "made":
        axes = {"lat": np.arange(90, -91, -2.0), "lon": np.arange(0, 360, 2.0)}
        values = random.normal(280, 9, (91, 180))
        values[[0, -1]] = 270  # a pole is one place
        client.write(name, xr.DataArray(values, axes, name="f"))
    else:
        source = f"{name}_source"
        cli("ingest", "--server", gateway.url, "--dataset", source, request.getfixturevalue("corpus") / request.param)
        first = client.fields(source).to_pandas().iloc[0]
        level = {} if pd.isna(first.get("level")) else {"level": first["level"]}
        client.read(source, {"f": first["variable"]}, lead=first["lead_hours"], winds="grid", **level).save(name)
    return name, client.read(name, "f").to_xarray().f.squeeze()


def cells_of(maps):
    """Returns the latitudes, longitudes and values of all cells, in one order."""
    return [array.transpose(*maps.dims).values.ravel() for array in xr.broadcast(maps.lat, maps.lon, maps)]


def on_unit_sphere(lats, lons):
    lats, lons = np.radians(lats), np.radians(lons)
    return np.stack([np.cos(lats) * np.cos(lons), np.cos(lats) * np.sin(lons), np.sin(lats)], axis=1)


def test_the_chance_of_an_event_nearby_is_the_share_of_members_that_have_it(client):
    axes = {"member": np.arange(35), "lat": np.arange(90, -91, -2.0), "lon": np.arange(0, 360, 2.0)}
    values = np.random.default_rng(16).exponential(1, (35, 91, 180)).round(1)
    values[33, 40:50, 170:] = np.nan
    client.write("space_chance", xr.DataArray(values, axes, name="f"))
    nearby = {"neighbourhood": "700km:max", "box": (-40, -60, 100, 90)}
    members = client.read("space_chance", "f", **nearby).to_numpy().squeeze()
    ours = client.read("space_chance", "f", **nearby, ensemble=["p>4", "p>=4"]).to_numpy().squeeze()
    theirs = [np.where(np.isnan(members), np.nan, met).mean(axis=0) for met in (members > 4, members >= 4)]
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)


@pytest.mark.parametrize("statistic", ["max", "min", "mean"])
def test_neighbourhoods(client, any_grid, statistic):
    name, maps = any_grid
    lats, lons, values = cells_of(maps)
    (present,) = np.nonzero(np.isfinite(values))
    places = on_unit_sphere(lats[present], lons[present])
    tree, picked = KDTree(places), [0, len(present) - 1, *random.choice(len(present), 300)]
    chord = 3.37 * np.median(tree.query(places[picked], 2)[0][:, 1])
    metres = round(2 * np.arcsin(chord / 2) * RADIUS)
    ours = client.read(name, "f", neighbourhood=f"{metres}m:{statistic}").to_numpy().ravel()
    # A cell that lies on the very edge may count or not.
    inner, outer = (tree.query_ball_point(places[picked], chord * factor) for factor in (0.999, 1.001))
    clear = [
        (present[cell], present[near]) for cell, near, far in zip(picked, inner, outer, strict=True) if near == far
    ]
    assert len(clear) > 200
    theirs = [getattr(np, statistic)(values[near].astype(float)) for _, near in clear]
    np.testing.assert_allclose(ours[[cell for cell, _ in clear]], theirs, rtol=1e-5, atol=1e-5)


def test_derivatives_of_a_known_field(client, any_grid):
    """The slope of the distance from a far place is 1, and points away from it."""
    name, maps = any_grid
    lats, lons, values = cells_of(maps)
    angle = f"acos(-0.5 * sin(radians(lat)) + {0.75**0.5} * cos(radians(lat)) * cos(radians(lon - 20)))"
    distance = f"({angle} * {RADIUS} + 0 * f)"
    slopes = client.read(name, {"east": f"ddx({distance})", "north": f"ddy({distance})"}).to_xarray().squeeze()
    east, north = slopes.east.values.ravel(), slopes.north.values.ravel()
    towards, _, metres = SPHERE.inv(lons, lats, np.full_like(lons, 20), np.full_like(lats, -30))
    smooth = np.isfinite(east) & (abs(metres - 10e6) < 7e6) & (abs(lats) < 85)
    assert smooth.sum() > 0.5 * np.isfinite(values).sum()
    np.testing.assert_allclose(east[smooth], -np.sin(np.radians(towards[smooth])), atol=0.02)
    np.testing.assert_allclose(north[smooth], -np.cos(np.radians(towards[smooth])), atol=0.02)


def test_vorticity_and_divergence_are_metpys(client, dataset):
    lats, lons = np.arange(70, 29, -0.5), np.arange(-30, 31, 0.5)
    y, x = np.radians(np.meshgrid(lats, lons, indexing="ij"))
    u, v = 30 * np.sin(5 * y) * np.cos(3 * x), 20 * np.cos(4 * x + 2 * y)
    about = {"units": "m/s"}
    winds = xr.Dataset({"u": (("lat", "lon"), u, about), "v": (("lat", "lon"), v, about)}, {"lat": lats, "lon": lons})
    client.write(dataset, winds)
    place = {"longitude": lons * units.degree, "latitude": lats * units.degree}
    for name in "vorticity", "divergence":
        theirs = getattr(calc, name)(
            u * units("m/s"), v * units("m/s"), crs=pyproj.CRS(f"+proj=latlon +R={RADIUS}"), **place
        )
        ours = client.read(dataset, {"y": f"{name}(u, v)"}).to_numpy().squeeze()
        np.testing.assert_allclose(ours, theirs.m, atol=0.002 * abs(theirs.m).max())


def boxes(lats, lons):
    """Returns the cells of a regular grid, on a cylinder that keeps areas."""
    lat, lon = np.meshgrid(lats, lons, indexing="ij")
    high, wide = abs(lats[1] - lats[0]) / 2, (lons[1] - lons[0]) / 2
    south, north = (np.sin(np.radians(np.clip(lat + side, -90, 90))) for side in (-high, high))
    return shapely.box(lon - wide, south, lon + wide, north).ravel()


def test_conservative_regridding_keeps_the_global_integral_and_agrees_with_shapely(client, globe):
    name, maps = globe
    axes = {"lat": np.arange(86.25, -90, -7.5), "lon": np.arange(1.3, 360, 9)}
    ours = client.read(name, "f", grid=axes, interpolation="conservative").to_numpy().ravel().astype(float)
    old, new, values = boxes(maps.lat.values, maps.lon.values), boxes(*axes.values()), maps.values.ravel()
    assert ours @ shapely.area(new) == pytest.approx(values @ shapely.area(old), rel=1e-7)
    tree = shapely.STRtree(old)
    for cell in [0, 20, len(new) - 1, *random.choice(len(new), 40)]:
        total = 0
        for turn in -360, 0, 360:
            moved = shapely.affinity.translate(new[cell], turn)
            touched = tree.query(moved)
            total += values[touched] @ shapely.area(shapely.intersection(old[touched], moved))
        assert ours[cell] == pytest.approx(total / new[cell].area, rel=1e-6)


def test_hybrid_levels_from_grib_are_earthkits(client, cli, gateway, dataset, tmp_path):
    half_a, half_b = hybrid_level_parameters(137)
    stored = {}

    def encode(key, least, greatest, **keys):
        handle = eccodes.codes_new_from_message(message(0, **keys))
        eccodes.codes_set(handle, "PVPresent", 1)
        eccodes.codes_set_array(handle, "pv", np.concatenate([half_a, half_b]))
        eccodes.codes_set_values(handle, random.uniform(least, greatest, eccodes.codes_get_size(handle, "values")))
        stored[key] = eccodes.codes_get_values(handle)
        encoded = eccodes.codes_get_message(handle)
        eccodes.codes_release(handle)
        return encoded

    fields = [encode(n, 150 + n, 153 + n, paramId=130, typeOfLevel="hybrid", level=n) for n in range(1, 138)]
    (tmp_path / "run").write_bytes(b"".join([*fields, encode("sp", 80_000, 104_000, paramId=134)]))
    cli("ingest", "--server", gateway.url, "--dataset", dataset, tmp_path / "run")
    pressures = np.array([925, 850, 500, 123.4, 10])
    ours = client.read(dataset, "t", vertical="pressure", level=pressures).to_numpy().reshape(len(pressures), -1)
    t = np.array([stored[n] for n in range(1, 138)])
    theirs = interpolate_hybrid_to_pressure_levels(t, 100 * pressures, stored["sp"], half_a, half_b, "ifs", "log")
    assert np.isnan(theirs).any(), "some of them lie below the ground"
    np.testing.assert_allclose(ours, theirs, atol=0.01)


def test_a_trajectory_is_xarrays_interpolation(client, dataset):
    times, levels = pd.date_range("2027-01-01", periods=5, freq="6h"), [250.0, 500, 850]
    axes = {"time": times, "level": ("level", levels, {"units": "hPa"}), "lat": [52.0, 51, 50], "lon": [0.0, 1, 2, 3]}
    t = xr.Dataset({"t": (list(axes), random.normal(260, 9, (5, 3, 3, 4)), {"units": "K"})}, axes).t
    client.write(dataset, t)
    path = pd.DataFrame(random.uniform([50, 0, 250], [52, 3, 850], (200, 3)), columns=["lat", "lon", "level"])
    path["time"] = times[0] + pd.to_timedelta(random.integers(0, 1440, 200), "min")
    at = {name: ("row", column) for name, column in path.assign(level=np.log(path.level)).items()}
    theirs = t.assign_coords(level=np.log(levels)).interp(at)
    np.testing.assert_allclose(client.read(dataset, "t", trajectory=path).to_pandas().t, theirs, atol=1e-3)
