// The page for a refusal: it asks for a key, or says what is not there.

import { key } from "./api.js";
import { html } from "./dom.js";
import { HOME } from "./links.js";
import { heading, notice } from "./parts.js";

export function refusalPage(refusal, retry) {
  if (refusal.status === 401 || refusal.status === 403) return keyPage(refusal, retry);
  return html(
    "div.card.narrow",
    heading("Not found"),
    html("p.id", refusal.message),
    html("a.button", { href: HOME }, "All collections"),
  );
}

function keyPage(refusal, retry) {
  const field = html("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "off",
    pattern: "\\s*[!-~]+\\s*",
    title: "A key has no spaces or accents.",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    key.set(field.value.trim());
    retry();
  };
  return html(
    "form.card.narrow",
    { onsubmit },
    heading("This service needs a key"),
    (key.get() || refusal.status === 403) && notice("bad", refusal.message),
    html("label", "Key", field),
    html("button", "Open the dashboard"),
    html(
      "p.muted",
      "It is kept in this tab only. Looking takes the forecast role, and a new collection takes admin. ",
      "To make a key, run this beside the service:",
    ),
    html("pre", "aftercast keys create owner --role admin --all-collections"),
  );
}
