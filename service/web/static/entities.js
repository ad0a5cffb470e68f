// Lists the entities, and adds one.

import { call, entityPath, get } from "./api.js";
import { askWith, byId, el, latestInto } from "./dom.js";
import { entityLink } from "./parts.js";
import { address, go, on, tell } from "./state.js";

const PAGE = 30;
let [listed, cursor] = [null, null];

const list = latestInto(byId("entity-list"), async (isLatest, further) => {
  const q = byId("entity-filter").value;
  const page = await get("kp", { q, limit: PAGE, cursor: further ? cursor : "" });
  if (!isLatest()) return null;
  [listed, cursor] = [[...(further ? listed : []), ...page.entities], page.next_cursor];
  byId("more-entities").hidden = !cursor;
  if (!listed.length) return el("p.quiet", {}, q ? "No name begins so." : "The store is empty.");
  const rows = listed.map(({ id, label, description }) => {
    const content = [el("strong", {}, label), el("span.quiet", {}, description), el("code", {}, id)];
    return el("li", {}, entityLink(id, content, { name: id }));
  });
  return el("ul.rows.card", {}, rows);
});

async function create({ label, description, entity }) {
  const id =
    entity.trim() ||
    [
      ...(label
        .toLowerCase()
        .match(/[\p{L}\p{M}\p{N}]+/gu)
        ?.join("-") ?? label),
    ]
      .slice(0, 128)
      .join("");
  // A PUT would replace an entity that has the id.
  const holder = await get(entityPath(id)).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  if (holder) throw new Error(`“${holder.label}” has the id ${id}. Give another.`);
  await call("PUT", entityPath(id), { label, description });
  byId("new-dialog").close();
  tell("store");
  go({ entity: id });
}

function follow() {
  if (address().view === "entities" && !listed) list();
}

byId("entity-filter").oninput = () => list();
byId("more-entities").onclick = () => listed && list(true);
byId("new-entity").onclick = () => askWith(byId("new-dialog"), create);
on("address", follow);
on("store", () => ((listed = null), follow()));
