// Markdown, parsed by the server into a tree and built here from a fixed list of elements. Until a tree arrives, text shows as typed.

import { read } from "../base/api.js";
import { pause } from "../base/connection.js";
import { fill, h, redrawChanged } from "../base/dom.js";
import { copyButton } from "./controls.js";
import { image, link } from "./media.js";

const TAGS = new Set(
  "p h1 h2 h3 h4 h5 h6 ul ol li blockquote em strong s code span br hr thead tbody tr th td".split(" "),
);
// The server's limits for one request. A longer text stays plain.
const MAX_CHARACTERS = 200_000;
const MAX_TEXTS = 200;
const CACHED_TEXTS = 500;
const REST_MS = 80;

/** @type {Map<string, MarkdownNode[]>} */
const trees = new Map();

/** @param {MarkdownNode} node @returns {Node} */
function build(node) {
  if (typeof node === "string") return new Text(node);
  const [tag, attributes, ...inner] = node;
  const children = inner.map(build);
  if (tag === "a") return link(attributes.href, children);
  if (tag === "img") return image(attributes.src, attributes.alt);
  if (tag === "table") return h("div", { class: "scrolls", tabindex: 0 }, h("table", {}, children));
  if (tag === "pre") {
    const code = h("code", {}, children);
    const header = h(
      "header",
      {},
      attributes.language || "text",
      copyButton("Copy code", () => code.textContent),
    );
    return h("div", { class: "code" }, header, h("pre", { tabindex: 0 }, code));
  }
  return h(
    /** @type {"p"} */ (TAGS.has(tag) ? tag : "span"),
    { class: attributes.class, start: attributes.start },
    children,
  );
}

/** Fetch the trees of `texts` in as few requests as the limits allow. @param {string[]} texts */
export async function parseMarkdown(texts) {
  const missing = [...new Set(texts)].filter((text) => !trees.has(text) && text.length <= MAX_CHARACTERS);
  while (missing.length) {
    let size = 0;
    const past = missing.findIndex((text, index) => index === MAX_TEXTS || (size += text.length) > MAX_CHARACTERS);
    const batch = missing.splice(0, past < 0 ? missing.length : past);
    /** @type {MarkdownNode[][]} */
    const parsed = await read("/console/api/markdown", undefined, { texts: batch }).catch(() => []);
    parsed.forEach((tree, index) => trees.set(batch[index], tree));
  }
  for (const text of trees.keys()) if (trees.size > CACHED_TEXTS) trees.delete(text);
}

/** @type {Set<Markdown>} */
const waiting = new Set();
let parsing = false;

async function parseWaiting() {
  if (parsing) return;
  parsing = true;
  // Let the views that are being built in this turn join the first request.
  await null;
  while (waiting.size) {
    const batch = [...waiting].map((view) => ({ view, text: view.text }));
    waiting.clear();
    const started = performance.now();
    await parseMarkdown(batch.map(({ text }) => text));
    for (const { view, text } of batch) {
      view.draw(text);
      // A text that has grown since will not be asked for again.
      if (view.text !== text) trees.delete(text);
    }
    // Resting in proportion to the work keeps a long reply from occupying the server.
    await pause(Math.min(1000, REST_MS + 3 * (performance.now() - started)));
  }
  parsing = false;
}

/** A text that may grow. What has been added since the last parse shows plain at its end. */
export class Markdown {
  element = h("div", { class: "markdown" });
  text = "";
  #parsed = "";
  #tail = h("span", { class: "unparsed" });
  #drawBlocks = redrawChanged(this.element, build);

  /** @param {string} text */
  set(text) {
    if (text === this.text) return this;
    this.text = text;
    if (!text.startsWith(this.#parsed)) {
      this.#parsed = "";
      this.#drawBlocks([]);
    }
    this.draw(text);
    if (this.#parsed !== text && text.length <= MAX_CHARACTERS) {
      waiting.add(this);
      parseWaiting();
    }
    return this;
  }

  /** Show the tree of `text`, if it is known and the text still starts so. @param {string} text */
  draw(text) {
    const tree = trees.get(text);
    if (tree && text.length > this.#parsed.length && this.text.startsWith(text)) {
      this.#drawBlocks(tree);
      this.#parsed = text;
    }
    const rest = this.text.slice(this.#parsed.trimEnd().length);
    if (this.#parsed === this.text) return this.#tail.remove();
    this.#tail.remove();
    const last = [...this.element.querySelectorAll("p, li, pre > code, td, h1, h2, h3, h4")].at(-1);
    (last ?? this.element).append(fill(this.#tail, rest));
  }
}
