// The open entity: its names, facts and neighbours, all edited in place.

import { call, entityPath, get } from "./api.js";
import { askWith, byId, chip, counted, el, errorNote, latestInto, toast } from "./dom.js";
import { editable, savingForm } from "./editing.js";
import { entityLink, section, shortened } from "./parts.js";
import { withPicker } from "./picker.js";
import { address, go, on, tell } from "./state.js";

const panel = byId("entity");
let openId = null;
let cited = [];
let saved = ""; // the last toast, to which the new answer is added

/** Every write names the version that is shown, so that nobody's change is overwritten unseen. */
async function change(entity, edit, undo) {
  const written = await call("PATCH", entityPath(entity.id), edit, { "If-Match": `"${entity.version}"` }).catch(
    (error) => {
      if (error.status !== 412) throw error;
      toast("Not saved: the entity was changed elsewhere. This is how it is now.");
    },
  );
  if (written) {
    const run = () => change(written, undo).catch((error) => toast(error.message));
    saved = [`Saved, and its KP rewritten, in ${Math.round(written.milliseconds)} ms.`, undo && { name: "Undo", run }];
    toast(...saved);
  }
  tell("store");
}

const valueOf = (text, linked) => (linked ? { object_id: linked.id } : { object: text });
const pattern = ({ relation, object, object_id }) => (object_id ? { relation, object_id } : { relation, object });

/** Either fact may be absent. */
function replaceFact(entity, old, fresh) {
  const isNew = fresh && !entity.facts.some((fact) => JSON.stringify(pattern(fact)) === JSON.stringify(pattern(fresh)));
  const edit = { remove: old ? [pattern(old)] : [], add: fresh ? [fresh] : [] };
  return change(entity, edit, { remove: isNew ? [pattern(fresh)] : [], add: old ? [old] : [] });
}

const labelOf = (entity, id) => (Object.hasOwn(entity.labels, id) ? entity.labels[id] : null);
const relationName = (entity, relation) => labelOf(entity, relation) ?? relation;

function valueRow(entity, fact, at) {
  const { relation, object_id } = fact;
  const what = relationName(entity, relation);
  const linked = object_id && labelOf(entity, object_id);
  const text = linked || (fact.object ?? object_id);
  const save = (typed, picked) =>
    replaceFact(entity, fact, typed || picked ? { relation, ...valueOf(typed, picked) } : null);
  const remove = () => save("").catch((error) => toast(error.message));
  return el(
    "div.value",
    {},
    editable({ name: `${relation} ${at}`, text, what, save, links: true }),
    linked && entityLink(object_id, "→", { className: "icon", ariaLabel: `Open ${text}`, title: `Open ${text}` }),
    el("button.icon.remove", { ariaLabel: `Remove ${what}: ${text}`, title: "Remove", onclick: remove }, "×"),
  );
}

function relationRow(entity, [relation, facts], questions) {
  const name = relationName(entity, relation);
  const question = Object.hasOwn(questions, relation) && questions[relation];
  const onclick = () => (go({ view: "ask", q: question, about: entity.id }), scrollTo(0, 0));
  const term = question
    ? el("button.asks", { name: `ask ${relation}`, title: `Ask: ${question}`, onclick }, name)
    : name;
  const values = shortened(facts, 4, (fact) => valueRow(entity, fact, facts.indexOf(fact)));
  return el("div.fact", { relation }, el("dt", {}, term), el("dd", {}, values));
}

function newFactForm(entity) {
  const field = (name, label) =>
    el("input", { name, ariaLabel: `New fact’s ${label}`, placeholder: label, required: true });
  const [relation, value] = [field("new relation", "relation"), field("new value", "value")];
  const form = savingForm("form.new-fact", async (picked) => {
    // The user sees a relation's label, and the store may know it by its id.
    const known = entity.facts.find((fact) => labelOf(entity, fact.relation) === relation.value.trim());
    if (!form.reportValidity()) return;
    relation.focus();
    await replaceFact(entity, null, { relation: known?.relation ?? relation.value, ...valueOf(value.value, picked) });
  });
  form.append(relation, withPicker(value, form.save, { heading: "Or link to an entity" }), el("button", {}, "Add"));
  return form;
}

function field(entity, name, what, properties) {
  const [old, isList] = [entity[name] ?? "", Array.isArray(entity[name])];
  const save = (text) => change(entity, { [name]: isList ? text.split("\n") : text }, { [name]: old });
  const text = isList ? old.join("\n") : old;
  return editable({
    name,
    what,
    text,
    save,
    shown: text || `Add ${what}`,
    ...(isList && { lines: true }),
    ...properties,
  });
}

