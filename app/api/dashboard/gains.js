// Live scores: the headline figures, and the gain by time, by horizon and by series.

import { Chart } from "./chart.js";
import { html } from "./dom.js";
import { clockOf, counted, gain, NONE, number, percent, seconds, whole } from "./format.js";
import { empty, gainText, seriesLink, stat, table } from "./parts.js";
import { leadAxis, numberAxis, timeAxis } from "./scales.js";
import { correctedCount, intervalText } from "./verdict.js";

export const GAIN_MEANS = "The share of the frozen model's error (CRPS) that was saved.";
export const SCORES_MEAN = "Less error is better. A band should cover its own share.";
const ALL_FROZEN = "Every scored forecast so far was the frozen model's.";
const GAIN_AXIS = { ...numberAxis(gain, (share) => `${number(100 * share)}%`), include: [0, 0.01] };
const LOSSES = { crps: "CRPS", mae: "MAE", mse: "MSE" };

export function liveGainStat(gains) {
  if (!gains.forecasts) return stat("Live gain", NONE, "No outcomes yet");
  const corrected = `${whole(correctedCount(gains))} of ${counted(gains.forecasts, "forecast")} corrected`;
  return stat("Live gain", gainText(gains.gain.crps), corrected);
}

export function coverageStat({ forecasts, served, frozen }) {
  const about = forecasts
    ? `of live outcomes; frozen ${percent(frozen.coverage80)}`
    : "No outcomes yet";
  return stat("80% band covers", percent(served.coverage80), about);
}

function timePlan({ periods }, timezone) {
  const step = periods[0]?.seconds;
  const points = periods.map(({ start, gain: y, forecasts }) => ({
    x: seconds(start),
    y,
    note: counted(forecasts, "forecast"),
  }));
  const include = [points[0]?.x - step, points.at(-1)?.x + step];
  return [
    { ...timeAxis(clockOf(timezone), step), include },
    { kind: "bars", step, points },
  ];
}

function leadPlan({ crps_by_step: { served, frozen } }, step) {
  const points = frozen.map((loss, place) => ({
    x: (place + 1) * step,
    y: loss ? 1 - served[place] / loss : null,
  }));
  return [
    { ...leadAxis, include: [0] },
    { kind: "line", step, points },
  ];
}

function gainChart(name, planOf) {
  const chart = new Chart(name);
  function draw(gains, setting) {
    const [x, layer] = planOf(gains, setting);
    const points = correctedCount(gains) ? layer.points.filter(({ y }) => y != null) : [];
    const layers = [{ ...layer, name: "Gain", tone: "served", points }];
    chart.draw({ x, y: GAIN_AXIS, layers }, ALL_FROZEN);
  }
  return { node: chart.node, draw };
}

export const gainThroughTime = () => gainChart("Gain through time", timePlan);
export const gainByHorizon = () => gainChart("Gain by horizon", leadPlan);

export function ranking(name, { series }) {
  if (!series.helped && !series.hurt) return empty(ALL_FROZEN);
  const row = (entry) => [seriesLink(name, entry.id), whole(entry.forecasts), gainText(entry.gain)];
  const list = (title, count, entries) =>
    count
      ? table(
          [`${title} ${whole(count)} of ${whole(series.scored)}`, "Forecasts", "Gain"],
          entries.map(row),
        )
      : html("p.muted", `No series was ${title.toLowerCase()}.`);
  return html(
    "div.stack.ranking",
    list("Helped", series.helped, series.helped_most),
    list("Hurt", series.hurt, series.hurt_most),
  );
}

export function scoreTable(gains) {
  const row = (label, text, pick) => [
    label,
    ...["served", "frozen", "persistence"].map((side) => text(pick(side))),
  ];
  const { leads = {}, lows } = gains.glucose ?? {};
  const rows = [
    ...Object.entries(LOSSES).map(([loss, label]) =>
      row(label, number, (side) => gains[side][loss]),
    ),
    ...[80, 98].map((band) =>
      row(`${band}% band covers`, percent, (side) => gains[side][`coverage${band}`]),
    ),
    ...Object.entries(leads).map(([lead, sides]) =>
      row(`RMSE at ${lead} min, mg/dL`, number, (side) => sides[side].rmse),
    ),
  ];
  if (lows?.new.served.lows) {
    rows.push(
      row(
        `Alarms before a low (of\u00a0${lows.new.served.lows})`,
        percent,
        (side) => lows.new[side].recall,
      ),
    );
    rows.push(row("False alarms", whole, (side) => lows.new[side].false_alarms));
  }
  return [
    table(["Score", "Served", "Frozen", "Last value"], rows),
    gains.interval &&
      html("p.muted", `Gain in CRPS ${gain(gains.gain.crps)}, ${intervalText(gains.interval)}.`),
  ];
}
