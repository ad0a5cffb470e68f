// What the views share: the address, which names the view, the question and the open entity; and news of changes.

const news = new EventTarget();

/** "address": it has changed. "store": the store has. "evidence": an answer has cited these facts. */
export const on = (topic, listener) => news.addEventListener(topic, (event) => listener(event.detail));
export const tell = (topic, detail) => news.dispatchEvent(new CustomEvent(topic, { detail }));

/** "#ask?q=Who&entity=Q1" -> {view: "ask", q: "Who", entity: "Q1"} */
export function address() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return { ...Object.fromEntries(new URLSearchParams(query)), view: view || "ask" };
}

export function hashWith(changes) {
  const { view, ...rest } = { ...address(), ...changes };
  const query = new URLSearchParams(Object.entries(rest).filter(([, value]) => value));
  return query.size ? `#${view}?${query}` : `#${view}`;
}

/** `byItself` marks a step that the user did not take, which gets no history and moves no focus. */
export function go(changes, byItself = false) {
  const hash = hashWith(changes);
  if (hash !== location.hash) history[byItself ? "replaceState" : "pushState"](null, "", hash);
  tell("address", { opened: !byItself && Boolean(changes.entity) });
}

window.addEventListener("popstate", () => tell("address", {}));
