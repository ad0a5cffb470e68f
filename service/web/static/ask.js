// Asks a question, and shows how it was answered beside the answer with no KP.

import { entityPath, get, post } from "./api.js";
import { byId, chip, el, errorNote, fill, latestInto, pause } from "./dom.js";
import { evidence, measures, mentioned } from "./parts.js";
import { address, go, on, tell } from "./state.js";

const VALUES_SHOWN = 12;
const REASONS = {
  no_entity: () => "No entity in the store fits the question.",
  no_fact: (used) => `The KP${used ? ` of ${used.label}` : ""} holds no fact that clearly answers it.`,
  ambiguous: () => "Several entities fit. Pick one below.",
  unsupported: () => "It can look facts up and follow them, but not count, rank, compare, or say yes or no.",
};
let shown = null; // what the result is for, so that opening an entity does not ask again
let before = null; // the last answer, to show what an edit did
let bare = null;
let isFresh = false; // the user has just asked, so the question's entity opens

const bigText = (text, id) => el("p.answer", { id, className: text?.length > 40 ? "long" : "" }, text);

function valuesOf({ answers, next_offset, partial }) {
  const more = answers.length > VALUES_SHOWN || next_offset || partial;
  return answers.slice(0, VALUES_SHOWN).join(" · ") + (more ? " · …" : "");
}

function answerCard(reply, was) {
  const answer = reply.answer
    ? bigText(valuesOf(reply), "answer")
    : [el("p.answer.absent", { id: "answer" }, "No answer"), el("p", {}, REASONS[reply.reason]?.(reply.entities[0]))];
  const change = was && el("p.was", {}, "Before the change: ", el("s", {}, was));
  const figures = measures(reply.answer ? reply : { milliseconds: reply.milliseconds });
  return el("div.with", { className: was ? "changed" : "" }, el("h2", {}, "With KPs"), answer, change, figures);
}

/** Fills itself in, as the stock model is slower. An edit cannot change it. */
function bareCard(question) {
  if (bare?.question === question) return bare.card;
  const card = el("div.without", {}, el("h2", {}, "Same model, no KP"));
  const show = (reply) => [bigText(reply.answer, "bare-answer"), measures(reply, "probability")];
  post("answer", { question, knowledge: "none" })
    .then(show, (error) => ((bare = null), [errorNote(error)]))
    .then((content) => card.append(...content));
  bare = { question, card };
  return card;
}

async function namesakes(reply, mentions, picked) {
  const [used] = reply.entities;
  if (!used) return null;
  const bearers = mentions.map((mention) => [mention, ...mention.alternatives]);
  const linked = bearers.find((rivals) => rivals.some(({ id }) => id === used.id)) ?? [];
  const rivals = new Map([...linked, used, ...used.alternatives].map((rival) => [rival.id, rival]));
  if (rivals.size < 2) return null;
  const chips = [...rivals.values()].map(async ({ id, label }) => {
    const { description } = await get(entityPath(id)).catch(() => ({}));
    const isUsed = id === used.id && (picked || reply.reason !== "ambiguous");
    const text = [label, el("span.quiet", {}, description ?? id)];
    return chip(text, () => go({ about: id, entity: id }, true), { name: id, ariaPressed: String(Boolean(isUsed)) });
  });
  return el("div.part", { id: "namesakes" }, el("h2", {}, "Namesakes"), el("div.chips", {}, await Promise.all(chips)));
}

function linkedQuestion(question, reply, mentions) {
  const [used] = reply.entities;
  const sure = mentions.filter(
    (mention) => mention.alternatives.reduce((sum, { score }) => sum + score, mention.score) > 0.5,
  );
  const spans = sure.map((mention) =>
    mention.alternatives.some(({ id }) => id === used?.id) ? { ...mention, id: used.id } : mention,
  );
  return el("p.question", {}, mentioned(question, [...reply.entities, ...spans]));
}

const answer = latestInto(byId("result"), async (isLatest, request, afterEdit) => {
  const { question, entities } = request;
  // One request after another, so that no time includes another's work.
  if (afterEdit) await pause(100); // the other views are reloading
  const reply = await post("answer", request);
  const mentions = (await post("link", { text: question })).entities;
  const choices = await namesakes(reply, mentions, entities);
  if (!isLatest()) return null;
  const now = valuesOf(reply) || "no answer";
  const was = afterEdit && before !== now && before;
  before = now;
  tell("evidence", reply.evidence);
  if (isFresh || !(afterEdit || address().entity)) {
    isFresh = false;
    go(
      { entity: reply.reason === "ambiguous" ? null : (reply.evidence[0]?.subject_id ?? reply.entities[0]?.id) },
      true,
    );
  }
  if (was) tell("answer", now);
  const pair = el("div.pair", {}, answerCard(reply, was), bareCard(question));
  return el("div.card", {}, linkedQuestion(question, reply, mentions), pair, evidence(reply.evidence), choices);
});

function follow(afterEdit = false) {
  const { view, q, about } = address();
  if (view !== "ask") return;
  const knowledge = byId("knowledge").querySelector(":checked").value;
  const request = { question: q, knowledge, entities: about ? [about] : undefined };
  if (shown === JSON.stringify(request) && !afterEdit) return;
  shown = JSON.stringify(request);
  if (!afterEdit) byId("question").value = q ?? "";
  byId("knowledge").hidden = !q;
  if (q) answer(request, afterEdit);
  else fill(byId("result"));
}

export function ask(question, byItself) {
  [shown, isFresh] = [null, true];
  go({ view: "ask", q: question, about: null }, byItself);
}

export function offerQuestions(questions, others) {
  const examples = questions.map((question) => chip(question, () => ask(question)));
  const more = el("button.plain", { name: "others", onclick: others }, "Others");
  const none = el(
    "p.quiet",
    {},
    "There is nothing to suggest yet. ",
    el("a", { href: "#import" }, "Import a file"),
    ", or ",
    el("a", { href: "#entities" }, "add an entity"),
    ".",
  );
  fill(byId("question-examples"), questions.length ? [examples, more] : none);
}

byId("ask-form").onsubmit = (event) => {
  event.preventDefault();
  if (byId("question").value.trim()) ask(byId("question").value);
};
byId("knowledge").onchange = () => follow();
on("address", () => follow());
on("store", () => (address().view === "ask" ? follow(true) : (shown = null)));
