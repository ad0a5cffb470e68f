// Verifies a claim, and completes a text.

import { post } from "./api.js";
import { byId, chip, el, fill, latestInto } from "./dom.js";
import { entityLink, evidence, marked, measures, mentioned } from "./parts.js";
import { on, tell } from "./state.js";

const EXPLANATIONS = {
  supported: "A stored fact says so.",
  refuted: "A stored fact says otherwise.",
  unknown: "The store does not settle it.",
  no_entity: "It names no entity of the store.",
  no_fact: "The store has no fact about that.",
  ambiguous: "Several entities have that name.",
  many_values: "The store has other values, but this relation can have several.",
  not_comparable: "The stored value cannot be compared with it.",
  says_more: "It says more than the stored fact does.",
};

async function verdict(claim) {
  const reply = await post("verify", { claim });
  tell("evidence", reply.evidence);
  const word = el("p.answer.verdict", { className: reply.verdict }, reply.verdict);
  const outcome = el(
    "div.part",
    {},
    word,
    el("p", {}, EXPLANATIONS[reply.reason] ?? EXPLANATIONS[reply.verdict]),
    measures(reply),
  );
  return el("div.card", {}, el("p.question", {}, mentioned(claim, reply.entities)), outcome, evidence(reply.evidence));
}

async function completion(text, start) {
  const reply = await post("complete", { text });
  const facts = reply.spans.map((span) => span.evidence).filter(Boolean);
  tell("evidence", facts);
  const written = marked(reply.text, reply.spans, ({ entity_id: id }, words) =>
    el("mark", {}, id ? entityLink(id, words) : words),
  );
  const more = facts.length && el("button.plain", { name: "more", onclick: () => start(reply.text) }, "Go on");
  const none = !facts.length && el("p.quiet", {}, "No stored fact continues this text.");
  const outcome = el(
    "div.part",
    {},
    el("p.prose", {}, written, " ", more),
    none,
    measures({ milliseconds: reply.milliseconds }),
  );
  return el("div.card", {}, outcome, evidence(facts, "Sources"));
}

/** Joins a field to its result, which follows the store. Returns the function that offers examples. */
function task(name, result, show) {
  const [input, run] = [byId(name), latestInto(byId(result), (_, text) => show(text, start))];
  let last = null;
  const start = (text) => run((last = input.value = text));
  input.form.onsubmit = (event) => (event.preventDefault(), start(input.value));
  on("store", () => (last && !byId("tasks").hidden ? run(last) : ((last = null), fill(byId(result)))));
  return (examples) =>
    fill(
      byId(`${name}-examples`),
      examples.map((text) => chip(text, () => start(text))),
    );
}

const [offerClaims, offerBeginnings] = [task("claim", "verdict", verdict), task("beginning", "completion", completion)];

export function offerTasks({ claims, beginnings }) {
  offerClaims(claims);
  offerBeginnings(beginnings);
}
