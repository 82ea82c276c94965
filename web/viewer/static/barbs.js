// The layer of wind barbs. Each stands on a cell, and points to where the wind comes from.

import { canvasLayer } from "./map.js";

const SPACING_PIXELS = 40;
const COLOUR = "#10306a";
const STAFF = 24;
const FEATHER = { length: 9, lean: 3, gap: 3.6 };

/** A pennant is 50 knots, a feather 10 and half a feather 5. They lie towards low pressure, so they change sides at the equator. */
function drawBarb(pen, pennants, x, y, u, v, isSouth) {
  const speed = Math.hypot(u, v);
  const knots = 5 * Math.round(speed / 5);
  if (!knots) {
    pen.moveTo(x + 3, y);
    pen.arc(x, y, 3, 0, 2 * Math.PI);
    return;
  }
  const [upwindX, upwindY, side] = [-u / speed, v / speed, isSouth ? -1 : 1];
  const at = (along, across) => [x + along * upwindX - side * across * upwindY, y + along * upwindY + side * across * upwindX];
  const line = (from, to) => {
    pen.moveTo(...from);
    pen.lineTo(...to);
  };
  line([x, y], at(STAFF, 0));
  let along = knots === 5 ? STAFF - FEATHER.gap : STAFF; // a lone half feather must not pass for a whole one
  for (let left = Math.min(knots, 300); left > 0; along -= FEATHER.gap) {
    if (left >= 50) {
      pennants.moveTo(...at(along, 0));
      pennants.lineTo(...at(along, FEATHER.length + 1));
      pennants.lineTo(...at(along - 1.5 * FEATHER.gap, 0));
      along -= 0.8 * FEATHER.gap;
      left -= 50;
    } else {
      const share = left >= 10 ? 1 : 0.5;
      line(at(along, 0), at(along + share * FEATHER.lean, share * FEATHER.length));
      left -= 10;
    }
  }
}

const show = canvasLayer("barbs", (pen, screen, u, v) => {
  const { lats, lons } = u;
  const every = (step) => Math.max(1, Math.round(SPACING_PIXELS / (step * screen.pixelsPerDegree)));
  const [down, across] = [every(lats[0] - lats[1] || 1), every(u.step)];
  const pennants = new Path2D();
  pen.beginPath();
  for (let row = 0; row < lats.length; row += down) {
    const y = screen.y(lats[row]);
    for (let column = 0; y >= 0 && y <= screen.height && column < lons.length; column += across) {
      const cell = row * lons.length + column;
      if (Number.isNaN(u.values[cell] + v.values[cell])) continue;
      for (const x of screen.xs(lons[column])) drawBarb(pen, pennants, x, y, u.values[cell], v.values[cell], lats[row] < 0);
    }
  }
  Object.assign(pen, { strokeStyle: COLOUR, fillStyle: COLOUR, lineWidth: 1.1 }).stroke();
  pen.fill(pennants);
});

export const drawBarbs = (layer) => show(layer?.u, layer?.v);
