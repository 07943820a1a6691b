// A pending interrupt as a card. Each known format becomes a list of requests, and a way to put their answers together.

import { fill, h } from "../base/dom.js";
import { asText, isObject, pretty } from "../base/format.js";
import { button } from "../ui/controls.js";
import { field, form } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { jsonTree } from "../ui/json.js";
import { jsonField, resolve, schemaForm, schemaOf } from "../ui/schema-form.js";

/**
 * @typedef {object} Request What a person is asked, and for each choice that they have, the answer it gives.
 * @property {string} [name]
 * @property {unknown} [description]
 * @property {any} args
 * @property {() => unknown} [accept]
 * @property {(args: any) => unknown} [edit]
 * @property {(why: string) => unknown} [reject]
 * @property {(text: string) => unknown} [answer]
 * @property {boolean} [freeform] Any JSON value may be the answer.
 */

const DECISIONS = ["approve", "edit", "reject", "respond"];

/** LangChain's human-in-the-loop middleware. @param {Fields} action @param {string[]} allowed @returns {Request} */
function review({ name, args, description }, allowed) {
  /** @template F @param {string} decision @param {F} answer */
  const when = (decision, answer) => (allowed.includes(decision) ? answer : undefined);
  return {
    name,
    args,
    // The middleware's default description ends by repeating the tool and its arguments.
    description: typeof description === "string" ? description.split(`\n\nTool: ${name}\nArgs:`)[0] : description,
    accept: when("approve", () => ({ type: "approve" })),
    edit: when("edit", (/** @type {any} */ edited) => ({ type: "edit", edited_action: { name, args: edited } })),
    reject: when("reject", (/** @type {string} */ message) => ({ type: "reject", ...(message && { message }) })),
    answer: when("respond", (/** @type {string} */ message) => ({ type: "respond", message })),
  };
}

/** LangGraph's `HumanInterrupt`, as Agent Inbox reads it. @param {Fields} value @returns {Request} */
function humanInterrupt({ action_request: request, config, description }) {
  return {
    name: request.action,
    args: request.args,
    description,
    accept: config?.allow_accept && (() => ({ type: "accept", args: null })),
    edit:
      config?.allow_edit && ((/** @type {any} */ args) => ({ type: "edit", args: { action: request.action, args } })),
    reject: config?.allow_ignore && (() => ({ type: "ignore", args: null })),
    answer: config?.allow_respond && ((/** @type {string} */ text) => ({ type: "response", args: text })),
  };
}

/** @param {Schema | null | undefined} schema */
function decisionsIn(schema) {
  if (!schema) return DECISIONS;
  return (schema.oneOf ?? schema.anyOf ?? [schema]).map((choice) => resolve(choice, schema).properties?.type?.const);
}

/** @param {Interrupt} interrupt @returns {{requests: Request[], combine: (answers: unknown[]) => unknown, schema?: Schema}} */
function interpret({ value, response_schema }) {
  /** @param {unknown[]} answers */
  const only = (answers) => answers[0];
  const actions = value?.action_requests;
  if (Array.isArray(actions) && actions.length && actions.every(isObject) && Array.isArray(value.review_configs)) {
    /** @param {Fields} action */
    const allowed = (action) =>
      value.review_configs.find((/** @type {any} */ config) => config?.action_name === action.name)?.allowed_decisions;
    return {
      requests: actions.map((action) => review(action, [allowed(action) ?? DECISIONS].flat())),
      combine: (decisions) => ({ decisions }),
    };
  }
  if (value?.type === "tool_approval")
    return { requests: [review(value, decisionsIn(response_schema))], combine: only };
  const listed = [value].flat();
  if (listed.length && listed.every((entry) => isObject(entry?.action_request))) {
    return { requests: listed.map(humanInterrupt), combine: Array.isArray(value) ? (answers) => answers : only };
  }
  const shown = typeof value === "string" ? { description: value, args: undefined } : { args: value };
  if (response_schema) return { requests: [shown], combine: only, schema: response_schema };
  const edit = isObject(value) ? (/** @type {any} */ edited) => edited : undefined;
  return {
    requests: [{ ...shown, accept: () => true, reject: () => false, edit, answer: (text) => text, freeform: true }],
    combine: only,
  };
}

/** @param {Request} request @param {(answer: unknown) => Promise<void>} decide @param {Schema} [schema] */
function requestView({ name, description, args, accept, edit, reject, answer, freeform }, decide, schema) {
  const controls = h("div");

  /** @param {unknown} value @param {string} outcome */
  async function choose(value, outcome) {
    await decide(value);
    fill(controls, h("div", { class: "row" }, h("span", { class: "chip" }, icon("check"), outcome)));
  }

  /** @param {Child} content @param {string} action @param {string} outcome @param {() => unknown} value */
  function ask(content, action, outcome, value) {
    const cancel = () => fill(controls, choices).querySelector("button")?.focus();
    fill(
      controls,
      form(content, action, () => choose(value(), outcome), { cancel }),
    );
    controls.querySelector(/** @type {"input"} */ ("textarea, input, select"))?.focus();
  }

  function askEdit() {
    const editor = schemaForm("Arguments", schemaOf(args), args);
    editor.element.classList.add("edits");
    ask(editor.element, "Accept with edits", "Edited", () => edit?.(editor.value()));
  }

  function askReason() {
    if (!reject?.length) return choose(reject?.(""), "Rejected");
    const why = h("textarea", { rows: 1, placeholder: "Optional. The model reads it." });
    ask(field("Reason", why), "Reject", "Rejected", () => reject(why.value.trim()));
  }

  function askAnswer() {
    const text = h("textarea", { rows: 2, required: true });
    ask(field("Answer", text), "Submit", "Answered", () => answer?.(text.value));
  }

  function askJson() {
    const editor = jsonField("Answer", undefined, { required: true, placeholder: pretty({ approved: true }) });
    ask(editor.element, "Submit", "Answered", editor.value);
  }

  const choices = h(
    "div",
    { class: "row" },
    accept &&
      button("Accept", () => choose(accept(), "Accepted"), { kind: "primary", title: freeform && "Resume with true" }),
    edit && button("Edit", askEdit),
    reject && button("Reject", askReason, { title: freeform && "Resume with false" }),
    answer && button("Answer", askAnswer),
    freeform && button("Answer with JSON", askJson, { kind: "quiet" }),
  );
  const typed = schema && schemaForm("Answer", schema);
  fill(controls, typed ? form(typed.element, "Submit", () => choose(typed.value(), "Answered")) : choices);
  return h(
    "div",
    { class: "request" },
    name && h("h3", {}, icon("tool"), name),
    description ? h("p", { class: "plain" }, asText(description)) : null,
    args != null && jsonTree(args),
    controls,
  );
}

/** @param {Interrupt} interrupt @param {(command: Fields) => Promise<unknown>} resume */
export function approvalCard(interrupt, resume) {
  const { requests, combine, schema } = interpret(interrupt);
  /** @type {Map<number, unknown>} */
  const answers = new Map();
  const views = requests.map((request, at) => {
    /** @param {unknown} answer */
    const decide = async (answer) => {
      answers.set(at, answer);
      if (answers.size < requests.length) return;
      // Keyed by id, an answer cannot reach another interrupt than the one that was shown.
      await resume({ resume: { [interrupt.id]: combine(requests.map((_, index) => answers.get(index))) } });
    };
    return requestView(request, decide, schema);
  });
  const title = requests.length > 1 ? `Waiting for ${requests.length} decisions` : "Waiting for you";
  return h("section", { class: "approval", "aria-label": "Approval" }, h("header", {}, icon("pause"), title), views);
}
