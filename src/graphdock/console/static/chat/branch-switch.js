import { h } from "../base/dom.js";
import { iconButton } from "../ui/controls.js";
import { icon } from "../ui/icons.js";

/**
 * Steps through the branches that part at one checkpoint.
 * @param {import("./thread.js").OpenThread} thread
 * @param {import("./branches.js").Fork} fork
 */
export function branchSwitch(thread, { choices, chosen }) {
  /** @param {"left" | "right"} name @param {string} label @param {number} to */
  const step = (name, label, to) => iconButton(name, label, () => thread.show(choices[to]), { disabled: !choices[to] });
  return h(
    "div",
    { class: "branch-switch", role: "group", "aria-label": "Branches" },
    icon("fork"),
    `Branch ${chosen + 1} of ${choices.length}`,
    step("left", "Previous branch", chosen - 1),
    step("right", "Next branch", chosen + 1),
  );
}
