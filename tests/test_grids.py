"""GRIB on every kind of grid and in every scanning mode, against PROJ, ecCodes and Shapely."""

import eccodes
import numpy as np
import pyproj
import pytest
import shapely

WESTWARD, NORTHWARD, BY_COLUMNS, ALTERNATING = 0x80, 0x40, 0x20, 0x10
ROWS, COLS, STEP = 37, 41, 20_000
SPHERE, WGS84 = ({"shapeOfTheEarth": 6}, "+R=6371229"), ({"shapeOfTheEarth": 5}, "+ellps=WGS84")
ON_A_PLANE = {"DxInMetres": STEP, "DyInMetres": STEP}


def cone(lat1, lat2, lon):
    return {"Latin1InDegrees": lat1, "Latin2InDegrees": lat2, "LoVInDegrees": lon} | ON_A_PLANE


def polar(lat, lon):
    keys = {"projectionCentreFlag": 128 * (lat < 0), "LaDInDegrees": lat, "orientationOfTheGridInDegrees": lon}
    return keys | ON_A_PLANE


# The template, its keys, the Earth, PROJ's words for the same, and a place within the grid.
PROJECTIONS = {
    "lambert": (30, cone(30.0, 60.0, 170.0), WGS84, "lcc +lat_1=30 +lat_2=60 +lon_0=170", (179.0, 50.0)),
    "lambert_south": (30, cone(-25.0, -25.0, 20.0), SPHERE, "lcc +lat_1=-25 +lat_0=-25 +lon_0=20", (1.0, -30.0)),
    "albers": (31, cone(29.5, 45.5, 264.0), WGS84, "aea +lat_1=29.5 +lat_2=45.5 +lon_0=264", (-96.0, 38.0)),
    "north_pole": (20, polar(60.0, 255.0), SPHERE, "stere +lat_0=90 +lat_ts=60 +lon_0=255", (10.0, 89.3)),
    "south_pole": (20, polar(-71.0, 28.0), WGS84, "stere +lat_0=-90 +lat_ts=-71 +lon_0=28", (10.0, -89.3)),
    "mercator": (
        10,
        {"LaDInDegrees": 20.0, "DiInMetres": STEP, "DjInMetres": STEP},
        WGS84,
        "merc +lat_ts=20",
        (1.0, 20.0),
    ),
    "azimuthal": (
        140,
        {"standardParallelInDegrees": 54.9, "centralLongitudeInDegrees": 357.5}
        | {f"{axis}DirectionGridLengthInMillimetres": STEP * 1000 for axis in "xy"},
        WGS84,
        "laea +lat_0=54.9 +lon_0=-2.5",
        (-1.0, 52.0),
    ),
}


def message(sample, keys, values):
    handle = eccodes.codes_grib_new_from_samples(sample)
    for key, value in ({"dataDate": 20240131, "bitsPerValue": 16} | keys).items():
        (eccodes.codes_set_array if isinstance(value, list) else eccodes.codes_set)(handle, key, value)
    eccodes.codes_set_values(handle, np.asarray(values, float))
    return handle


def scanned(plane, mode):
    """The cells of a north-up plane in the order of a scanning mode, by flag table 3.4."""
    plane = plane[:: -1 if mode & NORTHWARD else 1, :: -1 if mode & WESTWARD else 1]
    lines = plane.T if mode & BY_COLUMNS else plane
    return np.concatenate([line[::-1] if mode & ALTERNATING and i % 2 else line for i, line in enumerate(lines)])


class Plane:
    def __init__(self, name):
        template, keys, (earth, figure), words, middle = PROJECTIONS[name]
        self.keys = {"gridDefinitionTemplateNumber": template} | earth | {"Ni": COLS, "Nj": ROWS} | keys
        self.proj = pyproj.Proj(f"+proj={words} {figure}")
        x, y = self.proj(*middle)
        self.x, self.y = np.meshgrid(x + STEP * (np.arange(COLS) - 20), y - STEP * (np.arange(ROWS) - 18))
        self.lons, self.lats = self.proj(self.x, self.y, inverse=True)

    def message(self, values, mode=NORTHWARD, **keys):
        keys |= {"scanningMode": mode, "latitudeOfFirstGridPointInDegrees": scanned(self.lats, mode)[0]}
        keys |= {"longitudeOfFirstGridPointInDegrees": scanned(self.lons, mode)[0] % 360}
        return message("regular_ll_sfc_grib2", self.keys | keys, scanned(values, mode))


@pytest.fixture
def ingest(cli, gateway, dataset, tmp_path):
    def run(*handles):
        (tmp_path / "fields").write_bytes(b"".join(map(eccodes.codes_get_message, handles)))
        cli("ingest", "--store", gateway.store, "--dataset", dataset, tmp_path / "fields")

    return run


