// Takes files, previews them with the user's corrections, and follows the import.

import { get, post } from "./api.js";
import { byId, el, fill, latestInto, pause } from "./dom.js";
import { choice, report } from "./import_report.js";
import { address, go, on, tell } from "./state.js";

const SMALL_BYTES = 5e6; // such a preview runs at once, even while an import does
const DATES = { "": "work it out", "day-first": "day first", "month-first": "month first", "as-typed": "as typed" };
const ENCODINGS = { "": "UTF-8", cp1252: "Windows Western", cp1250: "Windows Central", "utf-16": "UTF-16" };
const STAGES = { queued: "Waiting to import", reading: "Reading", writing: "Writing the KPs of" };
let [files, columns, options] = [[], new Map(), new Map()];
let hasLooked = false; // for an import that was running before the page opened

const isOver = (job) => job.status === "done" || job.status === "failed";

function option(name, label, values) {
  const choose = (value) => (value ? options.set(name, value) : options.delete(name), start(true));
  return el("label.quiet", {}, `${label} `, choice(label, values, options.get(name) ?? "", choose));
}

function controls({ status, dry_run, tables }) {
  const primary = (text, onclick) => status === "done" && el("button.primary", { id: "go-on", onclick }, text);
  if (!dry_run) return primary("Ask about it", () => go({ view: "ask", q: null, about: null, entity: null }));
  const reading = [tables.length && option("dates", "Dates", DATES), option("encoding", "Encoding", ENCODINGS)];
  return [reading, primary("Import", () => start(false))];
}

function showProgress(stage, names, value) {
  const bar = el("progress", { ariaLabel: "Progress", ...(value && { value }) });
  fill(byId("job"), el("div.card.progress", { ariaLive: "off" }, el("p", {}, `${stage} ${names.join(", ")}`), bar));
}

const follow = latestInto(byId("job"), async (isLatest, started) => {
  let job = await started;
  while (!isOver(job) && isLatest()) {
    showProgress(job.dry_run ? STAGES.reading : STAGES[job.status], job.files, job.progress);
    await pause(300);
    job = await get(`imports/${job.id}`);
  }
  if (!job.dry_run) tell("store");
  return isOver(job) && report(job, (name, role) => (columns.set(name, role), start(true)), controls(job));
});

function start(dry_run) {
  const form = new FormData();
  for (const file of files) form.append("files", file);
  if (columns.size) form.append("mapping", JSON.stringify({ columns: Object.fromEntries(columns) }));
  const wait = dry_run && files.reduce((sum, file) => sum + file.size, 0) < SMALL_BYTES;
  // A corrected preview stays in place, so that its controls keep the focus.
  if (wait && byId("job").querySelector("select")) byId("go-on")?.setAttribute("disabled", "");
  else
    showProgress(
      "Sending",
      files.map((file) => file.name),
    );
  follow(post(`imports?${new URLSearchParams({ dry_run, wait, ...Object.fromEntries(options) })}`, form));
}

function preview(chosen) {
  if (!chosen.length) return;
  [files, columns, options] = [[...chosen], new Map(), new Map()];
  byId("files").value = ""; // so that the same file can be chosen again
  go({ view: "import", entity: null });
  fill(byId("job"));
  start(true);
}

on("address", async () => {
  if (address().view !== "import" || hasLooked) return;
  hasLooked = true;
  const job = await get("imports/latest").catch(() => null);
  if (job && !isOver(job) && !job.dry_run && !files.length) follow(job);
});
byId("files").onchange = (event) => preview(event.target.files);
// The whole page takes a drop, or the browser would leave it to show the file.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    byId("drop").classList.toggle("over", type === "dragover");
    if (type === "drop") preview(event.dataTransfer.files);
  });
}
