// Previews files, lets the user correct how their columns were understood, and follows the import.

import { get, post } from "./api.js";
import { byId, counted, el, errorNote, fill, latestInto, pause } from "./dom.js";
import { shortened } from "./parts.js";
import { go, tell } from "./state.js";

const ROLES = {
  id: "the id",
  label: "the name",
  aliases: "other names",
  description: "the description",
  text: "a fact",
  list: "a list of facts",
  link: "a link to an entity",
  links: "a list of links",
  object_id: "the value’s id",
  link_label: "a link’s name",
  subject: "a triple’s subject",
  relation: "a triple’s relation",
  object: "a triple’s value",
  ignore: "left out",
};
const DATES = {
  "": "work it out",
  "day-first": "day first",
  "month-first": "month first",
  "as-typed": "keep as typed",
};
const STAGES = { queued: "Waiting for another import", reading: "Reading", writing: "Writing KPs" };
const EXAMPLE_ACTIONS = { add: "Add", replace: "Replace", remove: "Remove", delete: "Delete" };
let [files, columns, dates] = [[], new Map(), ""];

const isOver = (job) => job.status === "done" || job.status === "failed";
const names = () => files.map((file) => file.name).join(", ");
const table = (headings, rows) =>
  el(
    "div.scrolls",
    {},
    el(
      "table",
      {},
      el(
        "tr",
        {},
        headings.map((text) => el("th", {}, text)),
      ),
      rows,
    ),
  );
const row = (...cells) =>
  el(
    "tr",
    {},
    cells.map((cell) => el("td", {}, cell)),
  );

function choice(name, options, chosen, choose) {
  const items = Object.entries(options).map(([value, text]) =>
    el("option", { value, selected: value === chosen }, text),
  );
  const onchange = (event) => (choose(event.target.value), run(true));
  return el("select", { name, ariaLabel: name, onchange }, items);
}

function understood({ file, columns: found }) {
  const rows = found.map(({ name, role, relation, example }) =>
    row(
      [el("strong", {}, name), relation && relation !== name && el("span.quiet", {}, ` as “${relation}”`)],
      el("span.quiet", {}, example),
      choice(`Role of ${name}`, ROLES, role, (chosen) => columns.set(name, chosen)),
    ),
  );
  return el("div.part", {}, el("h2", {}, `Columns of ${file}`), table(["Column", "Example", "Read as"], rows));
}

function changes({ changed, dry_run }) {
  const { created, updated, added, replaced, removed } = changed;
  const figures = [
    [created, "new entities"],
    [updated, "changed entities"],
    [added, "facts added"],
    [replaced, "replaced"],
    [removed, "removed"],
  ];
  const items = figures.map(([count, what]) => el("li", {}, el("strong", {}, count.toLocaleString("en")), what));
  return el("div.part", {}, el("h2", {}, dry_run ? "What would change" : "What changed"), el("ul.figures", {}, items));
}

function examples(job) {
  const show = ({ action, id, relation, before, after }) =>
    el(
      "li",
      {},
      `${EXAMPLE_ACTIONS[action]} `,
      el("code", {}, id),
      relation && ` ${relation}: `,
      el("s", {}, before.join(", ")),
      ` ${after.join(", ")}`,
    );
  return (
    job.examples.length &&
    el("details.part", {}, el("summary", {}, "Some of the changes"), el("ul.lines", {}, job.examples.map(show)))
  );
}

function trouble({ notices, bad_rows, bad_row_count }) {
  const show = ({ file, line, message }) => el("li", {}, el("code", {}, `${file}:${line}`), ` ${message}`);
  const bad = [
    el("h2", {}, `${counted(bad_row_count, "bad row")}, left out`),
    el("ul.lines.bad", {}, shortened(bad_rows, 5, show, "li")),
  ];
  return [
    notices.length &&
      el(
        "div.part",
        {},
        el("h2", {}, "Notices"),
        el(
          "ul.lines",
          {},
          notices.map((text) => el("li", {}, text)),
        ),
      ),
    bad_row_count && el("div.part", {}, bad),
  ];
}

function report(job) {
  const isDone = job.status === "done";
  const title = !isDone ? `Cannot import ${names()}` : job.dry_run ? `Preview of ${names()}` : `Imported ${names()}`;
  const start = isDone && el("button.primary", { id: "start-import", onclick: () => run(false) }, "Import");
  const dateOrder = el(
    "label.quiet",
    {},
    "Dates like 3/4/2020: ",
    choice("Order of dates", DATES, dates, (chosen) => (dates = chosen)),
  );
  const next = el(
    "button.primary",
    { onclick: () => go({ view: "ask", q: null, about: null, entity: null }) },
    "Ask about it",
  );
  return el(
    "div.card",
    {},
    el(
      "header",
      {},
      el("h2.name", {}, title),
      job.error ? errorNote(new Error(job.error)) : el("p.quiet", {}, counted(job.rows, "row")),
    ),
    job.dry_run && job.tables.map(understood),
    isDone && changes(job),
    examples(job),
    trouble(job),
    el("footer.part", {}, job.dry_run ? [job.tables.length && dateOrder, start] : isDone && next),
  );
}

const run = latestInto(byId("job"), async (isLatest, dry_run) => {
  const form = new FormData();
  for (const file of files) form.append("files", file);
  if (columns.size) form.append("mapping", JSON.stringify({ columns: Object.fromEntries(columns) }));
  const [bar, stage] = [el("progress", { ariaLabel: "Progress" }), el("span", {}, "Sending")];
  const progress = el("div.card.progress", { ariaLive: "off" }, el("p", {}, stage, ` ${names()}`), bar);
  // A corrected preview stays in place, so that its controls keep the focus.
  if (dry_run && byId("job").querySelector("select")) byId("start-import")?.setAttribute("disabled", "");
  else fill(byId("job"), progress);
  let job = await post(`imports?${new URLSearchParams({ dry_run, ...(dates && { dates }) })}`, form);
  for (let wait = 50; !isOver(job) && (isLatest() || !dry_run); wait = Math.min(2 * wait, 500)) {
    stage.textContent = dry_run ? STAGES.reading : STAGES[job.status];
    bar.value = job.progress;
    await pause(wait);
    job = await get(`imports/${job.id}`);
  }
  if (!dry_run) tell("store");
  return isOver(job) && report(job);
});

function preview(chosen) {
  if (!chosen.length) return;
  [files, columns, dates] = [[...chosen], new Map(), ""];
  byId("files").value = ""; // so that the same file can be chosen again
  go({ view: "import", entity: null });
  fill(byId("job"));
  run(true);
}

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
