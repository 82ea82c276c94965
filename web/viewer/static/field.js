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

const modulo360 = (degrees) => ((degrees % 360) + 360) % 360;

export class Field {
  /** `smooth` is false for categories and directions, whose values must not be blended. */
  constructor({ coords, columns: [column] }, smooth) {
    Object.assign(this, column, { smooth, lats: coords.lat.values, lons: coords.lon.values });
    const { lats, lons } = this;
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

  at([lat, lon]) {
    return this.sample(this.row(lat), this.column(lon));
  }

  /** The share of the cells that lie in a box. */
  shareWithin([west, south, east, north]) {
    const rows = this.lats.filter((lat) => south <= lat && lat <= north).length;
    const columns = this.lons.filter((lon) => modulo360(lon - west) <= east - west).length;
    return (rows * columns) / this.values.length;
  }
}
