// Shows the view that the address names, and notices when the store changes elsewhere.

import { askForKey, get, hasKey } from "./api.js";
import { ask, offerQuestions } from "./ask.js";
import { byId, counted, keepingFocus } from "./dom.js";
import "./entities.js";
import "./entity.js";
import "./imports.js";
import "./map.js";
import { address, go, on, tell } from "./state.js";
import { offerTasks } from "./tasks.js";

const WATCH_MILLISECONDS = 5000;
const views = [...document.querySelectorAll(".view")];
let known = null; // the store as the page shows it
let suggested = [];

function showView() {
  const { view } = address();
  if (!views.some(({ id }) => id === view)) return go({ view: "ask" }, true);
  for (const section of views) section.hidden = section.id !== view;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
}

/** Resolves to whether the store has changed since the last call. */
async function count() {
  const { store } = await get("info");
  byId("counts").textContent = `${counted(store.entities, "entity", "entities")} · ${counted(store.facts, "fact")}`;
  if (store.pending_redrafts) byId("counts").append(" · KPs are being written");
  const isNews = known !== null && known.sequence !== store.sequence;
  if (isNews && (known.entities !== store.entities || !suggested.length)) suggest({ since: known.sequence });
  known = store;
  return isNews;
}

async function suggest(query) {
  const suggestions = await get("suggestions", query);
  keepingFocus(byId("question-examples"), () => offerQuestions(suggestions.questions, () => suggest({ since: 0 })));
  offerTasks(suggestions);
  suggested = suggestions.questions;
}

async function watch() {
  if (!document.hidden && (await count().catch(() => false))) tell("store", { elsewhere: true });
}

async function start() {
  tell("address", {});
  await count();
  await suggest();
  const [first] = suggested;
  const { view, q, entity } = address();
  // A newcomer sees an answer at once.
  if (first && view === "ask" && !q && !entity && !byId("question").value) ask(first, true);
}

on("address", showView);
on("store", () => count().catch(() => {})); // each view shows its own failures
for (const link of document.querySelectorAll("nav a")) {
  link.onclick = (event) => {
    event.preventDefault();
    const view = link.hash.slice(1);
    go({ view, ...(view === "import" && { entity: null }) });
  };
}
byId("change-key").hidden = !hasKey();
byId("change-key").onclick = async () => (await askForKey()) && location.reload();
document.addEventListener("visibilitychange", watch);
setInterval(watch, WATCH_MILLISECONDS);
start().catch((error) => (byId("counts").textContent = error.message));
