// Text that turns into a field when it is pressed.

import { el, errorNote } from "./dom.js";
import { withPicker } from "./picker.js";

/** A form that runs one `save` at a time, and shows why it failed without losing what was typed. */
export function savingForm(selector, save) {
  const form = el(selector);
  form.save = async (...given) => {
    if (form.ariaBusy === "true") return;
    form.querySelector(".error")?.remove();
    form.ariaBusy = "true";
    await save(...given).catch((error) => form.append(errorNote(error)));
    form.ariaBusy = "false";
  };
  form.onsubmit = (event) => (event.preventDefault(), form.save());
  return form;
}

/** `save(text, entity)` gets an entity if `links` lets the user pick one. `shown` is for a text that is empty. */
export function editable({ name, text, shown = text, what, save, links = false, lines = text.includes("\n") }) {
  const className = text ? "" : "quiet";
  const button = el("button.editable", { name, className, title: `Edit ${what}`, onclick: open }, shown);

  function open() {
    const input = el(lines ? "textarea" : "input", { name, value: text, ariaLabel: what, dir: "auto" });
    const close = () => (form.replaceWith(button), button.focus());
    const form = savingForm("form.editor", async (entity) => {
      if (!entity && input.value === text) close();
      else await save(input.value.trim(), entity);
    });
    const field = links && !lines ? withPicker(input, form.save, { heading: "Or link to an entity" }) : input;
    const cancel = el("button", { type: "button", onclick: close }, "Cancel");
    form.append(field, el("button.primary", { name }, "Save"), cancel);
    form.addEventListener("keydown", (event) => event.key === "Escape" && close());
    button.replaceWith(form);
    input.focus();
    input.select();
  }

  return button;
}
