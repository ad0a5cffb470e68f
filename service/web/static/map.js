// The map of KP space: its points, legend and search.

import { get } from "./api.js";
import { byId, chip, counted, el, fill, keepingFocus, pause, toast } from "./dom.js";
import { withPicker } from "./picker.js";
import { Plot } from "./plot.js";
import { address, go, on } from "./state.js";

const TYPE_COLOURS = 9;
let map = { ids: [], labels: [], x: [], y: [], type: [], types: [] };
let isStale = true;
let loads = 0;
let restUntil = 0; // while others keep writing, a large map is fetched less often

function colours() {
  const style = getComputedStyle(byId("plot"));
  const [other, ink, paper] = ["--other", "--ink", "--card"].map((name) => style.getPropertyValue(name));
  const types = Array.from({ length: TYPE_COLOURS }, (_, at) => style.getPropertyValue(`--type-${at}`));
  return { types, other, ink, paper };
}

export const plot = new Plot(byId("plot"), colours, (at) => go({ entity: map.ids[at] }));

function select() {
  plot.selected = map.ids.indexOf(address().entity);
  plot.redraw();
}

function showLegend() {
  const counts = new Map();
  for (const type of map.type) counts.set(type, (counts.get(type) ?? 0) + 1);
  const entries = [...map.types.entries(), [-1, "other or none"]].filter(
    ([type]) => counts.has(type) && map.types.length,
  );
  const chips = entries.map(([type, name]) => {
    const swatch = el("span.swatch");
    swatch.style.background = type < 0 ? "var(--other)" : `var(--type-${type})`;
    const toggle = () => {
      plot.onlyType = plot.onlyType === type ? null : type;
      plot.redraw();
      showLegend();
    };
    const text = [swatch, name, el("span.quiet", {}, counts.get(type).toLocaleString("en"))];
    return chip(text, toggle, { name: `type ${type}`, ariaPressed: String(plot.onlyType === type) });
  });
  const none = map.ids.length && el("p.quiet", {}, "No entity here has that relation. Name another to colour by.");
  keepingFocus(byId("legend"), () => fill(byId("legend"), chips.length ? chips : none));
}

function statusText({ status, total, ids }) {
  if (status === "computing") return "Computing the layout in the background…";
  if (status === "failed") return "The layout failed; the server’s log has the cause.";
  if (!ids.length) return "No entity has facts yet.";
  return (
    (ids.length < total ? `A sample of ${ids.length.toLocaleString("en")} of ` : "") +
    counted(total, "entity", "entities")
  );
}

async function load() {
  const own = ++loads;
  const isWanted = () => own === loads && !(isStale = address().view !== "map");
  try {
    while (isWanted()) {
      const fresh = await fetchMap();
      if (!isWanted()) return;
      restUntil = performance.now() + 10 * fresh.milliseconds;
      if (String(fresh.types) !== String(map.types)) plot.onlyType = null;
      plot.show((map = fresh));
      select();
      showLegend();
      byId("map-status").textContent = statusText(map);
      if (map.status !== "computing") return;
      do await pause(700);
      while (isWanted() && (await get("map", { limit: 0 })).status === "computing");
    }
  } catch (error) {
    isStale = true;
    byId("map-status").textContent = error.message;
  }
}

const fetchMap = (query) => get("map", { relation: byId("map-relation").value.trim(), ...query });

async function addToSample(id) {
  const own = await fetchMap({ entity: id });
  own.type = own.type.map((type) => map.types.indexOf(own.types[type]));
  for (const list of ["ids", "labels", "x", "y", "type"]) map[list].push(...own[list]);
  plot.show(map);
}

async function find({ id, label }) {
  byId("map-search").value = label;
  if (!map.ids.includes(id)) await addToSample(id).catch((error) => toast(error.message));
  const at = map.ids.indexOf(id);
  plot.onlyType = null;
  showLegend();
  if (at >= 0) plot.centre(at);
  else if (map.status === "ready") toast(`${label} is not on the map, as it has no facts of its own.`);
  go({ entity: id }, true);
}

withPicker(byId("map-search"), find, { firstIsChosen: true });
byId("map-relation").onchange = load;
byId("zoom-in").onclick = () => plot.zoomBy(1.6);
byId("zoom-out").onclick = () => plot.zoomBy(1 / 1.6);
byId("zoom-reset").onclick = () => plot.reset();
matchMedia("(prefers-color-scheme: dark)").onchange = () => plot.redraw();
on("address", () => address().view === "map" && (isStale ? load() : select()));
on("store", async (news) => {
  if (address().view !== "map")
    plot.show({ x: [], y: [], labels: [], type: [] }); // what was deleted must not flash up
  else if (news?.elsewhere) {
    const seen = loads;
    await pause(restUntil - performance.now());
    if (seen !== loads) return;
  }
  load();
});
