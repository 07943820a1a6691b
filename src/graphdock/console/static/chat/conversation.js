// The log of a thread. Only its newest entries are built; earlier ones follow as the reader scrolls up to them.

import { arrange, fill, h } from "../base/dom.js";
import { count, same } from "../base/format.js";
import { button, iconButton, report } from "../ui/controls.js";
import { jsonTree } from "../ui/json.js";
import { parseMarkdown } from "../ui/markdown.js";
import { branchSwitch } from "./branch-switch.js";
import { MessageView } from "./message.js";
import { contentOf, entriesOf, messagesOf, roleOf } from "./messages.js";
import { outcome } from "./outcome.js";

/** @import { OpenThread } from "./thread.js" */

const BATCH = 30;
const NEAR_END_PX = 80;

export class Conversation {
  #log = h("div", { class: "log", role: "log", "aria-label": "Conversation" });
  #scroller = h("div", { class: "scroller", tabindex: 0, role: "region", "aria-label": "Thread" });
  #earlier = button("", () => this.#extend(), { kind: "quiet earlier" });
  #jump = iconButton("send", "Jump to the end", () => this.#follow(), { kind: "square jump", hidden: true });
  element = h("div", { class: "conversation" }, this.#scroller, this.#jump);
  #result = h("section", { class: "card result", "aria-label": "Result" });
  /** @type {Map<string, MessageView>} */
  #views = new Map();
  /** Each branch switch, with the index of the message that it stands before. @type {{at: number, node: Node}[]} */
  #switches = [];
  /** How many messages each fork's checkpoint holds. @type {Map<string, number>} */
  #lengths = new Map();
  /** The first entry shown, once the reader has left the end. @type {number | null} */
  #from = null;
  #first = 0;
  #following = true;
  /** @type {unknown} */
  #resultShown;

  /** @param {OpenThread} thread @param {HTMLElement} welcome Shown while the thread is empty. */
  constructor(thread, welcome) {
    this.thread = thread;
    this.welcome = welcome;
    this.outcome = outcome(thread);
    const column = h("div", { class: "column" }, this.#earlier, welcome, this.#log, this.outcome.element);
    this.#scroller.append(column);
    this.#keepEndInView(column);
    new IntersectionObserver(([seen]) => seen.isIntersecting && this.#earlier.click(), {
      root: this.#scroller,
      rootMargin: "600px",
    }).observe(this.#earlier);
    thread.addEventListener("change", () => this.#draw());
    thread.addEventListener("started", () => this.#follow());
    thread.addEventListener("settled", () => this.#placeSwitches().catch(report));
  }

  /** Draw for the first time, with the Markdown in hand so that nothing jumps. */
  async open() {
    await this.#parse(Infinity);
    this.#draw();
    this.#placeSwitches().catch(report);
  }

  #follow() {
    this.#following = true;
    this.#from = null;
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
  }

  /** @param {HTMLElement} column */
  #keepEndInView(column) {
    const scroller = this.#scroller;
    let top = 0;
    scroller.addEventListener("scroll", () => {
      const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PX;
      if (atEnd || scroller.scrollTop < top) this.#following = atEnd;
      if (!this.#following) this.#from ??= this.#first;
      top = scroller.scrollTop;
      this.#jump.hidden = this.#following;
    });
    // What a person opens or edits stays where they clicked.
    column.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest(".log summary") && !this.thread.progress) this.#following = false;
    });
    const observer = new ResizeObserver(() => this.#following && (scroller.scrollTop = scroller.scrollHeight));
    observer.observe(column);
    observer.observe(scroller);
  }

  /** Parse the batch of entries that ends before `end`. @param {number} end */
  #parse(end) {
    const entries = entriesOf(this.thread.messages).slice(0, end).slice(-BATCH);
    const parts = entries.flatMap(({ message }) => (roleOf(message) === "ai" ? contentOf(message) : []));
    return parseMarkdown(parts.flatMap((part) => ("text" in part ? [part.text] : [])));
  }

  async #extend() {
    await this.#parse(this.#first);
    const anchor = this.#log.querySelector("article");
    const top = anchor?.getBoundingClientRect().top ?? 0;
    this.#from = Math.max(0, this.#first - BATCH);
    this.#draw();
    this.#scroller.scrollTop += (anchor?.getBoundingClientRect().top ?? 0) - top;
  }

  async #placeSwitches() {
    const { thread } = this;
    const { state, branches } = thread;
    const forks = branches.forks(branches.path(thread.checkpointId));
    for (const { id } of forks) {
      if (!this.#lengths.has(id)) this.#lengths.set(id, messagesOf((await thread.stateAt(id)).values).length);
    }
    if (state !== thread.state) return;
    this.#switches = forks.map((fork) => ({ at: this.#lengths.get(fork.id) ?? 0, node: branchSwitch(thread, fork) }));
    thread.changed();
  }

  #draw() {
    const { thread } = this;
    const busy = thread.progress !== null;
    const messages = thread.messages;
    const stored = busy ? 0 : messagesOf(thread.state.values).length;
    const entries = entriesOf(messages);
    this.#first = Math.min(this.#from ?? Infinity, Math.max(0, entries.length - BATCH));
    const shown = entries.slice(this.#first);
    const lastHuman = shown.findLastIndex(({ message }) => roleOf(message) === "human");
    let switches = busy ? [] : this.#switches.filter(({ at }) => at >= (shown[0]?.index ?? 0));
    const before = this.#views;
    this.#views = new Map();
    const nodes = shown.flatMap((entry, position) => {
      let key = `${roleOf(entry.message)} ${entry.message.id ?? entry.index}`;
      while (this.#views.has(key)) key += "+";
      const view = before.get(key) ?? new MessageView(thread, entry.message);
      this.#views.set(key, view);
      view.update(entry, busy && position > lastHuman, entry.index < stored);
      const due = switches.filter(({ at }) => at <= entry.index);
      switches = switches.slice(due.length);
      return [...due.map(({ node }) => node), view.element];
    });
    const result = messages.length ? [] : this.#drawResult();
    arrange(this.#log, [...nodes, ...result, ...switches.map(({ node }) => node)]);
    this.#log.ariaBusy = String(busy);
    this.#earlier.hidden = !this.#first;
    if (this.#first) this.#earlier.textContent = `Show earlier messages (${count(shown[0].index)})`;
    this.outcome.update();
    this.welcome.hidden = this.#log.hasChildNodes() || this.outcome.element.hasChildNodes();
  }

  /** The state of a graph that has no messages. */
  #drawResult() {
    const { values } = this.thread;
    if (values == null || same(values, {}) || same(values, { messages: [] })) return [];
    if (!same(values, this.#resultShown)) fill(this.#result, h("h2", {}, "State"), jsonTree(values, 2));
    this.#resultShown = values;
    return [this.#result];
  }
}
