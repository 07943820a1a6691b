// The checkpoints of the branch shown, newest first. States are fetched a page at a time and only their differences are kept.

import { fill, h } from "../base/dom.js";
import { count, duration, isObject, plural, preview } from "../base/format.js";
import { button, disclosure, emptyState, errorState, loadingState, time } from "../ui/controls.js";
import { jsonTree } from "../ui/json.js";
import { branchSwitch } from "./branch-switch.js";
import { diff } from "./diff.js";
import { editState } from "./edit-state.js";
import { callsOf, roleOf, textOf, tokensOf } from "./messages.js";

/** @import { Change } from "./diff.js" */
/** @import { OpenThread } from "./thread.js" */
/** @typedef {{title: string, at: string | null, ms: number | null, tokens: {input: number, output: number}, changes: Change[], next: string[]}} Step */

const PAGE = 12;
const CHANGES_SHOWN = 30;

/** @param {any} value */
const isMessage = (value) => isObject(value) && "content" in value && ("type" in value || "role" in value);

/** @param {State | undefined} parent @param {State} state @param {Run[]} runs @returns {Step} */
function describe(parent, state, runs) {
  const source = state.metadata?.source;
  const changes = diff(parent?.values ?? {}, state.values);
  const nodes = [...new Set(parent?.tasks.map((task) => task.name))];
  const executed = source === "loop" && nodes.length > 0 && !nodes.includes("__start__");
  const named = { input: "Run started", update: "Edited", fork: "Forked" }[String(source)];
  // The first step of a run that resumes did not begin until the run did.
  const run = runs.find(({ run_id }) => run_id === state.metadata?.run_id);
  const began = parent?.metadata?.run_id === state.metadata?.run_id ? parent?.created_at : run?.started_at;
  const added = changes.flatMap(({ before, after }) => (before === undefined && isMessage(after) ? [after] : []));
  return {
    title: executed ? nodes.join(", ") : (named ?? (parent ? "Input" : "Oldest checkpoint")),
    at: state.created_at,
    ms: executed && began && state.created_at ? Math.max(0, Date.parse(state.created_at) - Date.parse(began)) : null,
    tokens: tokensOf(executed ? added : []),
    changes,
    next: state.next,
  };
}

/** @param {"added" | "removed"} kind @param {any} value */
function side(kind, value) {
  if (value === undefined) return null;
  const gist =
    isMessage(value) &&
    `${roleOf(value)}: ${preview(
      textOf(value) ||
        callsOf(value)
          .map((call) => `${call.name}(…)`)
          .join(", "),
    )}`;
  const content = gist
    ? disclosure({}, h("span", { class: "json-gist" }, gist), () => jsonTree(value, 0))
    : jsonTree(value);
  return h(kind === "added" ? "ins" : "del", { class: kind }, content);
}

/** @param {OpenThread} thread @param {string} id @param {Step} step */
function details(thread, id, { changes, next, tokens, at }) {
  const hidden = changes.length - CHANGES_SHOWN;
  return [
    changes
      .slice(0, CHANGES_SHOWN)
      .map(({ path, before, after }) =>
        h("div", { class: "change" }, h("code", {}, path), side("removed", before), side("added", after)),
      ),
    hidden > 0 && h("p", { class: "muted" }, `and ${plural(hidden, "more change")}`),
    h(
      "p",
      { class: "muted" },
      time(at),
      !changes.length && " · no change to the state",
      tokens.output > 0 && ` · ${count(tokens.input)} tokens in, ${count(tokens.output)} out`,
    ),
    h(
      "div",
      { class: "row" },
      button("View", () => thread.show(id), { kind: "small" }),
      button("Edit state", () => editState(thread, id), { kind: "small" }),
      next.length > 0 &&
        button("Run from here", async () => thread.start({}, await thread.stateAt(id)), { kind: "small" }),
    ),
  ];
}

/** @param {OpenThread} thread @param {AbortSignal} signal */
export function timeline(thread, signal) {
  const element = h("div", { class: "panel-body" }, loadingState());
  /** @type {Map<string, HTMLElement>} */
  const rows = new Map();
  let wanted = PAGE;
  let latest = 0;
  let latestOpened = false;

  /** @param {string} id @param {Step} step @param {boolean} open */
  function row(id, step, open) {
    const tokens = step.tokens.input + step.tokens.output;
    const figures = [tokens > 0 && plural(tokens, "token"), step.ms !== null && duration(step.ms)]
      .filter(Boolean)
      .join(" · ");
    const summary = [h("strong", {}, step.title), h("span", { class: "figures" }, figures)];
    return h(
      "li",
      { class: step.ms === null ? "step minor" : "step" },
      disclosure({ open: open && step.changes.length > 0 }, summary, () => details(thread, id, step)),
    );
  }

  async function draw() {
    const drawing = ++latest;
    const { branches, checkpointId } = thread;
    const path = branches.path(checkpointId && branches.tip(checkpointId));
    const first = Math.max(0, path.length - wanted);
    const shown = path.slice(first);
    /** @type {Map<string, Promise<State>>} */
    const states = new Map();
    /** @param {string} id */
    const stateAt = (id) =>
      states.get(id) ?? /** @type {Promise<State>} */ (states.set(id, thread.stateAt(id)).get(id));
    await Promise.all(
      shown.map(async (id, at) => {
        if (rows.has(id)) return;
        const parentId = path[first + at - 1];
        const [parent, state] = await Promise.all([parentId ? stateAt(parentId) : undefined, stateAt(id)]);
        rows.set(id, row(id, describe(parent, state, thread.runs), !latestOpened && id === checkpointId));
      }),
    );
    if (drawing !== latest) return;
    latestOpened = shown.length > 0;
    if (!shown.length)
      return fill(
        element,
        emptyState("clock", "No checkpoints yet", "Each step of a run appears here, with what it changed."),
      );
    const forks = new Map(branches.forks(path).map((fork) => [fork.id, fork]));
    const items = shown.reverse().map((id) => {
      const [item, fork] = [rows.get(id), forks.get(id)];
      if (item) item.ariaCurrent = id === checkpointId ? "step" : null;
      return [fork && h("li", { class: "step fork" }, branchSwitch(thread, fork)), item];
    });
    const more =
      first > 0 &&
      button(`Show earlier steps (${count(first)})`, () => ((wanted += PAGE), draw()), { kind: "quiet earlier" });
    fill(element, h("ol", { class: "timeline", "aria-label": "Checkpoints" }, items), more);
  }

  const refresh = () => void draw().catch((error) => fill(element, errorState(error, refresh)));
  thread.addEventListener("settled", refresh, { signal });
  refresh();
  return element;
}
