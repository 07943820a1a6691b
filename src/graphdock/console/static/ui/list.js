// A list that holds one page at a time and keeps its filters and page in the URL, so its size does not matter.

import { keepFresh } from "../base/connection.js";
import { fill, h, redrawChanged } from "../base/dom.js";
import { count } from "../base/format.js";
import { place, remember } from "../base/router.js";
import { emptyState, errorState, iconButton, loadingState, segmented, select } from "./controls.js";
import { icon } from "./icons.js";

const REFRESH_MS = 4000;
const TYPING_MS = 200;

/**
 * @template T
 * @typedef {{title: string, cell: (item: T) => Child, kind?: string}} Column `kind` is its class; `wide-only` hides it on a phone.
 */

/** A table whose rows act as their first link or button. @template T @param {Column<T>[]} columns */
export function table(columns) {
  const body = h("tbody");
  body.addEventListener("click", ({ target }) => {
    if (!(target instanceof Element) || target.closest("a, button") || String(getSelection())) return;
    target
      .closest("tr")
      ?.querySelector(/** @type {"a"} */ (".opens"))
      ?.click();
  });
  const heads = columns.map(({ title, kind }) =>
    h("th", { class: kind, scope: "col" }, title || h("span", { class: "unseen" }, "Actions")),
  );
  /** @param {T} item */
  const row = (item) =>
    h(
      "tr",
      {},
      columns.map(({ cell, kind }) => h("td", { class: kind }, cell(item))),
    );
  return {
    element: h("div", { class: "card" }, h("table", { class: "list" }, h("thead", {}, h("tr", {}, heads)), body)),
    show: redrawChanged(body, row),
  };
}

/** @template T */
export class PagedList {
  element = h("div", { class: "stack" }, loadingState());
  #latest = 0;
  #range = h("span", { class: "muted", "aria-live": "polite" });
  #previous = iconButton("left", "Previous page", () => this.#turn(-1), { kind: "square" });
  #next = iconButton("right", "Next page", () => this.#turn(1), { kind: "square" });
  #pager = h("nav", { class: "row end", "aria-label": "Pages" }, this.#range, this.#previous, this.#next);
  /** @type {string[]} */
  #filters = [];

  /**
   * @param {object} options
   * @param {AbortSignal} options.signal
   * @param {(page: {limit: number, offset: number}, query: URLSearchParams) => Promise<T[]>} options.fetch
   * @param {{element: HTMLElement, show: (items: T[]) => void}} options.body
   * @param {() => HTMLElement} options.empty
   * @param {(query: URLSearchParams) => boolean} [options.live] Whether the page may be fetched again and again.
   * @param {number} [options.size]
   */
  constructor({ signal, fetch, body, empty, live = () => true, size = 50 }) {
    this.fetch = fetch;
    this.body = body;
    this.empty = empty;
    this.size = size;
    keepFresh(async (changed) => (changed || live(place().query)) && this.load(true), REFRESH_MS, signal);
    queueMicrotask(() => this.load());
  }

  get #page() {
    return Math.max(1, Math.floor(Number(place().query.get("page"))) || 1);
  }

  /** @param {boolean} [quietly] Keep what is shown if this fails. */
  async load(quietly = false) {
    const request = ++this.#latest;
    const { query } = place();
    const offset = (this.#page - 1) * this.size;
    if (!quietly) this.element.ariaBusy = "true";
    try {
      // One more than a page tells whether another follows, without counting.
      const items = await this.fetch({ limit: this.size + 1, offset }, query);
      if (request === this.#latest)
        this.#show(
          items,
          offset,
          this.#filters.some((key) => query.has(key)),
        );
    } catch (error) {
      if (request === this.#latest && (!quietly || this.element.ariaBusy))
        fill(
          this.element,
          errorState(error, () => this.load()),
        );
    }
    if (request === this.#latest) this.element.ariaBusy = null;
  }

  /** @param {T[]} items @param {number} offset @param {boolean} filtered */
  #show(items, offset, filtered) {
    if (!items.length && offset) return this.filter({});
    if (!items.length) {
      return void fill(
        this.element,
        filtered ? emptyState("search", "Nothing matches", "Try another search, or clear the filters.") : this.empty(),
      );
    }
    const shown = items.slice(0, this.size);
    this.body.show(shown);
    this.#range.textContent = `${count(offset + 1)}–${count(offset + shown.length)}`;
    this.#previous.disabled = !offset;
    this.#next.disabled = items.length <= this.size;
    this.#pager.hidden = this.#previous.disabled && this.#next.disabled;
    if (this.body.element.parentNode !== this.element) fill(this.element, this.body.element, this.#pager);
  }

  /** @param {number} step */
  async #turn(step) {
    const page = this.#page + step;
    remember({ page: page > 1 && page });
    await this.load();
    this.element.closest(".page-body")?.scrollTo(0, 0);
  }

  /** @param {Fields} changes */
  filter(changes) {
    remember({ ...changes, page: null });
    this.load();
  }

  /** @param {string} key */
  #register(key) {
    this.#filters.push(key);
    return place().query.get(key) ?? "";
  }

  /** @param {string} label @param {string} placeholder @param {string} [key] */
  searchBox(label, placeholder, key = "q") {
    const input = h("input", { type: "search", "aria-label": label, placeholder, value: this.#register(key) });
    let timer = 0;
    input.addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(() => input.isConnected && this.filter({ [key]: input.value.trim() }), TYPING_MS);
    });
    return h("div", { class: "search" }, icon("search"), input);
  }

  /** @param {string[]} statuses */
  statusFilter(statuses) {
    /** @type {[string, string][]} */
    const options = statuses.map((status) => [status, status[0].toUpperCase() + status.slice(1)]);
    return segmented("Status", [["", "All"], ...options], this.#register("status"), (status) =>
      this.filter({ status }),
    );
  }

  /** @param {Assistant[]} assistants */
  assistantFilter(assistants) {
    /** @type {[string, string][]} */
    const options = assistants.map(({ assistant_id, name }) => [assistant_id, name]);
    return select("Assistant", [["", "All assistants"], ...options], this.#register("assistant"), (assistant) =>
      this.filter({ assistant }),
    );
  }
}
