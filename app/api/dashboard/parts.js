// The small pieces that pages are made of.

import { html } from "./dom.js";
import { gain } from "./format.js";
import { HOME, linkTo } from "./links.js";

export const isSimulated = (name) => name.startsWith("simulated-");

/** Lets a long id break between its labels. */
const breakable = (id) =>
  id.split(/(?<=[{,/])/).map((part, place) => [place > 0 && html("wbr"), part]);

export const heading = (text, badge) =>
  html("h1.id", { tabindex: -1 }, breakable(text), " ", badge);
export const notice = (tone, ...text) => html(`p.notice.${tone}`, text);
export const empty = (...text) => html("p.empty", text);
export const tag = (text, tone = "quiet") => html(`span.tag.${tone}`, text);
export const simulatedTag = (name) => isSimulated(name) && tag("Simulated", "warn");
export const loading = () => html("div", empty("Loading…"));

const toneOf = (share) => (share >= 0.0005 ? "good" : share <= -0.0005 ? "bad" : "quiet");
export const gainText = (share) => html(`span.gain.${toneOf(share)}`, gain(share));

export const seriesLink = (collection, id) =>
  html("a.id", { href: linkTo(collection, id) }, breakable(id));

export function card(title, about, ...content) {
  return html(
    "section.card",
    html("header", html("h2", title), about && html("p.muted", about)),
    content,
  );
}

export function stat(label, value, about) {
  return html("div.stat", html("dt", label), html("dd.value", value), html("dd.muted", about));
}

/** Columns after the first `texts` hold numbers. */
export function table(columns, rows, texts = 1) {
  const cells = (name, row) =>
    html(
      "tr",
      row.map((cell, place) => html(place < texts ? name : `${name}.number`, cell)),
    );
  return html(
    "table",
    html("thead", cells("th", columns)),
    html(
      "tbody",
      rows.map((row) => cells("td", row)),
    ),
  );
}

export function trail(collection) {
  const steps = [html("a", { href: HOME }, "Collections")];
  if (collection) steps.push(html("a.id", { href: linkTo(collection) }, collection));
  return html("nav.trail", { "aria-label": "You are in" }, steps);
}

export function medicalNotice() {
  const advice = " Do not dose by it, or let it stand in for a sensor's own alarms.";
  return notice("quiet", html("b", "Aftercast is not a medical device."), advice);
}

/** What a reader must know before trusting anything of a collection. */
export function cautions({ name, profile }) {
  return [
    isSimulated(name) &&
      notice(
        "warn",
        html("b", "Simulated data."),
        " It shows how Aftercast works. Its gains are not results.",
      ),
    profile === "cgm" && medicalNotice(),
  ];
}
