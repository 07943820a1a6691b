import { h } from "../base/dom.js";
import { same } from "../base/format.js";
import { field, formDialog } from "../ui/dialog.js";
import { jsonField } from "../ui/schema-form.js";
import { updateBetween } from "./diff.js";

/**
 * Let a person edit the state at a checkpoint. Saving forks the thread there.
 * @param {import("./thread.js").OpenThread} thread
 * @param {string} checkpointId
 */
export async function editState(thread, checkpointId) {
  const { values } = await thread.stateAt(checkpointId);
  const hint = "Only the keys that you change are written. A key with a reducer combines the new value with the old.";
  const editor = jsonField("State", values, { class: "mono tall", required: true }, hint);
  const node = h("input", { placeholder: "The node that ran last" });
  const asNode = field("Write as node", node, "The graph goes on along this node's edges.");
  formDialog("Edit the state", [editor.element, asNode], "Save and fork", () => {
    const edited = editor.value();
    if (same(edited, values) && !node.value) throw new Error("Nothing has been changed.");
    return thread.fork(checkpointId, updateBetween(values, edited), node.value.trim());
  });
}
