// Any JSON value as a tree that builds only what is open, so a state of any size shows at once.

import { h } from "../base/dom.js";
import { count, isObject, plural, preview } from "../base/format.js";
import { button, disclosure } from "./controls.js";

const ENTRIES_AT_ONCE = 50;
const LONG_TEXT = 2000;

/** Text that shows its start, and the rest on request. @param {string} text @param {string} [kind] */
export function longText(text, kind = "json-string") {
  const element = h("span", { class: kind }, text.slice(0, LONG_TEXT));
  const showAll = () => element.replaceChildren(text);
  if (text.length > LONG_TEXT)
    element.append("… ", button(`Show all ${count(text.length)} characters`, showAll, { kind: "link" }));
  return element;
}

/** @param {unknown} value */
function leaf(value) {
  return typeof value === "string" && value
    ? longText(value)
    : h("span", { class: "json-literal" }, JSON.stringify(value));
}

/** @param {unknown} value @returns {value is object} */
const hasEntries = (value) => typeof value === "object" && value !== null && Object.keys(value).length > 0;

/** @param {[string, unknown][]} entries @param {number} depth Levels that start open. @returns {HTMLElement[]} */
function rows(entries, depth) {
  const shown = entries.slice(0, ENTRIES_AT_ONCE).map(([key, value]) => {
    const name = h("span", { class: "json-key" }, key);
    if (!hasEntries(value)) return h("div", { class: "json-row" }, name, leaf(value));
    const inner = Object.entries(value);
    const gist = isObject(value)
      ? preview("content" in value && value.content ? value.content : value, 80)
      : plural(inner.length, "item");
    const open = depth > 0 && inner.length <= 12;
    return disclosure({ open }, [name, h("span", { class: "json-gist" }, gist)], () => rows(inner, depth - 1));
  });
  const rest = entries.slice(ENTRIES_AT_ONCE);
  if (!rest.length) return shown;
  const more = button(`${count(rest.length)} more`, () => more.replaceWith(...rows(rest, depth)), { kind: "link" });
  return [...shown, more];
}

/** @param {unknown} value @param {number} [depth] Levels below the first that start open. */
export function jsonTree(value, depth = 1) {
  return h("div", { class: "json" }, hasEntries(value) ? rows(Object.entries(value), depth) : leaf(value ?? null));
}
