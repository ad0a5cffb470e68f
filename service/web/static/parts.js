// Pieces that several views show.

import { el } from "./dom.js";
import { go, hashWith } from "./state.js";

/** Opens the entity beside the view. */
export function entityLink(id, label, properties) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go({ entity: id });
  };
  return el("a", { href: hashWith({ entity: id }), onclick, ...properties }, label);
}

/** The text with each span wrapped by `wrap`. Spans count code points; one that overlaps an earlier one is skipped. */
export function marked(text, spans, wrap) {
  const [letters, pieces] = [[...text], []];
  let done = 0;
  for (const span of spans.toSorted((a, b) => a.start - b.start)) {
    if (span.start < done) continue;
    pieces.push(letters.slice(done, span.start).join(""), wrap(span, letters.slice(span.start, span.end).join("")));
    done = span.end;
  }
  return [pieces, letters.slice(done).join("")];
}

/** The text with its mentions of these entities marked, each a link. */
export function mentioned(text, entities) {
  const spans = entities.filter((entity) => entity.start !== null);
  return marked(text, spans, ({ id }, name) => el("mark", {}, entityLink(id, name)));
}

export function measures({ confidence, milliseconds }, word = "confidence") {
  const time = `${milliseconds.toFixed(milliseconds < 10 ? 1 : 0)} ms`;
  const sure = confidence !== undefined && [
    el("meter", { value: confidence, ariaHidden: "true" }),
    el("span", {}, `${Math.floor(100 * confidence)}% ${word}`),
  ];
  return el("p.measures", {}, sure, el("span.time", { title: "The server’s time for the whole request" }, time));
}

function evidenceStep(fact) {
  const value = fact.object_id ? entityLink(fact.object_id, fact.object ?? fact.object_id) : fact.object;
  const rest = fact.sentence
    ? el("q", {}, fact.sentence)
    : [el("span.relation", {}, fact.relation_label), el("span.node", {}, value)];
  const className = fact.hop > 1 ? "further" : "";
  return el("li", { className }, el("span.node", {}, entityLink(fact.subject_id, fact.subject)), rest);
}

export const section = (title, ...content) => el("div.part", {}, el("h2", {}, title), content);

export function evidence(facts, title = "Evidence") {
  if (!facts.length) return null;
  return section(title, el("ol.evidence", {}, shortened(facts, 6, evidenceStep, "li")));
}

/** The first items, and a button that brings the rest. */
export function shortened(items, most, show, tag = "div") {
  if (items.length <= most + 1) return items.map(show);
  const onclick = () => {
    const rest = shortened(items.slice(most), 200, show, tag).flat();
    more.replaceWith(...rest);
    rest[0].querySelector("a, button")?.focus();
  };
  const more = el(tag, {}, el("button.plain", { onclick }, `${items.length - most} more`));
  return [...items.slice(0, most).map(show), more];
}
