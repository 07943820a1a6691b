// One entry of the conversation. An update touches only the parts that changed, so a token costs the same in any thread.

import { arrange, fill, h } from "../base/dom.js";
import { asText, count, isObject, jsonOrText, preview, same } from "../base/format.js";
import { copyButton, disclosure, iconButton } from "../ui/controls.js";
import { form } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { jsonTree, longText } from "../ui/json.js";
import { Markdown } from "../ui/markdown.js";
import { image } from "../ui/media.js";
import { callsOf, contentOf, roleOf, textOf, tokensOf } from "./messages.js";
import { editMessage, retryMessage } from "./revise.js";

/** @import { Call, Content, Part } from "./messages.js" */
/** @import { OpenThread } from "./thread.js" */

/** Only an object or a list is worth a tree, and parsing a long number would round it. @param {string} text */
const parsed = (text) => (/^\s*[[{]/.test(text) ? jsonOrText(text) : text);

/** @param {Content} part */
function plainPart(part) {
  if (part.kind === "image") return image(part.url);
  if (part.kind === "data") return jsonTree(part.value);
  return h("div", { class: "plain" }, longText(part.text, ""));
}

/** @param {Message} result */
function toolResult(result) {
  return contentOf(result).map((part) => (part.kind === "text" ? jsonTree(parsed(part.text)) : plainPart(part)));
}

/** @param {Call} call @param {boolean} open */
function toolCall({ name, args, result, waiting }, open) {
  const value = typeof args === "string" ? parsed(args) : args;
  const gist = isObject(value)
    ? Object.entries(value)
        .map(([key, entry]) => `${key}: ${preview(entry, 60)}`)
        .join(", ")
    : value;
  const failed = result?.status === "error";
  const status = result ? (failed ? "failed" : "done") : waiting ? "running" : "no result";
  const mark = result ? icon(failed ? "alert" : "check") : waiting ? h("span", { class: "spinner" }) : icon("pause");
  const summary = [
    h("strong", {}, name),
    h("span", { class: "json-gist" }, preview(gist ?? "")),
    h("span", { class: "call-status", "data-status": status, role: "img", "aria-label": status, title: status }, mark),
  ];
  return disclosure({ class: "call", open }, summary, () => [
    h("h3", {}, "Arguments"),
    jsonTree(value),
    result && [h("h3", {}, failed ? "Error" : "Result"), toolResult(result)],
  ]);
}

export class MessageView {
  #parts = h("div", { class: "parts" });
  #footer = h("footer");
  element = h("article", { class: "message" }, this.#parts, this.#footer);
  /** @type {{part: Part, node: HTMLElement, markdown?: Markdown}[]} */
  #drawn = [];
  #footing = "";

  /** @param {OpenThread} thread @param {Message} message */
  constructor(thread, message) {
    this.thread = thread;
    this.message = message;
    this.index = 0;
    this.role = roleOf(message);
    this.element.dataset.role = this.role;
    this.element.ariaLabel = { human: "You", ai: "Assistant" }[this.role] ?? this.role;
    if (this.role !== "human" && this.role !== "ai")
      this.element.prepend(h("h3", {}, this.role, message.name && ` · ${message.name}`));
  }

  /**
   * @param {{index: number, message: Message, results: Map<string, Message>}} entry
   * @param {boolean} waiting Whether a run may still answer its tool calls.
   * @param {boolean} stored Whether the message is in a checkpoint, and so can be edited.
   */
  update({ index, message, results }, waiting, stored) {
    this.message = message;
    this.index = index;
    /** @type {Call[]} */
    const calls = callsOf(message).map(({ id, name, args }) => {
      const result = results.get(id);
      return { kind: "call", name, args, result, waiting: waiting && !result };
    });
    const parts = [...contentOf(message), ...calls];
    this.#drawn = parts.map((part, at) => this.#draw(part, this.#drawn[at]));
    arrange(
      this.#parts,
      this.#drawn.map(({ node }) => node),
    );
    this.#drawFooter(
      stored,
      parts.some((part) => part.kind === "text"),
    );
  }

  /** @param {Part} part @param {{part: Part, node: HTMLElement, markdown?: Markdown}} [old] */
  #draw(part, old) {
    const prior = old?.part.kind === part.kind ? old : undefined;
    if ("text" in part && this.role === "ai") {
      const markdown = (prior?.markdown ?? new Markdown()).set(part.text);
      const shell = () =>
        part.kind === "text"
          ? markdown.element
          : disclosure({ class: "reasoning" }, "Reasoning", () => markdown.element);
      return { part, markdown, node: prior?.node ?? shell() };
    }
    if (prior && same(prior.part, part)) return prior;
    return {
      part,
      node: part.kind === "call" ? toolCall(part, Boolean(prior?.node.hasAttribute("open"))) : plainPart(part),
    };
  }

  /** @param {boolean} stored @param {boolean} hasText */
  #drawFooter(stored, hasText) {
    const { input, output } = tokensOf([this.message]);
    const footing = JSON.stringify([stored, hasText, input, output]);
    if (footing === this.#footing) return;
    this.#footing = footing;
    this.#footer.hidden = !hasText;
    const about = [
      this.message.response_metadata?.model_name,
      input + output && `${count(input)} tokens in, ${count(output)} out`,
    ];
    fill(
      this.#footer,
      stored && [
        copyButton("Copy", () => textOf(this.message)),
        iconButton("edit", "Edit", () => this.#edit()),
        this.role === "ai" && iconButton("retry", "Retry", () => retryMessage(this.thread, this.message, this.index)),
        h("span", {}, about.filter(Boolean).map(asText).join(" · ")),
      ],
    );
  }

  #edit() {
    const input = h("textarea", { "aria-label": "Edited text", required: true }, textOf(this.message));
    const close = () => {
      editor.remove();
      this.element.classList.remove("editing");
      this.#footer.querySelector(/** @type {"button"} */ ("[title=Edit]"))?.focus();
    };
    const save = async () => {
      await editMessage(this.thread, this.message, this.index, input.value);
      close();
    };
    const editor = form(input, "Save and fork", save, { cancel: close });
    editor.addEventListener("keydown", (event) => event.key === "Escape" && close());
    this.element.classList.add("editing");
    this.element.append(editor);
    input.focus();
    input.selectionStart = input.value.length;
  }
}
