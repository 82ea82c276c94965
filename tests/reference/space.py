"""Boxes, points and areas. Each picks the cells that it needs from a field, and later reduces what was derived."""

import numpy as np
import shapely


def weighted_mean(values, weights, kind=None):
    """Along the last axis. Directions are averaged as unit vectors."""
    if kind == "direction":
        east, north = (weighted_mean(part(np.radians(values)), weights) for part in (np.sin, np.cos))
        return np.degrees(np.arctan2(east, north)).round(9) % 360  # rounded, so that due north is 0 and not 360
    weights = np.broadcast_to(weights, values.shape)
    return np.where(weights > 0, values * weights, 0).sum(-1) / weights.sum(-1)


def edges(centres):
    middles = (centres[1:] + centres[:-1]) / 2
    return np.concatenate([[2 * centres[0] - middles[0]], middles, [2 * centres[-1] - middles[-1]]])


def cell_areas(archive):
    heights = -np.diff(np.sin(np.radians(lat_edges(archive))))
    return np.outer(heights, np.diff(edges(archive.lons)))


def lat_edges(archive):
    return edges(archive.lats).clip(-90, 90)


def is_global(archive):
    return np.isclose(np.ptp(edges(archive.lons)), 360, atol=1e-3)


class Box:
    def __init__(self, archive, request):
        west, south, east, north = request.get("box") or (archive.lons[0], -90, archive.lons[-1], 90)
        margin, stride = 1e-4, request.get("stride", 1)
        width = east - west if east >= west else (east - west) % 360
        eastward = (archive.lons - west + margin) % 360 - margin
        order = np.argsort(eastward)
        columns = order[eastward[order] <= width + margin][::stride]
        rows = np.flatnonzero((archive.lats >= south - margin) & (archive.lats <= north + margin))[::stride]
        self.cells = np.ix_(rows, columns)
        lat, lon = np.meshgrid(archive.lats[rows], west + eastward[columns], indexing="ij")
        self.labels = {"lat": lat.ravel(), "lon": lon.ravel()}
        self.weights = self.pick(cell_areas(archive))

    def pick(self, values, kind=None):
        return values[self.cells].ravel().astype(np.float64)

    def reduce(self, values, kind):
        return values


class Points:
    def __init__(self, archive, request):
        table = request["points"]
        if not isinstance(table, dict):
            table = dict(zip(("lat", "lon"), np.transpose(table), strict=True))
        lat, lon = np.asarray(table["lat"], float), np.asarray(table["lon"], float)
        self.nearest, self.how = request.get("interpolation") == "nearest", request.get("reduce")
        self.weights = self.point_weights = np.asarray(table.get("weight", np.ones(lat.size)), float)
        self.labels = {"point": np.asarray(table.get("id", range(lat.size))), "lat": lat, "lon": lon}
        if self.how:
            groups = np.asarray(table.get("group", np.zeros(lat.size, int)))
            names = list(dict.fromkeys(groups.tolist()))
            self.groups = [np.flatnonzero((groups == name) & (self.weights > 0)) for name in names]
            self.labels = {"point": np.asarray(names)}
            self.weights = np.ones(len(names))

        rows, columns = len(archive.lats), len(archive.lons)
        lons = np.append(archive.lons, archive.lons[0] + 360) if is_global(archive) else archive.lons
        beyond = {} if is_global(archive) else {"left": np.nan, "right": np.nan}
        y = np.interp(-lat, -archive.lats, np.arange(rows), **beyond)
        x = np.interp((lon - lons[0]) % 360 + lons[0], lons, np.arange(len(lons)), **beyond)
        self.outside = np.isnan(x + y)
        y, x = np.nan_to_num(y), np.nan_to_num(x)
        self.closest = np.ceil(y - 0.5).astype(int), np.floor(x + 0.5).astype(int) % columns
        row, column = y.astype(int)[:, None] + [0, 0, 1, 1], x.astype(int)[:, None] + [0, 1, 0, 1]
        self.shares = (1 - abs(y[:, None] - row)) * (1 - abs(x[:, None] - column))
        self.corners = row.clip(max=rows - 1), column % columns

    def pick(self, values, kind=None):
        if self.nearest or kind == "category":
            return np.where(self.outside, np.nan, values[self.closest].astype(np.float64))
        corners = values[self.corners].astype(np.float64)
        return np.where(self.outside, np.nan, weighted_mean(corners, self.shares * ~np.isnan(corners), kind))

    def reduce(self, values, kind):
        if not self.how:
            return values
        return np.stack([reduce(self.how, values[:, g], self.point_weights[g], kind) for g in self.groups], -1)


