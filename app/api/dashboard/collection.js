// A collection's page.

import { collectionApi } from "./api.js";
import { correctorStat, heldOutStat, trialTable } from "./corrector.js";
import { html, show } from "./dom.js";
import { counted, duration, whole } from "./format.js";
import { coverageStat, gainCharts, liveGainStat, ranking, scoreTable } from "./gains.js";
import {
  card,
  cautions,
  heading,
  isSimulated,
  loading,
  simulatedTag,
  stat,
  trail,
} from "./parts.js";
import { progressOf } from "./progress.js";
import { regimeMap } from "./regimes.js";
import { seriesSearch } from "./search.js";
import { receiptOf, uploadForm } from "./upload.js";
import { verdictText } from "./verdict.js";

function outline({ series, step, unit, serving }) {
  const facts = [counted(series, "series", "series"), `every ${duration(step)}`, unit];
  return [...facts, `${duration(serving.horizon * step)} ahead`].filter(Boolean).join(" · ");
}

const memoryStat = ({ memory, memory_cap: cap }) =>
  stat("Memory", whole(memory.windows), `of ${whole(cap)} windows`);

export function collectionPage(visit, name) {
  const api = collectionApi(name, visit.signal);
  let collection, gains;
  const [about, notes, progress, stats] = [
    html("p.muted"),
    html("div.stack"),
    html("div.stack"),
    html("dl.stats"),
  ];
  const [verdict, ranked, scored, trials] = [loading(), loading(), loading(), loading()];
  const [charts, map] = [gainCharts(), regimeMap(name)];
  const meaning = "The share of the frozen model's error (CRPS) that was saved on live forecasts.";
  const live = html(
    "div.columns",
    { hidden: true },
    card("Gain through time", meaning, charts.byTime),
    card("Gain by horizon", "The same, by how far ahead the forecast looked.", charts.byLead),
    card("Helped and hurt most", "A series with few forecasts can be here by chance.", ranked),
    card("Live scores", "Less error is better. A band should cover its own share.", scored),
  );
  const noLive = card(
    "Live results",
    "Gain through time, by horizon and by series appear here once you ask for forecasts and their outcomes arrive.",
    html("pre", `POST /v1/collections/${name}/forecasts  {"series": [{"id": "…"}]}`),
  );
  noLive.hidden = true;

  function drawAnswer() {
    if (!gains) return;
    show(verdict, verdictText(collection, gains));
    show(
      stats,
      liveGainStat(gains),
      heldOutStat(collection),
      coverageStat(gains),
      correctorStat(collection),
      memoryStat(collection),
    );
  }

  async function refreshScores() {
    gains = await api.get("/gains");
    [live.hidden, noLive.hidden] = [!gains.forecasts, gains.forecasts > 0];
    drawAnswer();
    charts.draw(collection, gains);
    show(ranked, ranking(name, gains));
    show(scored, scoreTable(gains));
  }

  visit.every(1.5, async () => {
    const isFirst = !collection;
    // In this order, a job that has ended is never seen without what it made.
    const learning = await api.get("/learning");
    collection = await api.get();
    show(about, outline(collection));
    show(notes, cautions(collection), receiptOf(collection));
    show(progress, progressOf(collection, learning));
    show(trials, trialTable(collection));
    drawAnswer();
    if (!isFirst) return;
    visit.every(3, refreshScores);
    visit.every(5, async () => map.draw(collection, await api.get("/regimes")));
  });

  return html(
    "div.page",
    html("header", trail(), heading(name, " ", simulatedTag(name)), about),
    notes,
    html("section.card", verdict, progress, stats),
    live,
    html(
      "div.columns",
      card(
        "Held-out trial",
        "Each method was tested on the newest windows, which it had not trained on.",
        trials,
      ),
      card(
        "Regime map",
        "Each series' strongest period, and its share of the variation.",
        map.node,
      ),
    ),
    card("Series", null, seriesSearch(visit, api, name)),
    noLive,
    !isSimulated(name) && card("Add readings", null, uploadForm(visit, { collection: name })),
  );
}
