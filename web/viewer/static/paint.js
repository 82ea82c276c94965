// Paints a field as filled bands, perhaps with an isoline where two meet.

const MISSING = -1;

const pixels = (colours) => new Uint32Array(Uint8ClampedArray.from(colours.flat()).buffer);
const [UNLISTED] = pixels([[110, 110, 110, 255]]); // a code that the legend lacks
const [NO_VALUE] = pixels([[23, 34, 46, 28]]); // shaded, so that it does not pass for no rain
const darker = ([red, green, blue, alpha]) => [red * 0.82, green * 0.82, blue * 0.82, Math.max(alpha, 90)];

/** `rows` and `columns` give the place in the field of each row and column of the image. */
export function paint(image, field, { edges, colours, discrete }, rows, columns, withLines) {
  const out = new Uint32Array(image.data.buffer);
  const fills = pixels(colours), lines = withLines ? pixels(colours.map(darker)) : fills;
  const bounds = Float32Array.from([-Infinity, ...edges.slice(1, -1), NaN]); // nothing reaches NaN
  const above = new Int16Array(columns.length).fill(MISSING);
  let band = 0;
  for (let y = 0, at = 0; y < rows.length; y++) {
    let before = MISSING;
    for (let x = 0; x < columns.length; x++, at++) {
      const value = field.sample(rows[y], columns[x]);
      if (Number.isNaN(value)) {
        out[at] = NO_VALUE;
        before = above[x] = MISSING;
        continue;
      }
      while (value < bounds[band]) band--;
      while (value >= bounds[band + 1]) band++;
      const onLine = (before !== band && before !== MISSING) || (above[x] !== band && above[x] !== MISSING);
      if (discrete && value !== Math.fround(edges[band])) out[at] = UNLISTED;
      else out[at] = onLine ? lines[band] : fills[band];
      before = above[x] = band;
    }
  }
}