def assert_positions(array, lats, lons):
    found_lats, found_lons = (c.broadcast_like(array).transpose(*array.dims).values for c in (array.lat, array.lon))
    np.testing.assert_allclose(found_lats, lats, atol=5e-6)
    eastward = (found_lons - lons + 180) % 360 - 180
    assert np.nanmax(np.abs(eastward) * np.cos(np.radians(lats))) < 5e-6


@pytest.mark.parametrize("name", PROJECTIONS)
def test_every_scanning_mode_of_a_projection(name, ingest, client, dataset):
    plane, values = Plane(name), np.arange(ROWS * COLS).reshape(ROWS, COLS)
    ingest(*(plane.message(values, mode=16 * hour, hour=hour) for hour in range(16)))
    for hour in range(16):
        array = client.read(dataset, "t", run=f"2024-01-31T{hour:02}:00Z").to_xarray()["t"].squeeze()
        np.testing.assert_array_equal(array.values, values)
        assert_positions(array, plane.lats, plane.lons)


@pytest.mark.parametrize("name", ["lambert", "south_pole", "azimuthal"])
def test_points_and_areas_on_a_projection(name, ingest, client, dataset):
    plane, random = Plane(name), np.random.default_rng(1)
    ingest(plane.message(np.add.outer(100 * np.arange(ROWS), np.arange(COLS) ** 2)))
    rows, cols = random.uniform(0, ROWS - 1, 200), random.uniform(0, COLS - 1, 200)
    lons, lats = plane.proj(plane.x[0, 0] + STEP * cols, plane.y[0, 0] - STEP * rows, inverse=True)
    found = client.read(dataset, "t", points=list(zip(lats, lons, strict=True))).to_numpy().ravel()
    np.testing.assert_allclose(found, 100 * rows + np.interp(cols, np.arange(COLS), np.arange(COLS) ** 2), atol=0.1)

    lon, lat = plane.lons[1, 3], plane.lats[1, 3]  # so that a part is outside
    outline = shapely.Polygon([(lon - 2, lat - 1), (lon + 3, lat - 0.5), (lon, lat), (lon + 1, lat + 1.5)])
    projected = shapely.transform(outline.segmentize(0.005), plane.proj, interleaved=False)
    cells = shapely.box(plane.x - STEP / 2, plane.y - STEP / 2, plane.x + STEP / 2, plane.y + STEP / 2)
    weights = shapely.area(shapely.intersection(cells, projected))
    weights /= plane.proj.get_factors(plane.lons, plane.lats).areal_scale
    want = np.average(client.read(dataset, "t").to_numpy().reshape(ROWS, COLS), weights=weights)
    assert client.read(dataset, "t", areas=outline.wkt).to_numpy().item() == pytest.approx(want, rel=3e-4)


@pytest.mark.parametrize("name", ["lambert", "lambert_south", "north_pole", "south_pole"])
def test_only_winds_along_the_grid_are_turned(name, ingest, client, dataset):
    plane = Plane(name)
    ingest(
        *(
            plane.message(np.full((ROWS, COLS), speed), paramId=number, resolutionAndComponentFlags=flag, hour=flag)
            for flag in (0, 8)
            for number, speed in ((165, 3), (166, 4))
        )
    )
    factors = plane.proj.get_factors(plane.lons, plane.lats)
    north = np.arctan2(factors.dy_dphi, factors.dx_dphi)
    turned = 3 * np.sin(north) - 4 * np.cos(north), 3 * np.cos(north) + 4 * np.sin(north)
    for hour, wanted in {0: (3, 4), 8: turned}.items():
        winds = client.read(dataset, ["u10", "v10"], run=f"2024-01-31T{hour:02}:00Z").to_xarray().squeeze()
        for component, want in zip(("u10", "v10"), wanted, strict=True):
            np.testing.assert_allclose(winds[component].values, want, atol=3e-3)  # the angle is that on a sphere


