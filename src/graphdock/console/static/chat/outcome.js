// What stands below the last message: the run's progress, or why the thread rests and what a person can do about it.

import { h, redrawChanged } from "../base/dom.js";
import { asText, preview } from "../base/format.js";
import { button, disclosure } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { jsonTree } from "../ui/json.js";
import { approvalCard } from "./approval.js";

/** @import { OpenThread } from "./thread.js" */

/** @param {import("../ui/icons.js").IconName} name @param {Child} text @param {Child} actions @param {string} [tone] */
export function notice(name, text, actions, tone = "") {
  const role = tone === "danger" ? "alert" : null;
  return h(
    "div",
    { class: `notice ${tone}`, role },
    icon(name),
    h("div", { class: "grow" }, text),
    h("div", { class: "row" }, actions),
  );
}

/** @param {OpenThread} thread @returns {Fields[]} */
function facts(thread) {
  const { progress, state, runs, pinned } = thread;
  if (progress) {
    const nodes = [...new Set(progress.running.values())];
    const innermost = nodes.filter((node) => !nodes.some((other) => other.startsWith(`${node}:`)));
    const working = innermost.join(", ").replaceAll(":", " › ") || (progress.started ? "Running" : "Queued");
    return [...(progress.notes.length ? [{ notes: progress.notes }] : []), { working }];
  }
  if (thread.inPast) return [{ past: true, next: state.next }];
  const branch = pinned ? [{ branch: true }] : [];
  const [last] = runs;
  if (!pinned && thread.record?.status === "error" && last?.error) return [{ failure: last.error, next: state.next }];
  const interrupts = state.tasks.flatMap((task) => (task.result == null ? (task.interrupts ?? []) : []));
  if (interrupts.length)
    return [...interrupts.map((interrupt) => ({ interrupt, at: thread.checkpointId, after: last?.run_id })), ...branch];
  const stopped = !pinned && last?.status === "interrupted" && state.metadata?.source !== "update";
  return state.next.length || stopped ? [{ stopped, next: state.next }, ...branch] : branch;
}

/** @param {OpenThread} thread @param {Fields} fact */
function draw(thread, { notes, working, past, branch, failure, interrupt, stopped, next }) {
  /** @param {string} label */
  const proceed = (label) => next.length > 0 && button(label, () => thread.start({}));
  const latest = button("Go to latest", () => thread.show(null));
  if (notes) return disclosure({ class: "reasoning" }, preview(notes.at(-1)), () => jsonTree(notes));
  if (working) return h("div", { class: "working" }, h("span", { class: "spinner" }), working);
  if (past)
    return notice("clock", "This is an earlier checkpoint. A run from here makes a branch.", [
      proceed("Run from here"),
      latest,
    ]);
  if (branch) return notice("fork", "This is not the newest branch. A run from here continues it.", latest);
  if (interrupt) return approvalCard(interrupt, (command) => thread.start({ command }));
  if (failure) {
    return notice(
      "alert",
      [h("strong", {}, failure.error), h("div", { class: "plain" }, asText(failure.message))],
      proceed("Try again"),
      "danger",
    );
  }
  return notice(
    "pause",
    stopped ? "Stopped." : ["Paused before ", h("code", {}, next.join(", ")), "."],
    proceed("Continue"),
  );
}

/** @param {OpenThread} thread */
export function outcome(thread) {
  const element = h("div", { class: "stack" });
  const show = redrawChanged(element, (/** @type {Fields} */ fact) => draw(thread, fact));
  return { element, update: () => show(facts(thread)) };
}
