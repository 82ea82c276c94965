// One map's values, and where they lie.

/** The position of a value along an ascending axis, in cells. It is NaN beyond half a cell from either end. */
function position(axis, value) {
  const last = axis.length - 1;
  const margin = last ? (axis[1] - axis[0]) / 2 : 0.5;
  if (value < axis[0] - margin || value > axis[last] + margin) return NaN;
  if (value <= axis[0]) return 0;
  if (value >= axis[last]) return last;
  let [low, high] = [0, last];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (axis[middle] <= value) low = middle;
    else high = middle;
  }
  return low + (value - axis[low]) / (axis[high] - axis[low]);
}

export const modulo360 = (degrees) => ((degrees % 360) + 360) % 360;
const radians = (degrees) => (degrees * Math.PI) / 180;

/** Rows run from north to south, and longitudes ascend. */
export class Grid {
  constructor(coords) {
    const [lats, lons] = [coords.lat.values, coords.lon.values];
    Object.assign(this, { lats, lons, size: lats.length * lons.length });
    this.step = lons.length > 1 ? lons[1] - lons[0] : 1;
    this.wraps = lons.at(-1) - lons[0] + 1.5 * this.step > 360;
    this.southings = lats.map((lat) => -lat);
    this.eastings = this.wraps ? [...lons, lons[0] + 360] : lons;
  }

  row(lat) {
    return position(this.southings, -lat);
  }

  column(lon) {
    const west = this.lons[0] - (this.wraps ? 0 : this.step / 2);
    return position(this.eastings, west + modulo360(lon - west)) % this.lons.length;
  }

  covers([lat, lon]) {
    return !Number.isNaN(this.row(lat) + this.column(lon));
  }

  /** The share of the cells that lie in a box. */
  shareWithin([west, south, east, north]) {
    const rows = this.lats.filter((lat) => south <= lat && lat <= north).length;
    const columns = this.lons.filter((lon) => modulo360(lon - west) <= east - west).length;
    return (rows * columns) / this.size;
  }
}

export class Field extends Grid {
  /** `about` has `values`, `period`, `stride`, and `smooth`, which is false where values must not be blended. */
  constructor(coords, about) {
    super(coords);
    Object.assign(this, about);
  }

  /** The value at a row and column, which need not be whole. Beside a missing cell it is that of the nearest. */
  sample(row, column) {
    if (Number.isNaN(row + column)) return NaN;
    const { values } = this;
    const width = this.lons.length;
    const top = row | 0, left = column | 0;
    const down = row - top, across = column - left;
    const upper = top * width, lower = down ? upper + width : upper;
    const right = across ? (left + 1) % width : left;
    if (this.smooth) {
      const north = values[upper + left] + across * (values[upper + right] - values[upper + left]);
      const south = values[lower + left] + across * (values[lower + right] - values[lower + left]);
      if (!Number.isNaN(north + south)) return north + down * (south - north);
    }
    return values[(down < 0.5 ? upper : lower) + (across < 0.5 ? left : right)];
  }

  /** West, south, east and north of the cells that have values, or of all if none has. */
  extent() {
    const { lats, lons, values } = this;
    const areas = new Float64Array(lons.length);
    let [north, south] = [];
    lats.forEach((lat, row) => {
      const area = Math.cos(radians(lat)) + 1e-6;
      for (let column = 0; column < lons.length; column++) {
        if (Number.isNaN(values[row * lons.length + column])) continue;
        areas[column] += area;
        north ??= lat;
        south = lat;
      }
    });
    if (north === undefined) return [lons[0], lats.at(-1), lons.at(-1), lats[0]];
    if (!this.wraps) return [lons[areas.findIndex(Boolean)], south, lons[areas.findLastIndex(Boolean)], north];
    return north - south > 120 ? [-180, south, 180, north] : aroundMostOf(lons, areas, south, north);
  }
}

/** A region that holds a pole has cells at every longitude. This frames nearly all of its area. */
function aroundMostOf(lons, areas, south, north) {
  const sum = (of) => lons.reduce((total, lon, i) => total + areas[i] * of(radians(lon)), 0);
  const seam = Math.atan2(sum(Math.sin), sum(Math.cos)) / radians(1) - 180;
  const columns = lons.map((lon, i) => [seam + modulo360(lon - seam), areas[i]]).sort(([a], [b]) => a - b);
  const whole = sum(() => 1);
  let passed = 0;
  const kept = columns.filter(([, area]) => (passed += area) > 0.01 * whole && passed - area < 0.99 * whole);
  return [kept[0][0], south, kept.at(-1)[0], north];
}
