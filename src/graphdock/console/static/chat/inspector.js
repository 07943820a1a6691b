// The panel beside the conversation. Only the open tab exists, so the others cost nothing.

import { fill, h } from "../base/dom.js";
import { pretty } from "../base/format.js";
import { href, place, remember } from "../base/router.js";
import { button, copyButton, emptyState, iconButton, segmented } from "../ui/controls.js";
import { jsonTree } from "../ui/json.js";
import { editState } from "./edit-state.js";
import { graphPanel } from "./graph.js";
import { timeline } from "./timeline.js";

/** @import { OpenThread } from "./thread.js" */

const PREFERENCE = "graphdock.panel";
/** @type {[string, string][]} */
const TABS = [
  ["graph", "Graph"],
  ["timeline", "Timeline"],
  ["state", "State"],
];

/** @param {OpenThread} thread @param {AbortSignal} signal */
function statePanel(thread, signal) {
  const element = h("div", { class: "panel-body stack" });
  /** @type {unknown[]} */
  let shown = [];
  const draw = () => {
    const { id, values, record, checkpointId, progress } = thread;
    const showing = [values, record, !progress];
    if (showing.every((part, at) => part === shown[at])) return;
    shown = showing;
    if (!record)
      return void fill(
        element,
        emptyState("store", "No state yet", "The thread's values appear here with its first run."),
      );
    const edit =
      checkpointId && !progress && button("Edit state", () => editState(thread, checkpointId), { kind: "small" });
    fill(
      element,
      h(
        "div",
        { class: "row" },
        h("h2", { class: "grow" }, "Values"),
        copyButton("Copy values", () => pretty(values)),
        edit,
      ),
      jsonTree(values),
      h(
        "div",
        { class: "row" },
        h("h2", { class: "grow" }, "Thread"),
        copyButton("Copy thread id", () => id),
        h("a", { class: "button small", href: href("runs", "", { q: id }) }, "Runs"),
      ),
      jsonTree({ thread_id: id, checkpoint_id: checkpointId, next: thread.state.next, metadata: record.metadata }),
    );
  };
  thread.addEventListener("change", draw, { signal });
  draw();
  return element;
}

/** @param {OpenThread} thread */
export function inspector(thread) {
  const element = h("aside", { class: "inspector", "aria-label": "Inspector" });
  const body = h("div", { class: "inspector-body" });
  const roomy = matchMedia("(min-width: 1100px)").matches;
  const preferred = place().query.get("panel") ?? (roomy ? (localStorage.getItem(PREFERENCE) ?? "graph") : "none");
  let tab = TABS.some(([name]) => name === preferred) ? preferred : "graph";
  let leaving = new AbortController();

  /** @param {boolean} open */
  function draw(open) {
    leaving.abort();
    leaving = new AbortController();
    const signal = AbortSignal.any([leaving.signal, thread.signal]);
    element.hidden = !open;
    toggle.ariaExpanded = String(open);
    const panel =
      tab === "timeline"
        ? timeline
        : tab === "state"
          ? statePanel
          : () => graphPanel(thread.assistantId, signal, thread);
    fill(body, open && panel(thread, signal));
  }

  /** @param {boolean} open */
  function choose(open, name = tab) {
    tab = name;
    remember({ panel: open ? tab : "none" });
    localStorage.setItem(PREFERENCE, open ? tab : "none");
    draw(open);
  }

  const toggle = iconButton("panel", "Inspector", () => choose(Boolean(element.hidden)));
  const close = iconButton("close", "Close the inspector", () => (choose(false), toggle.focus()));
  element.append(
    h(
      "header",
      { class: "bar" },
      segmented("Panel", TABS, tab, (name) => choose(true, name)),
      close,
    ),
    body,
  );
  draw(preferred !== "none");
  return { element, toggle };
}
