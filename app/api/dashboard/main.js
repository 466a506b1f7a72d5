// Shows the page that the address names.

import { key } from "./api.js";
import { collectionPage } from "./collection.js";
import { homePage } from "./home.js";
import { currentPlace } from "./links.js";
import { refusalPage } from "./refusal.js";
import { seriesPage } from "./series.js";
import { Visit } from "./visit.js";

const main = document.querySelector("main");
const forget = document.getElementById("forget");
let visit;

function begin(title, build) {
  visit?.leave();
  visit = new Visit((refusal) => begin("Aftercast", () => refusalPage(refusal, open)));
  document.title = title;
  forget.hidden = !key.get();
  main.replaceChildren(build(visit));
  (main.querySelector("[autofocus]") ?? main.querySelector("h1")).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function open() {
  const { collection, series } = currentPlace();
  if (!collection) return begin("Aftercast", homePage);
  begin(`${collection} · Aftercast`, (visit) =>
    series ? seriesPage(visit, collection, series) : collectionPage(visit, collection),
  );
}

forget.addEventListener("click", () => {
  key.forget();
  open();
});
addEventListener("hashchange", open);
// A file that is dropped beside its target would otherwise replace the dashboard.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
open();