async function remove(entity) {
  byId("delete-title").textContent = `Delete ${entity.label}?`;
  const send = () => call("DELETE", entityPath(entity.id), undefined, { "If-Match": `"${entity.version}"` });
  if (!(await askWith(byId("delete-dialog"), send))) return;
  saved = [`Deleted ${entity.label}.`];
  toast(...saved);
  go({ entity: null, about: null }, true);
  tell("store");
}

async function refresh(entity) {
  toast("Fetching it from Wikidata…");
  await call("POST", `${entityPath(entity.id)}/refresh`).then(
    () => (toast(...(saved = ["Refreshed from Wikidata."])), tell("store")),
    (error) => toast(error.message),
  );
}

const closeButton = () => el("button.icon.close", { ariaLabel: "Close", onclick: () => go({ entity: null }) }, "×");

function details(entity, neighbours, questions) {
  const { kp } = entity;
  const relations = [...Map.groupBy(entity.facts, (fact) => fact.relation)];
  relations.sort(([a], [b]) => relationName(entity, a).localeCompare(relationName(entity, b)));
  const size = `${kp.uploaded ? "uploaded" : kp.kind} KP: ${counted(kp.slots, "slot")}, ${counted(kp.bytes, "byte")}`;
  const near = neighbours.map(({ id, label, score }) =>
    chip([label, el("span.quiet", {}, score.toFixed(2))], () => go({ entity: id })),
  );
  const aliases = entity.aliases.length && { shown: `Also: ${entity.aliases.join(" · ")}` };
  return [
    el("header", {}, el("h2.name", {}, field(entity, "label", "the name")), closeButton()),
    el(
      "div.about",
      {},
      el("div", {}, field(entity, "description", "a description")),
      el(
        "div.quiet",
        {},
        field(entity, "aliases", "other names, one on each line", aliases || { shown: "Add other names" }),
      ),
    ),
    section(
      ["Facts", el("span", {}, "Press a value to edit it, or a relation to ask")],
      el(
        "dl",
        {},
        shortened(relations, 200, (group) => relationRow(entity, group, questions)),
      ),
      newFactForm(entity),
    ),
    entity.sentences.length && section("Sentences", field(entity, "sentences", "sentences")),
    near.length && el("div.part", { id: "neighbours" }, el("h2", {}, "Nearest in KP space"), el("div.chips", {}, near)),
    el(
      "footer.part",
      {},
      el("span.quiet", {}, el("code", {}, entity.id), ` · ${size}`),
      /^Q[1-9]\d*$/.test(entity.id) && el("button.plain", { onclick: () => refresh(entity) }, "Refresh from Wikidata"),
      el("button.plain.danger", { onclick: () => remove(entity) }, "Delete"),
    ),
  ];
}

const load = latestInto(panel, async (_, id) => {
  const path = entityPath(id);
  try {
    const [entity, near, asked] = await Promise.all([
      get(path),
      get(`${path}/neighbors`, { k: 6 }),
      get(`${path}/questions`),
    ]);
    return details(entity, near.entities, asked.questions);
  } catch (error) {
    return el("header", {}, errorNote(error), closeButton());
  }
});

function markCited() {
  for (const row of panel.querySelectorAll(".fact")) {
    row.classList.toggle(
      "cited",
      cited.some((fact) => fact.subject_id === openId && fact.relation === row.relation),
    );
  }
  // Only the panel scrolls, so that the answer stays where it is.
  const top = panel.querySelector(".cited")?.offsetTop;
  const isOutOfSight = top < panel.scrollTop || top > panel.scrollTop + panel.clientHeight - 80;
  if (isOutOfSight && !panel.contains(document.activeElement)) panel.scrollTop = top - panel.clientHeight / 3;
}

async function show(opened) {
  if (openId) await load(openId);
  panel.hidden = !openId;
  markCited();
  if (opened) panel.focus();
}

on("address", ({ opened }) => {
  const id = address().entity ?? null;
  if (id === openId && !opened) return;
  openId = id;
  panel.scrollTop = 0;
  show(opened);
});
on("store", (news) => {
  const isTyping = panel.querySelector(".editor, input:not(:placeholder-shown)");
  if (!(news?.elsewhere && isTyping)) show();
});
on("evidence", (facts) => ((cited = facts), markCited()));
// On a phone the answer is out of sight of the facts.
on("answer", (now) => saved && byId("toast").firstChild && toast(`${saved[0]} The answer is now: ${now}`, saved[1]));
