// The corrector in use, and the held-out trial that chose it.

import { html } from "./dom.js";
import { clockOf, counted, NONE, percent, seconds } from "./format.js";
import { empty, gainText, stat, table, tag } from "./parts.js";
import { isActive } from "./progress.js";
import { heldOutGain, rankedTrials } from "./verdict.js";

export function heldOutStat({ corrector }) {
  const share = heldOutGain(corrector);
  if (share == null)
    return stat("Held-out gain", NONE, corrector ? "No method won" : "Not fitted yet");
  return stat("Held-out gain", gainText(share), `on ${counted(corrector.held_out, "window")}`);
}

export function correctorStat({ corrector, serving }, { job }) {
  if (corrector && isActive(job) && job.kind === "fit")
    return stat("Corrector", corrector.method, `being refitted: ${percent(job.progress)}`);
  return stat(
    "Corrector",
    corrector?.method ?? "frozen",
    `on ${serving.backbone.split("/").at(-1)}`,
  );
}

function outcome(corrector, method, trial) {
  if (method === corrector.method) return tag("In use", "good");
  if (corrector.vetoed_for_lows.includes(method)) return tag("Worse on lows", "warn");
  if (trial.beats_noise) return tag("Beat frozen");
  return tag(trial.gain < 0 ? "Lost" : "Within noise");
}

export function trialTable({ corrector, timezone }) {
  if (!corrector) return empty("Each method's result appears here after the first fit.");
  const fitted = `${clockOf(timezone).full(seconds(corrector.created))} ${timezone}`;
  return [
    table(
      ["Method", "Result", "Gain", "Unscaled"],
      rankedTrials(corrector).map(([method, trial]) => [
        html("span.name", method),
        outcome(corrector, method, trial),
        gainText(trial.gain),
        gainText(trial.unscaled_gain),
      ]),
      2,
    ),
    html(
      "p.muted",
      `Fitted ${fitted} on ${counted(corrector.windows, "window")}. `,
      corrector.uses_prior &&
        "The blend in use was trained only on simulated series, so old and new windows test it. Only the newest test the other methods. ",
      "Gain scales each series by its spread. Unscaled, like the live gain, lets large series count for more.",
    ),
  ];
}
