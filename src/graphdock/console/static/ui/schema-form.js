// Fields made from a JSON schema. A field left empty is left out, so the graph's own default applies.

import { fill, h } from "../base/dom.js";
import { asText, isObject, pretty, reason, same } from "../base/format.js";
import { button } from "./controls.js";
import { field } from "./dialog.js";

/** @typedef {{element: HTMLElement, value: () => any}} Editor `value` throws when what was typed is not valid. */

const NESTING = 3;

/** Follow references and drop the null of an optional field. @param {Schema} schema @param {Schema} root @returns {Schema} */
export function resolve(schema, root, hops = 8) {
  const { $ref, anyOf, allOf, ...own } = schema;
  const choices = (anyOf ?? allOf ?? []).filter((choice) => choice.type !== "null");
  const target = $ref ? root.$defs?.[$ref.split("/").at(-1) ?? ""] : choices.length === 1 && choices[0];
  return target && hops ? { ...resolve(target, root, hops - 1), ...own } : schema;
}

/** A schema for editing a value that came without one. @param {unknown} value @returns {Schema} */
export function schemaOf(value) {
  if (!isObject(value)) return ["string", "number", "boolean"].includes(typeof value) ? { type: typeof value } : {};
  const keys = Object.keys(value);
  return { type: "object", properties: Object.fromEntries(keys.map((key) => [key, schemaOf(value[key])])) };
}

/** @param {string} label @param {unknown} value @param {Fields} [attributes] @param {string} [hint] @returns {Editor} */
export function jsonField(label, value, attributes = {}, hint) {
  const input = h(
    "textarea",
    { class: "mono", rows: 2, spellcheck: "false", placeholder: "JSON", ...attributes },
    pretty(value),
  );
  const parse = () => {
    try {
      return input.value.trim() ? JSON.parse(input.value) : undefined;
    } catch (error) {
      input.focus();
      throw new Error(`${label} is not valid JSON: ${reason(error)}`);
    }
  };
  return { element: field(label, input, hint), value: parse };
}

/** @param {string} label @param {Schema} declared @param {Schema} root @param {any} value @param {boolean} required @param {number} depth @returns {Editor} */
function editor(label, declared, root, value, required, depth) {
  const schema = resolve(declared, root);
  const placeholder = schema.default == null ? null : asText(schema.default);
  /** @param {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} control @param {(text: string) => any} parse */
  const typed = (control, parse) => ({
    element: field(label, control, schema.description),
    value: () => (control.value === "" ? (value === "" || value === null ? value : undefined) : parse(control.value)),
  });

  const options =
    schema.enum ?? (schema.type === "boolean" ? [true, false] : "const" in schema ? [schema.const] : null);
  if (options) {
    const blank = h("option", { value: "" }, placeholder ? `Default (${placeholder})` : "Not set");
    const choices = options.map((option, index) =>
      h("option", { value: index, selected: same(option, value) }, asText(option)),
    );
    return typed(h("select", { required }, blank, choices), (index) => options[Number(index)]);
  }
  if (schema.type === "string") return typed(h("textarea", { rows: 1, required, placeholder }, value), String);
  if (schema.type === "number" || schema.type === "integer") {
    const step = schema.type === "integer" ? 1 : "any";
    return typed(
      h("input", { type: "number", step, min: schema.minimum, max: schema.maximum, value, required, placeholder }),
      Number,
    );
  }
  if (Object.keys(schema.properties ?? {}).length && depth < NESTING) {
    const group = properties(schema, root, value, required, depth + 1);
    const filled = () => {
      const inner = group.value();
      return required || Object.keys(inner).length ? inner : undefined;
    };
    return { element: h("fieldset", {}, h("legend", {}, label), group.element), value: filled };
  }
  const example = schema.type === "array" ? 'A JSON list, such as ["a", "b"]' : "JSON";
  return jsonField(label, value, { rows: 1, required, placeholder: placeholder ?? example }, schema.description);
}

/** @param {Schema} schema @param {Schema} root @param {any} initial @param {boolean} enforce @param {number} depth @returns {Editor} */
function properties(schema, root, initial, enforce, depth) {
  const editors = Object.entries(schema.properties ?? {}).map(([key, property]) => {
    const required = enforce && Boolean(schema.required?.includes(key));
    return { key, ...editor(property.title ?? key, property, root, initial?.[key], required, depth) };
  });
  const value = () => {
    // Keys that the schema does not name are kept.
    const entries = Object.entries({ ...initial, ...Object.fromEntries(editors.map((one) => [one.key, one.value()])) });
    return Object.fromEntries(entries.filter(([, entry]) => entry !== undefined));
  };
  return {
    element: h(
      "div",
      { class: "fields" },
      editors.map((one) => one.element),
    ),
    value,
  };
}

/**
 * An editor of one value, as fields or as JSON.
 * No field is insisted on: the schema of a TypedDict state calls even its outputs required.
 * @param {string} label
 * @param {Schema | null | undefined} declared
 * @param {any} [initial]
 * @returns {Editor}
 */
export function schemaForm(label, declared, initial) {
  const root = declared ?? {};
  const schema = resolve(root, root);
  if (!Object.keys(schema.properties ?? {}).length) {
    return schema.type && schema.type !== "object"
      ? editor(label, schema, root, initial, true, 0)
      : jsonField(label, initial ?? {});
  }
  let raw = false;
  let current = properties(schema, root, initial, false, 0);
  const holder = h("div", {}, current.element);
  const flip = () => {
    const value = current.value();
    raw = !raw;
    current = raw ? jsonField(label, value, { rows: 4 }) : properties(schema, root, value, false, 0);
    fill(holder, current.element);
    toggle.textContent = raw ? "Edit as fields" : "Edit as JSON";
  };
  const toggle = button("Edit as JSON", flip, { kind: "link" });
  return { element: h("div", { class: "schema-form" }, holder, toggle), value: () => current.value() };
}
