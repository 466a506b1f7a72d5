// A collection's page.

import { collectionApi } from "./api.js";
import { correctorStat, heldOutStat, trialTable } from "./corrector.js";
import { html, show } from "./dom.js";
import { counted, duration, whole } from "./format.js";
import {
  coverageStat,
  GAIN_MEANS,
  gainByHorizon,
  gainThroughTime,
  liveGainStat,
  ranking,
  SCORES_MEAN,
  scoreTable,
} from "./gains.js";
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
  let collection, learning, gains;
  const [about, notes, progress, stats] = [
    html("p.muted"),
    html("div.stack"),
    html("div.stack"),
    html("dl.stats"),
  ];
  const [verdict, ranked, scored, trials] = [loading(), loading(), loading(), loading()];
  const [byTime, byLead, map] = [gainThroughTime(), gainByHorizon(), regimeMap(name)];
  const search = seriesSearch(visit, api, name);
  const live = html(
    "div.columns",
    { hidden: true },
    card("Gain through time", GAIN_MEANS, byTime.node),
    card("Gain by horizon", "The same, by how far ahead the forecast looked.", byLead.node),
    card("Helped and hurt most", "A series with few forecasts can be here by chance.", ranked),
    card("Live scores", SCORES_MEAN, scored),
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
      correctorStat(collection, learning),
      memoryStat(collection),
    );
  }

  async function refreshScores() {
    gains = await api.get("/gains");
    [live.hidden, noLive.hidden] = [!gains.forecasts, gains.forecasts > 0];
    drawAnswer();
    byTime.draw(gains, collection.timezone);
    byLead.draw(gains, collection.step);
    show(ranked, ranking(name, gains));
    show(scored, scoreTable(gains));
  }

  visit.every(1.5, async () => {
    const isFirst = !collection;
    // In this order, a job that has ended is never seen without what it made.
    learning = await api.get("/learning");
    collection = await api.get();
    show(about, outline(collection));
    const receipt = receiptOf(collection);
    show(notes, cautions(collection), receipt);
    show(progress, progressOf(collection, learning, { isAwaited: receipt != null }));
    show(trials, trialTable(collection));
    drawAnswer();
    if (!isFirst) return;
    visit.every(3, refreshScores);
    visit.every(5, async () => map.draw(collection, await api.get("/regimes")));
  });

  return html(
    "div.page",
    html(
      "header.spread",
      html("div", trail(), heading(name, simulatedTag(name)), about),
      html("button.plain", { onclick: search.focus }, "Find a series"),
    ),
    notes,
    html("section.card", verdict, progress, stats),
    live,
    html(
      "div.columns",
      card(
        "Held-out trial",
        "Each method, on windows that it had not trained on.",
        trials,
      ),
      card(
        "Regime map",
        "Each series' strongest period, and its share of the variation.",
        map.node,
      ),
    ),
    card("Series", null, search.node),
    noLive,
    !isSimulated(name) && card("Add readings", null, uploadForm(visit, { collection: name })),
  );
}