def reduce(how, values, weights, kind):
    """Along the last axis. A value counts if it has a weight, and nothing to count gives NaN."""
    counts = np.broadcast_to(weights > 0, values.shape)
    if how == "mean":
        return weighted_mean(values, weights, kind)
    if how == "sum":
        reduced = np.where(counts, values * weights, 0).sum(-1)
    else:
        reduced = getattr(np, how)(values, -1, where=counts, initial=np.inf if how == "min" else -np.inf)
    return np.where(counts.any(-1), reduced, np.nan)


class Areas:
    def __init__(self, archive, request, weight_field):
        self.how = request.get("reduce", "mean")
        self.labels = {"area": np.asarray(list(request["areas"]))}
        overlaps = [cover(archive, shapely.from_wkt(text)) for text in request["areas"].values()]
        areas = cell_areas(archive).ravel()
        self.weights = np.array([(share * areas[cells]).sum() for cells, share in overlaps])
        factor = (areas if self.how == "mean" else np.ones(areas.size)) * np.nan_to_num(weight_field).ravel()
        self.cells = np.concatenate([cells for cells, _ in overlaps])
        self.cuts = np.cumsum([cells.size for cells, _ in overlaps])[:-1]
        shapes = (shapely.get_parts(shapely.from_wkt(text)) for text in request["areas"].values())
        whole = np.array([_spherical_area(np.array([*map(_unwrapped, parts)])).sum() for parts in shapes])
        covered = self.weights / whole >= request.get("min_coverage", 0.5) * 0.999
        self.cell_weights = [share * factor[cells] * ok for (cells, share), ok in zip(overlaps, covered, strict=True)]

    def pick(self, values, kind=None):
        return values.ravel()[self.cells].astype(np.float64)

    def reduce(self, values, kind):
        parts = zip(np.split(values, self.cuts, -1), self.cell_weights, strict=True)
        return np.stack([reduce(self.how, part, weights * ~np.isnan(part), kind) for part, weights in parts], -1)


def cover(archive, shape):
    """Returns the flat indexes of the cells that a shape overlaps, and the share of each cell's area that it covers."""
    ys, xs = lat_edges(archive), edges(archive.lons)
    shares = np.zeros((len(ys) - 1, len(xs) - 1))
    for part in shapely.get_parts(shape):
        polygon = _unwrapped(part)
        for turn in range(-720, 721, 360):
            west, south, east, north = polygon.bounds
            rows = np.flatnonzero((ys[:-1] > south) & (ys[1:] < north))[:, None]
            columns = np.flatnonzero((xs[1:] + turn > west) & (xs[:-1] + turn < east))
            if rows.size and columns.size:
                cells = shapely.box(xs[columns] + turn, ys[rows + 1], xs[columns + 1] + turn, ys[rows])
                share = shapely.contains(polygon, cells).astype(float)
                cut = shapely.intersects(polygon, cells) & (share == 0)
                share[cut] = _spherical_area(shapely.intersection(cells[cut], polygon)) / _spherical_area(cells[cut])
                shares[rows, columns] += share
    return np.flatnonzero(shares), shares[shares != 0]


def _unwrapped(polygon):
    """Makes each edge go the short way round."""
    rings = [shapely.get_coordinates(ring) for ring in shapely.get_rings(polygon)]
    for ring in rings:
        ring[:, 0] = np.unwrap(ring[:, 0], period=360)
        ring[:, 0] -= 360 * np.round((ring[:, 0].mean() - rings[0][:, 0].mean()) / 360)
    polygon = shapely.Polygon(rings[0], rings[1:])
    shapely.prepare(polygon)
    return polygon


def _spherical_area(shapes):
    """Areas are true in longitude and the sine of latitude, where straight edges bend: hence the short segments."""
    fine = shapely.segmentize(shapes, np.sqrt(shapely.area(shapely.envelope(shapes))).clip(0.01) / 100)
    return shapely.area(shapely.transform(fine, lambda xy: np.c_[xy[:, 0], np.sin(np.radians(xy[:, 1]))]))
