// The first page: each collection's verdict, and a place to drop a file.

import { collectionApi, listCollections } from "./api.js";
import { html, show } from "./dom.js";
import { counted, duration } from "./format.js";
import { linkTo } from "./links.js";
import { card, heading, loading, medicalNotice, notice, simulatedTag } from "./parts.js";
import { uploadForm } from "./upload.js";
import { QUESTION, verdictOf } from "./verdict.js";

// Live scores are costly, so collections after these show their held-out verdict.
const MOST_SCORED = 12;
const DEMO = ["simulated-glucose", "simulated-cloud"];
const INTRODUCTION =
  "Aftercast corrects a frozen forecasting model with a memory of its own errors. " +
  "Give it some history, and it tests the correction on a part that it did not train on.";

function tile(collection, gains) {
  const { name, series, step } = collection;
  const { tone, answer, basis } = verdictOf(collection, gains);
  return html(
    `a.card.tile.verdict.${tone}`,
    { href: linkTo(name) },
    html("h2.id", name, " ", simulatedTag(name)),
    html("p.answer", answer),
    html("p.muted", basis),
    html("p.muted.foot", `${counted(series, "series", "series")} · every ${duration(step)}`),
  );
}

function cautions(collections) {
  const names = collections.map(({ name }) => name);
  return [
    DEMO.every((name) => names.includes(name)) &&
      notice(
        "warn",
        html("b", "This is the demo."),
        " Its gains are simulated, and are not results. A file that you add is deleted when the demo stops.",
      ),
    collections.some(({ profile }) => profile === "cgm") && medicalNotice(),
  ];
}

export function homePage(visit) {
  let collections = [];
  const gains = new Map();
  const [tiles, notes] = [loading(), html("div.stack")];
  const upload = uploadForm(visit, { takenNames: () => collections.map(({ name }) => name) });
  const importer = card(
    "Try it on your own file",
    "It becomes a collection, named after the file.",
    upload,
  );
  const demoHint = html(
    "p.muted",
    "No file at hand? Run ",
    html("code", "aftercast demo"),
    " to watch simulated series stream in.",
  );
  importer.hidden = demoHint.hidden = true;

  function draw() {
    show(
      tiles,
      collections.length > 0 &&
        html(
          "div.tiles",
          collections.map((each) => tile(each, gains.get(each.name))),
        ),
    );
    show(notes, cautions(collections));
    demoHint.hidden = collections.length > 0;
  }

  async function score() {
    for (const { name } of collections.slice(0, MOST_SCORED)) {
      // One that was deleted meanwhile leaves the list at its next refresh.
      gains.set(
        name,
        await collectionApi(name, visit.signal)
          .get("/gains")
          .catch(() => null),
      );
      draw();
    }
  }

  visit.every(4, async () => {
    ({ collections } = await listCollections(visit.signal));
    draw();
    if (importer.hidden) visit.every(8, score);
    importer.hidden = false;
  });
  return html(
    "div.page",
    html("header.hero", heading(QUESTION), html("p.muted", INTRODUCTION)),
    notes,
    tiles,
    importer,
    demoHint,
  );
}
