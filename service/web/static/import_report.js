// Shows an import job: how its columns were understood, what it changes, and what went wrong.

import { counted, el, errorNote } from "./dom.js";
import { section, shortened } from "./parts.js";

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
const ACTIONS = { add: "Add", replace: "Replace", remove: "Remove", delete: "Delete" };

export function choice(name, options, chosen, choose) {
  const items = Object.entries(options).map(([value, text]) =>
    el("option", { value, selected: value === chosen }, text),
  );
  return el("select", { name, ariaLabel: name, onchange: (event) => choose(event.target.value) }, items);
}

function understood({ file, columns }, correct) {
  const row = (tag, cells) => el("tr", {}, ...cells.map((cell) => el(tag, {}, cell)));
  const rows = columns.map(({ name, role, relation, example }) =>
    row("td", [
      [el("strong", {}, name), relation && relation !== name && el("span.quiet", {}, ` as “${relation}”`)],
      el("span.quiet", {}, example?.slice(0, 80)),
      choice(`Role of ${name}`, ROLES, role, (chosen) => correct(name, chosen)),
    ]),
  );
  const table = el("table", {}, row("th", ["Column", "Example", "Read as"]), rows);
  return section(`Columns of ${file}`, el("div.scrolls", {}, table));
}

function exampleLine({ action, id, relation, before, after }) {
  const values = [el("s", {}, before.join(", ")), ` ${after.join(", ")}`];
  return el("li", {}, `${ACTIONS[action]} `, el("code", {}, id), relation && ` ${relation}: `, values);
}

function changes({ changed, examples, dry_run }) {
  const names = {
    created: "new entities",
    updated: "changed entities",
    added: "facts added",
    replaced: "replaced",
    removed: "removed",
  };
  const figure = ([field, name]) => el("li", {}, el("strong", {}, changed[field].toLocaleString("en")), name);
  const lines = [el("summary", {}, "Some of the changes"), el("ul.lines", {}, examples.map(exampleLine))];
  const figures = el("ul.figures", {}, Object.entries(names).map(figure));
  return section(dry_run ? "What would change" : "What changed", figures, examples.length && el("details", {}, lines));
}

function trouble({ notices, bad_rows, bad_row_count }) {
  const notice = (text) => el("li", {}, text);
  const badRow = ({ file, line, message }) => el("li", {}, el("code", {}, `${file}:${line}`), ` ${message}`);
  const badRows = el("ul.lines.bad", {}, shortened(bad_rows, 5, badRow, "li"));
  return [
    notices.length && section("Notices", el("ul.lines", {}, notices.map(notice))),
    bad_row_count && section(`${counted(bad_row_count, "bad row")}, left out`, badRows),
  ];
}

function heading({ files, tables, error, dry_run, entities, facts }) {
  const title = (start) => el("h2.name", {}, `${start} ${files.join(", ")}`);
  if (dry_run && tables.some(({ kind }) => kind === "unknown")) {
    return [title("Preview of"), el("p", {}, "Which column names the entities? Set it to “the name”.")];
  }
  if (error) return [title("Cannot import"), errorNote({ message: error })];
  return [
    title(dry_run ? "Preview of" : "Imported"),
    el("p.quiet", {}, `${counted(entities, "entity", "entities")} and ${counted(facts, "fact")} read`),
  ];
}

/** `correct(column, role)` is told when the user changes a role. */
export function report(job, correct, controls) {
  return el(
    "div.card",
    {},
    el("header", {}, heading(job)),
    job.dry_run && job.tables.map((table) => understood(table, correct)),
    job.status === "done" && changes(job),
    trouble(job),
    el("footer.part", {}, controls),
  );
}
