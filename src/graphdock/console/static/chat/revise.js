// Editing and retrying a message. Each makes a branch where the message was first written; the old one stays.

import { same } from "../base/format.js";
import { messagesOf, roleOf, withText } from "./messages.js";

/** @import { OpenThread } from "./thread.js" */

/** @param {State} state @param {Message} message @param {number} index */
function holds(state, message, index) {
  const messages = messagesOf(state.values);
  return message.id ? messages.some((other) => other.id === message.id) : same(messages[index], message);
}

/**
 * The states just before and just after a message joined the thread, found by bisection.
 * @param {OpenThread} thread @param {Message} message @param {number} index
 */
async function around(thread, message, index) {
  const ids = thread.branches.path(thread.checkpointId);
  let [low, high] = [0, ids.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(await thread.stateAt(ids[middle]), message, index)) high = middle;
    else low = middle + 1;
  }
  const [before, after] = await Promise.all([low ? thread.stateAt(ids[low - 1]) : null, thread.stateAt(ids[low])]);
  return { before, after, afterId: ids[low] };
}

/** @param {OpenThread} thread @param {Message} message @param {number} index @param {string} text */
export async function editMessage(thread, message, index, text) {
  const { before, afterId } = await around(thread, message, index);
  const edited = withText(message, text);
  if (roleOf(message) === "human" && before?.metadata?.source === "input") {
    // The rest of that run's input is sent again as it was.
    const earlier = thread.messages.slice(0, index).filter((other, at) => !holds(before, other, at));
    return thread.start({ input: { ...before.tasks[0]?.result, messages: [...earlier, edited] } }, before);
  }
  if (!message.id)
    throw new Error("This message has no id, so the graph cannot replace it. Edit the state in the timeline instead.");
  return thread.fork(afterId, { messages: [edited] });
}

/** @param {OpenThread} thread @param {Message} message @param {number} index */
export async function retryMessage(thread, message, index) {
  const { before } = await around(thread, message, index);
  if (!before?.next.length) throw new Error("No step wrote this message, so there is nothing to run again.");
  return thread.start({}, before);
}
