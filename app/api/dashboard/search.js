// Finds series by any part of their id. The service searches, so only a page is ever held here.

import { html, show } from "./dom.js";
import { calendarOf, clockOf, counted, NONE, percent, seconds } from "./format.js";
import { empty, seriesLink, table } from "./parts.js";
import { verdictName } from "./regimes.js";

const PAGE = 10;
const TYPING_PAUSE = 150;
const LONGEST_SEARCH = 200;

export function seriesSearch(visit, api, name) {
  // Each page's cursor, up to the one that is shown.
  let cursors = [0];
  let [next, timer, latest] = [null, 0, 0];
  let step;
  const results = html("div.results");
  const status = html("span.muted", { role: "status" });
  const field = html("input", {
    type: "search",
    placeholder: "Search by any part of an id",
    "aria-label": "Search series",
    "aria-keyshortcuts": "/",
    maxlength: LONGEST_SEARCH,
    autocapitalize: "off",
    spellcheck: "false",
    oninput() {
      clearTimeout(timer);
      timer = setTimeout(() => turnTo([0]), TYPING_PAUSE);
    },
  });
  const back = html("button.plain", { onclick: () => turnTo(cursors.slice(0, -1)) }, "Previous");
  const forth = html("button.plain", { onclick: () => turnTo([...cursors, next]) }, "Next");

  function newest(first, last, timezone) {
    const clock = clockOf(timezone);
    return (calendarOf(clock, step, seconds(first)) ?? clock.full)(seconds(last));
  }

  const row = ({ id, first, last, timezone, verdict, guard }) => [
    seriesLink(name, id),
    verdictName(verdict),
    last ? newest(first, last, timezone) : NONE,
    guard < 1 ? percent(1 - guard) : "None",
  ];

  async function refresh() {
    const [turn, search] = [++latest, field.value];
    step ??= (await api.get()).step;
    const page = await api.get("/series", { search, cursor: cursors.at(-1), limit: PAGE });
    if (turn !== latest) return;
    next = page.next;
    const count = page.series.length;
    const before = (cursors.length - 1) * PAGE;
    show(
      results,
      count
        ? table(
            ["Series", "Regime", "Newest reading", "Correction held back"],
            page.series.map(row),
            2,
          )
        : empty(
            search ? ["No id contains ", html("b.id", search), "."] : "There are no series yet.",
          ),
    );
    show(
      status,
      next || before ? `${before + 1} to ${before + count}` : counted(count, "series", "series"),
    );
    back.hidden = forth.hidden = !next && !before;
    [back.ariaDisabled, forth.ariaDisabled] = [!before, !next];
  }

  function turnTo(wanted) {
    if (wanted.at(-1) == null) return;
    [cursors, next] = [wanted, null];
    visit.attempt(refresh);
  }

  function focus() {
    field.focus();
    field.scrollIntoView();
  }

  function focusOnSlash(event) {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    focus();
  }

  addEventListener("keydown", focusOnSlash, { signal: visit.signal });
  visit.every(5, refresh);
  return { node: [field, results, html("div.pager", status, back, forth)], focus };
}
