// Why one forecast was or was not corrected, and its chances of crossing each threshold.

import { html } from "./dom.js";
import { chance, counted, duration, number, percent, seconds, whole } from "./format.js";
import { pointsOf } from "./forecast-plan.js";
import { empty, notice, table } from "./parts.js";
import { verdictName } from "./regimes.js";

const USUAL_LEADS = [1800, 3600];

const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

/** How the two medians have done on as much of the outcome as is in. */
function outcomeText(forecast, readings) {
  const placed = pointsOf(readings).map(({ x, y }) => [
    (x - seconds(forecast.start)) / forecast.step,
    y,
  ]);
  const arrived = placed.filter(([place]) => place in forecast.point);
  if (!arrived.length) return "None of it is in yet";
  const error = ({ point }) =>
    number(
      arrived.reduce((sum, [place, y]) => sum + Math.abs(point[place] - y), 0) / arrived.length,
      3,
    );
  const errors =
    forecast.method === "frozen"
      ? error(forecast)
      : `${error(forecast)} corrected, ${error(forecast.frozen)} frozen`;
  return `${arrived.length} of ${counted(forecast.point.length, "step")} in. Mean error ${errors}`;
}

export function reasonsOf(forecast, readings) {
  const { method, evidence, regime, step } = forecast;
  const isCorrected = method !== "frozen";
  const facts = {
    Outcome: outcomeText(forecast, readings),
    "Similar windows":
      evidence.kept > 0 && `${whole(evidence.neighbors)} found, ${whole(evidence.kept)} used`,
    Trust: evidence.gate != null && percent(evidence.gate),
    Corrected: isCorrected && `The first ${duration(forecast.corrected_steps * step)}`,
    Context: `${percent(forecast.observed_fraction)} observed`,
    Regime: [
      verdictName(regime.verdict),
      regime.period && `, strongest period ${duration(regime.period * step)}`,
    ],
  };
  return [
    html(
      `div.verdict.${isCorrected ? "good" : "quiet"}`,
      html("p.answer", isCorrected ? `Corrected by ${method}` : "Not corrected"),
      html("p", sentence(evidence.reason)),
    ),
    forecast.status === "warming_up" &&
      notice("warn", "The series has too few readings to alert on this forecast."),
    html(
      "dl.facts",
      Object.entries(facts).map(
        ([label, value]) => value && [html("dt.muted", label), html("dd", value)],
      ),
    ),
  ];
}

export function chancesOf({ thresholds, point, step }, unit) {
  if (!thresholds.length)
    return empty(
      "This forecast has no thresholds. They are set through the API, as the thresholds of " +
        "PUT /v1/collections/{name}.",
    );
  const sooner = USUAL_LEADS.map((lead) => lead / step).filter(
    (steps) => Number.isInteger(steps) && steps < point.length,
  );
  const leads = [...sooner, point.length];
  return table(
    ["Within", ...leads.map((steps) => duration(steps * step))],
    thresholds.map(({ value, direction, by_step: chances }) => [
      `${direction === "below" ? "Below" : "Above"} ${number(value, 6)} ${unit ?? ""}`,
      ...leads.map((steps) =>
        html(chances[steps - 1] >= 0.5 ? "b.likely" : "span", chance(chances[steps - 1])),
      ),
    ]),
  );
}
