// Offers entities under a text field as the user types.

import { get } from "./api.js";
import { el, fill } from "./dom.js";

let made = 0;

/** Wraps the field. Enter stays the field's own until an arrow key has chosen an entity, unless `firstIsChosen`. */
export function withPicker(input, pick, { firstIsChosen = false, heading } = {}) {
  const list = el("ul.offers", { id: `offers-${++made}`, role: "listbox", ariaLabel: "Entities", hidden: true });
  let [offered, chosen] = [[], -1];

  function show(entities, at) {
    [offered, chosen] = [entities, at];
    const options = entities.map((entity, n) =>
      el(
        "li",
        { id: `${list.id}-${n}`, role: "option", ariaSelected: String(n === at), onclick: () => take(entity) },
        entity.label,
        el("span.quiet", {}, entity.description ?? entity.id),
      ),
    );
    fill(list, heading && el("li.quiet", { role: "presentation" }, heading), options);
    list.hidden = !entities.length;
    input.ariaExpanded = String(!list.hidden);
    input.setAttribute("aria-activedescendant", options[at]?.id ?? "");
  }

  function take(entity) {
    show([], -1);
    pick(entity);
  }

  Object.assign(input, { role: "combobox", ariaAutoComplete: "list", ariaExpanded: "false", autocomplete: "off" });
  input.setAttribute("aria-controls", list.id);
  input.addEventListener("input", async () => {
    const q = input.value;
    show(offered, -1);
    const page = q.trim() && q.length < 100 && (await get("kp", { q, limit: 6 }).catch(() => null));
    if (q === input.value && document.activeElement === input) show(page?.entities ?? [], firstIsChosen ? 0 : -1);
  });
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (list.hidden || event.isComposing) return;
    if (step) show(offered, (Math.max(chosen, step > 0 ? -1 : 0) + step + offered.length) % offered.length);
    else if (event.key === "Enter" && chosen >= 0) take(offered[chosen]);
    else if (event.key === "Escape") show([], -1);
    else return;
    event.preventDefault();
    event.stopPropagation();
  });
  input.addEventListener("blur", () => show([], -1));
  list.onmousedown = (event) => event.preventDefault(); // keeps the focus in the field

  const wrapper = el("span.picker");
  input.replaceWith(wrapper);
  wrapper.append(input, list);
  return wrapper;
}
