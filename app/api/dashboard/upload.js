// Takes a file, by drop or by choice, and imports it.

import { collectionApi } from "./api.js";
import { html, show } from "./dom.js";
import { clockOf, counted, duration, percent, seconds } from "./format.js";
import { linkTo } from "./links.js";
import { isSimulated, notice } from "./parts.js";
import { step } from "./progress.js";

// Each is a parameter of the upload: its label, and an example or the choices.
const OPTIONS = {
  series: ["Series id", "The file's name"],
  step: ["Step", "5m"],
  horizon: ["Horizon in steps", "Automatic"],
  timezone: ["Time zone", "UTC"],
  profile: ["Profile", { cgm: "Glucose", cloud: "Cloud", generic: "Generic" }],
  unit: ["Glucose unit", { "mg/dL": "mg/dL", "mmol/L": "mmol/L" }],
  day_first: ["Dates", { true: "Day first", false: "Month first" }],
  decimal: ["Decimal mark", { ".": "Point", ",": "Comma" }],
  time_column: ["Time column", ""],
  id_columns: ["Id column", ""],
  value_columns: ["Value column", ""],
  sheet: ["Sheet", ""],
  encoding: ["Encoding", "utf-8"],
  skip_bad_rows: ["Bad rows", { false: "Refuse the file", true: "Leave them out" }],
};

const HINTS = {
  0: " If it is, the file could not be read.",
  404: " Creating it takes an admin key.",
  413: " The command aftercast import sends a large file in parts.",
};

// Clarity and LibreView name a download after the patient, and a collection's name is in metrics.
const NAMED_AFTER_PATIENT = /clarity.export.|.glu[ck]ose.\d/i;

// By collection: what its last upload from this tab was read as.
const receipts = new Map();

function optionField([name, [label, hint]]) {
  const choices = () => Object.entries({ "": "Automatic", ...hint });
  const field =
    typeof hint === "string"
      ? html("input", { name, placeholder: hint })
      : html(
          "select",
          { name },
          choices().map(([value, text]) => html("option", { value }, text)),
        );
  return html("label", html("span", label, " ", html("code", name)), field);
}

/** A name that is free, so that a file never joins another's collection by chance. */
function nameFor(file, taken) {
  const stem = file.name
    .replace(/\..*/, "")
    .replace(/[^\w-]+/g, "-")
    .replace(/^[_-]+|-+$/g, "");
  const base = NAMED_AFTER_PATIENT.test(file.name) ? "glucose" : stem.slice(0, 56) || "readings";
  let name = base;
  for (let number = 2; taken.includes(name); number++) name = `${base}-${number}`;
  return name;
}

export function receiptOf(collection) {
  const upload = receipts.get(collection.name);
  if (!upload) return null;
  const { date } = clockOf(collection.timezone);
  const leftOut = Object.entries(upload.left_out).map(
    ([why, rows]) => `Left out ${counted(rows, "row")}: ${why}.`,
  );
  const sentences = [
    `${counted(upload.series, "series", "series")} from ${date(seconds(upload.first))} to`,
    `${date(seconds(upload.last))}, every ${duration(upload.step)}. Format: ${upload.format}.`,
    upload.file_unit &&
      upload.unit &&
      upload.file_unit !== upload.unit &&
      `Converted from ${upload.file_unit}.`,
    upload.blocked && `Passed over ${counted(upload.blocked, "blocked id")}.`,
    ...leftOut,
    ...upload.notes,
  ];
  const title = `Imported ${counted(upload.accepted, "reading")}. `;
  return notice("good", html("b", title), sentences.filter(Boolean).join(" "));
}

/** Into `collection`, or else into a new one, whose name is not among `takenNames()`. */
export function uploadForm(visit, { collection, takenNames }) {
  let file;
  const status = html("div", { role: "status" });
  const name = html("input", {
    placeholder: "The file's name",
    pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}",
    title: "Up to 64 letters, digits, _, . and -",
  });
  const picker = html("input.spoken", { type: "file", onchange: () => take(picker.files) });
  const options = html(
    "details",
    html("summary", "Options"),
    html(
      "div.fields",
      !collection && html("label", "Collection", name),
      Object.entries(OPTIONS).map(optionField),
    ),
  );
  const zone = html(
    "label.drop",
    {
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop(event) {
        zone.classList.remove("over");
        take(event.dataTransfer.files);
      },
    },
    picker,
    html("b", "Drop a file here, or choose one"),
    html(
      "span.muted",
      "CSV, Excel, Parquet, Dexcom, LibreView, Nightscout, Prometheus or CloudWatch",
    ),
  );
  const retry = html("button", { hidden: true }, "Try again");
  const onsubmit = (event) => {
    event.preventDefault();
    if (file && !picker.disabled) send();
  };
  const form = html("form.stack", { onsubmit }, zone, status, options, retry);
  const refuse = (...why) => show(status, notice("bad", why));

  function take(files) {
    if (picker.disabled || !files.length) return;
    if (files.length > 1) return refuse("Drop one file at a time.");
    [file] = files;
    picker.value = "";
    options.open ||= !name.validity.valid;
    form.requestSubmit();
  }

  async function send() {
    const target = collection ?? (name.value || nameFor(file, takenNames()));
    if (isSimulated(target))
      return refuse(`${target} is a name for simulated data. Give another under Options.`);
    const report = (share) => {
      const text = share < 1 ? `Sending ${file.name}: ${percent(share)}` : `Reading ${file.name}`;
      const later = ["Backfill", "Fit"].map((each) => step(each, "waiting", "Next"));
      show(
        status,
        html("ol.steps", step("Import", "running", text, share < 1 ? share : null), later),
      );
    };
    picker.disabled = retry.hidden = true;
    report(0);
    try {
      const stated = Object.fromEntries(new FormData(form));
      receipts.set(target, await collectionApi(target).upload(file, stated, report));
      if (visit.signal.aborted) return;
      if (collection) dispatchEvent(new Event("hashchange"));
      else location.hash = linkTo(target);
    } catch (error) {
      refuse(html("b", `${file.name} was not imported. `), error.message, HINTS[error.status]);
      options.open ||= !(error.status in HINTS);
      picker.disabled = retry.hidden = false;
    }
  }
  return form;
}
