// How far a collection has come: import, backfill, fit.

import { html } from "./dom.js";
import { counted, duration, percent } from "./format.js";
import { notice } from "./parts.js";

// From this horizon on, only some windows are kept, and a fit needs far more history.
const THINNED_HORIZON = 24;

export const isActive = (job) => job?.status === "queued" || job?.status === "running";
const isFitting = (job) => isActive(job) && job.kind === "fit" && job.progress > 0;
const hasStopped = (job) => job?.status === "failed" || job?.status === "cancelled";

/** `state` is "done", "running" or "waiting". A running step with no `share` has no known end. */
export function step(name, state, text, share) {
  return html(
    `li.step.${state}`,
    html("b", name),
    html("progress", { "aria-label": name, value: { done: 1, waiting: 0 }[state] ?? share }),
    html("span.muted", text),
  );
}

function backfillStep({ corrector, memory }, { job, due, backfilling }) {
  const found = `${counted(memory.windows, "window")} in memory`;
  // A fit's progress is of its whole course, so it says little of its backfill.
  const share = (backfilling && job.kind === "backfill" && job.progress) || null;
  if (backfilling) return step("Backfill", "running", `Replaying history: ${found}`, share);
  if (memory.windows || corrector || isFitting(job)) return step("Backfill", "done", found);
  if (isActive(job) || (due && !hasStopped(job)))
    return step("Backfill", "running", "Waiting for the worker");
  return step("Backfill", "waiting", "No complete window");
}

function fitStep({ corrector, memory }, { job, due, backfilling }) {
  if (isActive(job) && job.kind === "fit" && (memory.windows || job.progress) && !backfilling) {
    const text = job.progress
      ? `Training and testing: ${percent(job.progress)}`
      : "Waiting for the worker";
    return step("Fit", "running", text, job.progress || null);
  }
  if (corrector)
    return step("Fit", "done", `Tested on ${counted(corrector.held_out, "held-out window")}`);
  return step("Fit", "waiting", isActive(job) || due ? "After the backfill" : "Needs more history");
}

function shortfall({ step: slot, horizon }, { slots_to_fit: wanted }) {
  const otherWay =
    horizon >= THINNED_HORIZON ? ", or import the file anew with a shorter horizon under Options" : "";
  return (
    `A first fit needs about ${duration(wanted * slot)} of readings from one series, or less ` +
    `from each of several. Add more history${otherWay}. Readings that come less often than ` +
    `every ${duration(2 * slot)} need a collection with a longer step.`
  );
}

/** Once a corrector is in use, routine jobs are shown only to someone who has just added a file. */
export function progressOf(collection, learning, { isAwaited }) {
  const { job, due } = learning;
  const { corrector, series } = collection;
  if (!series || (corrector && !(isAwaited && isActive(job)) && !hasStopped(job))) return null;
  return [
    html(
      "ol.steps",
      step("Import", "done", counted(series, "series", "series")),
      backfillStep(collection, learning),
      fitStep(collection, learning),
    ),
    hasStopped(job)
      ? notice(
          "bad",
          html("b", `The ${job.kind} ${job.error ? "failed" : "was cancelled"}. `),
          job.error,
        )
      : !corrector && !isActive(job) && !due && notice("quiet", shortfall(collection, learning)),
  ];
}
