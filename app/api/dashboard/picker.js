// Chooses the forecast to look at: the present one, or any that was served before.

import { html, show } from "./dom.js";
import { seconds } from "./format.js";

const DRAG_PAUSE = 100;

export function forecastPicker(onChange) {
  // Oldest first. The place after the last is the present.
  let stored = [];
  let [chosen, timer] = [null, null];
  const slider = html("input", {
    type: "range",
    min: 0,
    "aria-label": "Forecast to show",
    oninput: () => choose(stored[slider.valueAsNumber]),
  });
  const present = html("button.plain", { onclick: () => choose(null) }, "Newest");
  const note = html("p.muted");
  const controls = html(
    "div.picker",
    { hidden: true },
    html("span.muted", "Rewind"),
    slider,
    present,
  );

  function choose(entry) {
    chosen = entry ?? null;
    place();
    // A drag passes many forecasts, and each would cost two calls.
    timer ??= setTimeout(() => {
      timer = null;
      onChange();
    }, DRAG_PAUSE);
  }

  function place() {
    const found = stored.findIndex((entry) => entry.forecast_id === chosen?.forecast_id);
    slider.max = stored.length;
    slider.value = chosen ? Math.max(found, 0) : stored.length;
    present.ariaDisabled = !chosen;
  }

  return {
    node: [note, controls],
    get chosen() {
      return chosen;
    },
    offer(newestFirst) {
      stored = newestFirst.toReversed();
      controls.hidden = !stored.length;
      place();
    },
    describe(forecast, clock, more) {
      const start = `${(clock.slot ?? clock.full)(seconds(forecast.start))} ${clock.zone}`;
      slider.ariaValueText = start;
      const text = chosen
        ? `As served for ${start}.`
        : `From the newest reading, for ${start}. It is not stored.`;
      const hint = !chosen && stored.length > 0 && " Rewind to see how earlier ones turned out.";
      show(note, `${text} ${more}`, hint);
    },
  };
}
