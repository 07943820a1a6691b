// Forms that keep what was typed when they fail, and modal dialogs, where the browser traps and restores focus.

import { h, uuid } from "../base/dom.js";
import { reason } from "../base/format.js";
import { router } from "../base/router.js";
import { button, iconButton } from "./controls.js";

/**
 * @param {Child} content
 * @param {string} action The label of the submit button.
 * @param {() => unknown} submit What it throws is shown in the form.
 * @param {{cancel?: () => unknown, kind?: string}} [options]
 */
export function form(content, action, submit, { cancel, kind = "primary" } = {}) {
  const problem = h("p", { class: "problem", role: "alert" });
  const confirm = h("button", { class: `button ${kind}` }, action);
  const element = h(
    "form",
    { class: "form" },
    content,
    problem,
    h("div", { class: "row end" }, cancel && button("Cancel", cancel), confirm),
  );
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (confirm.ariaBusy) return;
    confirm.ariaBusy = "true";
    problem.textContent = "";
    try {
      await submit();
    } catch (error) {
      problem.textContent = reason(error);
    }
    confirm.ariaBusy = null;
  });
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.metaKey || event.ctrlKey)) element.requestSubmit();
  });
  return element;
}

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
export function field(label, control, hint) {
  control.id = uuid();
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const help = hint && h("small", { id: `${control.id}-hint` }, hint);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control, help);
}

/** @param {HTMLDialogElement} element */
export function showModal(element) {
  const close = () => element.close();
  router.addEventListener("visit", close);
  element.addEventListener("close", () => {
    router.removeEventListener("visit", close);
    element.remove();
  });
  document.body.append(element);
  element.showModal();
  element.querySelector(/** @type {"input"} */ (":is(input, textarea, select):not([readonly])"))?.focus();
}

/** @param {string} title @param {(close: () => void) => Child} content */
export function dialog(title, content) {
  const element = h("dialog", { "aria-label": title });
  const close = () => element.close();
  element.append(
    h("header", {}, h("h2", {}, title), iconButton("close", "Close", close)),
    h("div", { class: "dialog-body" }, content(close)),
  );
  showModal(element);
  return element;
}

/** @param {string} title @param {Child} content @param {string} action @param {() => unknown} submit @param {string} [kind] */
export function formDialog(title, content, action, submit, kind) {
  dialog(title, (close) => {
    const submitAndClose = async () => {
      await submit();
      close();
    };
    return form(content, action, submitAndClose, { cancel: close, kind });
  });
}

/** @param {string} noun @param {string} consequence @param {() => unknown} remove */
export function confirmDelete(noun, consequence, remove) {
  formDialog(`Delete this ${noun}?`, h("p", {}, consequence), "Delete", remove, "danger");
}
