// A series' page. Its own forecasts are asked for with `store: false`, so looking changes nothing.

import { collectionApi } from "./api.js";
import { Chart } from "./chart.js";
import { html, show } from "./dom.js";
import { bandText, forecastPlan } from "./forecast-plan.js";
import { calendarOf, clockOf, DAY, duration, seconds } from "./format.js";
import { GAIN_MEANS, gainThroughTime, SCORES_MEAN, scoreTable } from "./gains.js";
import {
  card,
  cautions,
  empty,
  heading,
  isSimulated,
  loading,
  notice,
  simulatedTag,
  trail,
} from "./parts.js";
import { forecastPicker } from "./picker.js";
import { chancesOf, reasonsOf } from "./reasons.js";
import { seriesVerdictText } from "./verdict.js";

// Lengths of history to choose from, in horizons.
const SPANS = [2, 8, 32];
const MOST_READINGS = 5000;

function spanChooser(collection, onChange) {
  const { step, serving } = collection;
  const steps = [
    ...new Set(SPANS.map((span) => Math.min(span * Math.max(serving.horizon, 12), MOST_READINGS))),
  ];
  const choices = steps.map((count) => html("option", { value: count }, duration(count * step)));
  return html("select", { onchange: onChange }, choices);
}

export function seriesPage(visit, name, id) {
  const api = collectionApi(name, visit.signal);
  let collection, clock, span, present;
  let latest = 0;
  const [notes, warning, history] = [html("div.stack"), html("div"), html("label.inline")];
  const [verdict, reasons, chances, scored] = [loading(), loading(), loading(), loading()];
  const [chart, byTime] = [
    new Chart("History, forecasts and outcome", { tall: true }),
    gainThroughTime(),
  ];
  const picker = forecastPicker(() => visit.attempt(draw));
  const live = html(
    "div.columns",
    { hidden: true },
    card("Gain through time", GAIN_MEANS, byTime.node),
    card("Live scores", SCORES_MEAN, scored),
  );

  /** The forecast to show, or the reason that there is none. */
  async function chosenForecast() {
    try {
      if (picker.chosen)
        return { forecast: await api.get(`/forecasts/${picker.chosen.forecast_id}`) };
      present ??= (await api.post("/forecasts", { series: [{ id }], store: false })).forecasts[0];
      return { forecast: present };
    } catch (error) {
      if (error.status !== 404 && error.status !== 422) throw error;
      return { why: error.message };
    }
  }

  async function draw() {
    const turn = ++latest;
    const { forecast, why } = await chosenForecast();
    const { step } = collection;
    const origin = forecast && seconds(forecast.start);
    const range = forecast
      ? { start: origin - span.value * step, end: origin + forecast.point.length * step }
      : { last: span.value };
    const readings = await api.get("/readings", { series: id, ...range });
    if (turn !== latest) return;
    chart.draw(forecastPlan(forecast, readings, { step, clock }), "There are no readings.");
    show(reasons, forecast ? reasonsOf(forecast, readings) : empty(why));
    show(chances, forecast ? chancesOf(forecast, collection.unit) : empty("There is no forecast."));
    // A simulation runs on a clock of its own.
    const isStale = forecast?.status === "stale" && !picker.chosen && !isSimulated(name);
    show(
      warning,
      isStale &&
        notice("warn", "The newest reading is old, so this is not a forecast of the present."),
    );
    if (forecast) picker.describe(forecast, clock, bandText(forecast));
  }

  async function refreshScores() {
    const gains = await api.get("/gains", { series: id });
    live.hidden = !gains.forecasts;
    show(verdict, seriesVerdictText(collection, gains));
    byTime.draw(gains, clock.zone);
    show(scored, scoreTable(gains));
  }

  visit.every(2, async () => {
    const [described, stored] = await Promise.all([
      api.get(),
      api.get("/forecasts", { series: id }),
    ]);
    const local = clockOf(stored.timezone);
    if (described.step >= DAY) {
      const [first] = (await api.get("/readings", { series: id, limit: 1 })).timestamps;
      if (first) local.slot = calendarOf(local, described.step, seconds(first));
    }
    [collection, clock, present] = [described, local, null];
    picker.offer(stored.forecasts);
    if (!span) {
      span = spanChooser(collection, () => visit.attempt(draw));
      show(history, "History", span);
      show(notes, cautions(collection));
      visit.every(4, refreshScores);
    }
    await draw();
  });

  return html(
    "div.page",
    html("header", trail(name), heading(id, simulatedTag(name))),
    notes,
    html("section.card", verdict),
    html(
      "section.card",
      html("header.spread", html("h2", "Forecast"), history),
      warning,
      chart.node,
      picker.node,
    ),
    html(
      "div.columns",
      card("Why this forecast", null, reasons),
      card("Thresholds", "The chance of being beyond each at any time within the span.", chances),
    ),
    live,
  );
}
