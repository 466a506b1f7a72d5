// How each kind of layer is drawn. A point is {x, y}; a band's also has `low` and `high`.

import { svg } from "./dom.js";

/** The stretches between gaps, which are never drawn across. */
function runs(points, step = Infinity) {
  const found = [];
  points.forEach((point, place) => {
    if (!place || point.x - points[place - 1].x > 1.5 * step) found.push([]);
    found.at(-1).push(point);
  });
  return found;
}

const trace = (points, field, { x, y }) =>
  points.map((point) => `${x(point.x).toFixed(1)},${y(point[field]).toFixed(1)}`).join("L");

export const MARKS = {
  // A stroke of no length makes a lone reading a dot.
  line: ({ points, step }, scale) =>
    svg("path.line", {
      d: runs(points, step)
        .map((run) => `M${trace(run, "y", scale)}h0`)
        .join(""),
    }),

  band: ({ points }, scale) =>
    svg("path.band", {
      d: `M${trace(points, "low", scale)}L${trace(points.toReversed(), "high", scale)}Z`,
    }),

  bars: ({ points, step }, { x, y }) => {
    const width = Math.min(0.8 * (x(step) - x(0)), 36);
    return points.map((point) =>
      svg(`rect.column.${point.y < 0 ? "bad" : "good"}`, {
        x: x(point.x) - width / 2,
        y: Math.min(y(point.y), y(0)),
        width,
        height: Math.max(Math.abs(y(point.y) - y(0)), 1),
        rx: 1.5,
      }),
    );
  },

  dots: ({ points }, { x, y }) =>
    points.map((point) =>
      svg(`circle.dot.${point.tone}`, { cx: x(point.x), cy: y(point.y), r: 5 }),
    ),
};
