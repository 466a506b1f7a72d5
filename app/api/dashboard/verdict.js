// The answer to "does it make my forecasts better?", from the best evidence that there is.

import { html } from "./dom.js";
import { counted, gain, percent, whole } from "./format.js";
import { isSimulated } from "./parts.js";

export const QUESTION = "Does it make my forecasts better?";

export const correctedCount = (gains) => gains.forecasts - (gains.methods.frozen ?? 0);
export const heldOutGain = (corrector) => corrector?.trials[corrector.method]?.gain;
export const rankedTrials = ({ trials }) =>
  Object.entries(trials).sort(([, a], [, b]) => b.gain - a.gain);
export const intervalText = ([low, high]) => `95% interval ${gain(low)} to ${gain(high)}`;

const size = (share) => percent(Math.abs(share), 1);

function fromLive(gains) {
  const [low, high] = gains.interval;
  const basis =
    `Measured on ${counted(gains.forecasts, "live forecast")}, against what then happened ` +
    `(${intervalText(gains.interval)}).`;
  const share = size(gains.gain.crps);
  if (low > 0)
    return { tone: "good", answer: `Yes: ${share} less error than the frozen model.`, basis };
  if (high >= 0) return null;
  return {
    tone: "bad",
    answer: `No: ${share} more error than the frozen model.`,
    basis: `${basis} The correction fades out on each series where it keeps losing.`,
  };
}

function liveSoFar(gains) {
  if (!gains) return "";
  if (!correctedCount(gains)) return "No corrected forecast has met a live outcome yet.";
  const sofar = `${gain(gains.gain.crps)} on ${counted(gains.forecasts, "forecast")}`;
  return `Live outcomes do not settle it yet: ${sofar}.`;
}

const testedOn = (corrector) => counted(corrector.held_out, "held-out window");

function withoutWinner(corrector) {
  const [[method, best]] = rankedTrials(corrector);
  const found = `The best method, ${method}, gained ${gain(best.gain)} on ${testedOn(corrector)}, but`;
  let why = `${found} that could be chance.`;
  if (best.beats_noise) why = `${found} it did worse on the largest series.`;
  if (corrector.vetoed_for_lows.includes(method)) why = `${found} it warned less well of lows.`;
  if (best.gain <= 0) why = `No method did better on ${testedOn(corrector)}.`;
  return {
    tone: "quiet",
    answer: `${best.gain > 0 ? "Not clearly" : "Not so far"}, so you get the frozen model unchanged.`,
    basis: `${why} The methods are tried again as the history grows.`,
  };
}

function fromHeldOut(corrector, gains) {
  if (corrector.method === "frozen") return withoutWinner(corrector);
  return {
    tone: "good",
    answer: `On held-out history, yes: ${size(heldOutGain(corrector))} less error than the frozen model.`,
    basis: `The best of ${whole(Object.keys(corrector.trials).length)} methods on ${testedOn(corrector)}. ${liveSoFar(gains)}`,
  };
}

/** `gains` may still be on their way. */
export function verdictOf({ corrector, series }, gains) {
  const live = gains?.interval && fromLive(gains);
  if (live) return live;
  if (corrector) return fromHeldOut(corrector, gains);
  return {
    tone: "quiet",
    answer: series ? "Too early to say." : "There are no readings yet.",
    basis: series
      ? "Until a corrector has been fitted and tested, forecasts are the frozen model's."
      : "Add a file, or send readings through the API.",
  };
}

function seriesVerdict({ corrector }, gains) {
  const live = gains.interval && fromLive(gains);
  if (live) return live;
  if (corrector?.method === "frozen") return withoutWinner(corrector);
  const share = heldOutGain(corrector);
  const overall = share == null ? "" : ` The whole collection's held-out gain is ${gain(share)}.`;
  return {
    tone: "quiet",
    answer: "Too early to say for this series.",
    basis: liveSoFar(gains) + overall,
  };
}

function written({ name }, { tone, answer, basis }) {
  return html(
    `div.verdict.${tone}`,
    html("h2", QUESTION, isSimulated(name) && " (simulated)"),
    html("p.answer", answer),
    html("p.muted", basis),
  );
}

export const verdictText = (collection, gains) => written(collection, verdictOf(collection, gains));
export const seriesVerdictText = (collection, gains) =>
  written(collection, seriesVerdict(collection, gains));
