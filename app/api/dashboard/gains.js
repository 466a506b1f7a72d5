// Live scores: the headline figures, and the gain by time, by horizon and by series.

import { Chart } from "./chart.js";
import { html } from "./dom.js";
import { clockOf, counted, gain, NONE, number, percent, seconds, whole } from "./format.js";
import { empty, gainText, seriesLink, stat, table } from "./parts.js";
import { leadAxis, numberAxis, timeAxis } from "./scales.js";
import { correctedCount, intervalText } from "./verdict.js";

export const NO_OUTCOMES =
  "This fills in once forecasts are asked for through the API and their outcomes arrive.";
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

export function gainCharts() {
  const [byTime, byLead] = [new Chart("Gain through time"), new Chart("Gain by horizon")];

  function draw({ step, timezone }, { periods, crps_by_step: { served, frozen } }) {
    const span = periods[0]?.seconds;
    const bars = periods.map((period) => ({
      x: seconds(period.start),
      y: period.gain,
      note: counted(period.forecasts, "forecast"),
    }));
    const edges = [bars[0]?.x - span, bars.at(-1)?.x + span];
    byTime.draw(
      {
        x: { ...timeAxis(clockOf(timezone), span), include: edges },
        y: GAIN_AXIS,
        layers: [
          {
            kind: "bars",
            name: "Gain",
            tone: "served",
            step: span,
            points: bars.filter(({ y }) => y != null),
          },
        ],
      },
      NO_OUTCOMES,
    );
    const leads = frozen.map((loss, place) => ({
      x: (place + 1) * step,
      y: loss ? 1 - served[place] / loss : null,
    }));
    byLead.draw(
      {
        x: { ...leadAxis, include: [0] },
        y: GAIN_AXIS,
        layers: [
          {
            kind: "line",
            name: "Gain",
            tone: "served",
            step,
            points: leads.filter(({ y }) => y != null),
          },
        ],
      },
      NO_OUTCOMES,
    );
  }
  return { byTime: byTime.node, byLead: byLead.node, draw };
}

export function ranking(name, { series }) {
  if (!series.scored) return empty(NO_OUTCOMES);
  const list = (title, count, entries) =>
    table(
      [`${title} ${whole(count)} of ${whole(series.scored)}`, "Forecasts", "Gain"],
      entries.map((entry) => [
        seriesLink(name, entry.id),
        whole(entry.forecasts),
        gainText(entry.gain),
      ]),
    );
  return html(
    "div.stack.ranking",
    list("Helped", series.helped, series.helped_most),
    list("Hurt", series.hurt, series.hurt_most),
  );
}

export function scoreTable(gains) {
  if (!gains.forecasts) return empty(NO_OUTCOMES);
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
        `Alarms before a low (of ${lows.new.served.lows})`,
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
