// What the chart of one forecast shows: history, both forecasts, the outcome and thresholds.

import { number, percent, seconds } from "./format.js";
import { numberAxis, timeAxis } from "./scales.js";

// A threshold is kept in view if it is within this share of the values' range.
const NEAR = 0.35;

/** The levels nearest to an 80% band, of those that the forecast was asked with. */
function bandLevels({ quantiles }) {
  const nearest = (goal, isOnSide) =>
    Object.keys(quantiles)
      .filter(isOnSide)
      .sort((a, b) => Math.abs(a - goal) - Math.abs(b - goal))[0];
  const levels = [nearest(0.1, (level) => level < 0.5), nearest(0.9, (level) => level > 0.5)];
  return levels.every(Boolean) ? levels : null;
}

export function bandText(forecast) {
  const levels = bandLevels(forecast);
  if (!levels) return "It was asked for without a band.";
  return `Bands should hold ${percent(levels[1] - levels[0])} of outcomes.`;
}

function curveLayers(forecast, { point, quantiles }, name, tone) {
  const levels = bandLevels(forecast);
  const points = point.map((y, place) => {
    const [low, high] = levels?.map((level) => quantiles[level][place]) ?? [];
    const note = levels && `${number(low)} to ${number(high)}`;
    return { x: seconds(forecast.start) + place * forecast.step, y, low, high, note };
  });
  return [levels && { kind: "band", tone, points }, { kind: "line", name, tone, points }];
}

export const pointsOf = ({ timestamps, values }) =>
  values.map((y, place) => ({ x: seconds(timestamps[place]), y }));

/** `forecast` is null where none could be made. */
export function forecastPlan(forecast, readings, { step, clock }) {
  const origin = forecast ? seconds(forecast.start) : Infinity;
  const points = pointsOf(readings);
  const layers = [
    {
      kind: "line",
      name: "History",
      tone: "history",
      step,
      points: points.filter(({ x }) => x < origin),
    },
  ];
  const plan = { x: timeAxis(clock, step), y: numberAxis(), layers };
  if (!forecast) return plan;

  const isCorrected = forecast.method !== "frozen";
  const seam = points.filter(({ x }) => Math.abs(x - origin + step / 2) < step);
  layers.push(
    { kind: "line", tone: "history", points: seam },
    ...curveLayers(forecast, forecast.frozen, "Frozen", "frozen"),
    ...(isCorrected ? curveLayers(forecast, forecast, "Corrected", "served") : []),
    {
      kind: "line",
      name: "Outcome",
      tone: "outcome",
      step,
      points: points.filter(({ x }) => x >= origin),
    },
  );
  const values = [...readings.values, ...forecast.point];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const thresholds = [...new Set(forecast.thresholds.map(({ value }) => value))];
  plan.y.include = thresholds.filter(
    (value) => Math.max(low - value, value - high) < NEAR * (high - low),
  );
  plan.rules = [
    ...thresholds.map((y) => ({ y, label: number(y), tone: "threshold" })),
    { x: origin, label: "Forecast made" },
  ];
  return plan;
}