def test_a_satellite_sees_space_round_the_earth(ingest, client, dataset):
    radii, across = 6.6107, 100
    keys = {"gridDefinitionTemplateNumber": 90, "shapeOfTheEarth": 6, "Nx": 110, "Ny": 110, "dx": across, "dy": across}
    keys |= {"Xp": 54_000, "Yp": 56_000, "Xo": 0, "Yo": 0, "Nr": int(radii * 1e6), "orientationOfTheGrid": 0}
    keys |= {"latitudeOfSubSatellitePoint": 0, "longitudeOfSubSatellitePoint": 140_000_000, "scanningMode": 0}
    ingest(message("regular_ll_sfc_grib2", keys, np.arange(110 * 110)))
    height = 6371229 * (radii - 1)
    pixel = 2 * np.arcsin(1 / radii) / across * height
    x, y = np.meshgrid(pixel * (np.arange(110) - 54), pixel * (56 - np.arange(110)))
    lons, lats = pyproj.Proj(proj="geos", h=height, lon_0=140, R=6371229)(x, y, inverse=True)
    array = client.read(dataset, "t").to_xarray()["t"].squeeze()
    inner = np.hypot(x, y) < 49.9 * pixel
    assert np.isnan(array.lat.values[np.hypot(x, y) > 50.2 * pixel]).all()
    np.testing.assert_allclose(array.lat.values[inner], lats[inner], atol=1e-5)
    np.testing.assert_allclose(array.lon.values[inner], lons[inner], atol=1e-5)
    assert client.read(dataset, "t", points=[(0, 140)]).to_numpy().item() == 56 * 110 + 54


def healpix(side, ordering):
    keys = {"gridType": "healpix", "Nside": side, "orderingConvention": ordering}
    keys |= {"longitudeOfFirstGridPointInDegrees": 45.0, "numberOfDataPoints": 12 * side**2}
    return message("GRIB2", keys, np.arange(12 * side**2))


def gaussian_part(west, east):
    """Three rows of N32, cut from the globe as ECMWF does it."""
    counts, lats = [20, 27, 36], eccodes.codes_get_gaussian_latitudes(32)
    points = sum(int(np.floor(east * n / 360) - np.ceil(west * n / 360)) + 1 for n in counts)
    keys = {"Nj": 3, "pl": counts, "latitudeOfLastGridPointInDegrees": lats[2]}
    keys |= {"longitudeOfFirstGridPointInDegrees": west % 360, "longitudeOfLastGridPointInDegrees": east}
    return message("reduced_gg_pl_32_grib2", keys | {"numberOfDataPoints": points}, np.arange(points))


RINGS = {
    "gaussian_1": lambda: message("reduced_gg_pl_32_grib1", {}, np.arange(6114)),
    "gaussian_2": lambda: message("reduced_gg_pl_32_grib2", {}, np.arange(6114)),
    "gaussian_part": lambda: gaussian_part(35.0, 100.0),
    "gaussian_across_0": lambda: gaussian_part(-40.0, 50.0),
    "healpix_odd": lambda: healpix(3, "ring"),
    "healpix_nested": lambda: healpix(8, "nested"),
}


@pytest.mark.parametrize("name", RINGS)
def test_each_point_of_a_reduced_grid_is_kept_once_in_its_place(name, ingest, client, dataset):
    handle = RINGS[name]()
    ingest(handle)
    lats, lons, values = (eccodes.codes_get_array(handle, key) for key in ("latitudes", "longitudes", "values"))
    (variable,) = client.variables(dataset)["full_name"].to_pylist()
    stored = client.read(dataset, variable).to_numpy()
    np.testing.assert_array_equal(np.sort(stored[~np.isnan(stored)]), values)
    found = client.read(dataset, variable, points=list(zip(lats, lons, strict=True))).to_numpy()
    np.testing.assert_array_equal(found.ravel(), values)


@pytest.mark.parametrize("mode", [WESTWARD, NORTHWARD, ALTERNATING, WESTWARD | NORTHWARD | ALTERNATING])
def test_scanning_modes_of_a_reduced_grid(mode, ingest, client, dataset):
    rows = [[0, 1], [2, 3, 4], [5, 6, 7, 8]][:: -1 if mode & NORTHWARD else 1]
    backward = [bool(mode & WESTWARD) != bool(mode & ALTERNATING and i % 2) for i in range(3)]
    values = [value for row, back in zip(rows, backward, strict=True) for value in row[:: -1 if back else 1]]
    lats, lons = [50.0, 40.0][:: -1 if mode & NORTHWARD else 1], [10.0, 16.0][:: -1 if mode & WESTWARD else 1]
    keys = {"Nj": 3, "pl": [len(row) for row in rows], "numberOfDataPoints": 9, "scanningMode": mode}
    keys["jDirectionIncrementInDegrees"] = 5.0
    for point, lat, lon in zip(("First", "Last"), lats, lons, strict=True):
        keys |= {f"latitudeOf{point}GridPointInDegrees": lat, f"longitudeOf{point}GridPointInDegrees": lon}
    ingest(message("reduced_ll_sfc_grib2", keys, values))
    (variable,) = client.variables(dataset)["full_name"].to_pylist()
    points = [(50, 10), (50, 16), (45, 10), (45, 13), (45, 16), (40, 10), (40, 12), (40, 14), (40, 16)]
    assert client.read(dataset, variable, points=points).to_numpy().ravel().tolist() == list(range(9))
