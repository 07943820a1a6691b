// The small parts that every view is made of.

import { fill, h } from "../base/dom.js";
import { ago, reason } from "../base/format.js";
import { icon } from "./icons.js";

/** @import { IconName } from "./icons.js" */

const TOAST_MS = 5000;

/** @param {string} text @param {"info" | "danger"} [tone] */
export function toast(text, tone = "info") {
  const note = h("div", { class: `toast ${tone}` }, icon(tone === "info" ? "check" : "alert"), text);
  document.getElementById("toasts")?.append(note);
  setTimeout(() => note.remove(), TOAST_MS);
}

/** Show a failure, unless it is only that its view was left. @param {unknown} error */
export function report(error) {
  if (!(error instanceof DOMException && error.name === "AbortError")) toast(reason(error), "danger");
}

/**
 * A button that ignores presses while its action runs, and shows why the action failed.
 * @param {Child} label
 * @param {() => unknown} action
 * @param {Fields} [attributes] `kind` adds classes.
 */
export function button(label, action, { kind = "", ...attributes } = {}) {
  const element = h("button", { type: "button", class: `button ${kind}`, ...attributes }, label);
  element.addEventListener("click", async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      report(error);
    }
    element.ariaBusy = null;
  });
  return element;
}

/** @param {IconName} name @param {string} label @param {() => unknown} action @param {Fields} [attributes] */
export function iconButton(name, label, action, attributes = {}) {
  return button(icon(name), action, { kind: "quiet square", "aria-label": label, title: label, ...attributes });
}

/** @param {string} label @param {() => string} text */
export function copyButton(label, text) {
  const element = iconButton("copy", label, async () => {
    if (!isSecureContext) throw new Error("The browser lets a page copy only over HTTPS or from localhost.");
    await navigator.clipboard.writeText(text());
    fill(element, icon("check"));
    setTimeout(() => fill(element, icon("copy")), 1200);
  });
  return element;
}

/** @param {string} status */
export const badge = (status) => h("span", { class: "badge", "data-status": status }, status);

/** @param {string | null | undefined} timestamp */
export function time(timestamp) {
  if (!timestamp) return "–";
  return h("time", { datetime: timestamp, title: new Date(timestamp).toLocaleString() }, ago(timestamp));
}

export function updateTimes() {
  for (const element of document.querySelectorAll("time")) element.textContent = ago(element.dateTime);
}

/**
 * @param {string} label
 * @param {[value: string, text: string][]} options
 * @param {string} value
 * @param {(value: string) => unknown} [changed]
 */
export function select(label, options, value, changed) {
  const choices = options.map(([option, text]) => h("option", { value: option, selected: option === value }, text));
  const element = h("select", { "aria-label": label }, choices);
  element.addEventListener("change", () => changed?.(element.value));
  return element;
}

/**
 * One choice among a few, all in view.
 * @param {string} label
 * @param {[value: string, text: string][]} options
 * @param {string} value
 * @param {(value: string) => unknown} changed
 */
export function segmented(label, options, value, changed) {
  const buttons = options.map(([option, text], chosen) => {
    const onclick = () => {
      buttons.forEach((other, index) => (other.ariaPressed = String(index === chosen)));
      changed(option);
    };
    return h("button", { type: "button", "aria-pressed": String(option === value), onclick }, text);
  });
  return h("div", { class: "segmented", role: "group", "aria-label": label }, buttons);
}

/** @param {IconName} name @param {string} title @param {Child} text @param {Child} [action] */
export function emptyState(name, title, text, action) {
  return h(
    "div",
    { class: "empty" },
    h("div", { class: "empty-icon" }, icon(name)),
    h("h2", {}, title),
    h("p", {}, text),
    action,
  );
}

/** @param {unknown} error @param {() => unknown} retry */
export function errorState(error, retry) {
  const state = emptyState("alert", "This could not be loaded", reason(error), button("Try again", retry));
  state.role = "alert";
  return state;
}

export function loadingState() {
  return h(
    "div",
    { class: "skeleton", role: "status", "aria-label": "Loading" },
    [1, 2, 3, 4].map(() => h("div")),
  );
}

/**
 * Fill `element` with what `load` builds, by way of the loading state and, if it fails, the error state.
 * @template {HTMLElement} E
 * @param {E} element
 * @param {() => Promise<Child>} load
 */
export function loadInto(element, load) {
  fill(element, loadingState());
  load().then(
    (content) => fill(element, content),
    (error) =>
      fill(
        element,
        errorState(error, () => loadInto(element, load)),
      ),
  );
  return element;
}

/** @param {Child} title @param {Child} actions @param {...Child} content */
export function page(title, actions, ...content) {
  const header = h("header", { class: "bar" }, h("h1", {}, title), h("div", { class: "row end" }, actions));
  return h("div", { class: "page" }, header, h("div", { class: "page-body" }, content));
}

/** A disclosure whose content is built when it first opens. @param {Fields} attributes @param {Child} summary @param {() => Child} content */
export function disclosure(attributes, summary, content) {
  const details = h("details", attributes, h("summary", {}, icon("right"), summary));
  const build = () => details.append(h("div", { class: "disclosed" }, content()));
  if (details.open) build();
  else details.addEventListener("toggle", build, { once: true });
  return details;
}
