// Builds elements. Strings only ever become text nodes, so stored text is never markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child);

/** el("button.primary", {onclick}, "Save"). Children may be nested lists; those that are falsy are left out. */
export function el(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  if (classes.length) element.classList.add(...classes);
  element.append(...present(children));
  return element;
}

export const fill = (element, ...children) => element.replaceChildren(...present(children));

export const errorNote = (error) => el("p.error", { role: "alert" }, error.message);

export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export const chip = (text, onclick, properties) => el("button.chip", { type: "button", onclick, ...properties }, text);

/** Lets an element be redrawn without the keyboard losing its place among the controls that have a `name`. */
export function keepingFocus(element, redraw) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  redraw();
  if (!focused || focused.isConnected) return;
  const same = focused.name && element.querySelector(`[name="${CSS.escape(focused.name)}"]`);
  (same || element).focus({ preventScroll: true });
}

/** A loader that fills `target` with what `load` returns, unless a later call has overtaken it. */
export function latestInto(target, load) {
  let latest = 0;
  return async (...parameters) => {
    const own = ++latest;
    target.ariaBusy = "true";
    const content = await load(() => own === latest, ...parameters).catch(errorNote);
    if (own !== latest) return;
    keepingFocus(target, () => fill(target, content));
    target.ariaBusy = "false";
  };
}

let toastTimer;

export function toast(message, action) {
  const clear = () => fill(byId("toast"));
  const button = action && el("button.plain", { onclick: () => (clear(), action.run()) }, action.name);
  fill(byId("toast"), el("p", {}, message, button));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(clear, action ? 12000 : 6000);
}

/** Shows a dialog until `submit` takes its fields without throwing. Resolves to whether it did. */
export function askWith(dialog, submit) {
  const form = dialog.querySelector("form");
  let done = false;
  form.reset();
  form.querySelector(".error")?.remove();
  form.querySelector("[value=cancel]").onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    form.querySelector(".error")?.remove();
    try {
      await submit(Object.fromEntries(new FormData(form)));
      done = true;
      dialog.close();
    } catch (error) {
      form.querySelector(".actions").before(errorNote(error));
    }
  };
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(done)));
}
