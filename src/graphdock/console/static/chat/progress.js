// What a run has shown so far, folded from its events. It lasts until the stored state replaces it.

import { messagesOf, withChunk } from "./messages.js";

const NOTES_KEPT = 20;

export class Progress {
  /** The newest state that the run has sent, if any. @type {any} */
  values = undefined;
  /** Messages of the step that is executing, by id. @type {Map<string | undefined, Message>} */
  streamed = new Map();
  /** The path of each executing node, such as `child:leaf`, by task id. @type {Map<string, string>} */
  running = new Map();
  /** @type {Set<string>} */
  visited = new Set();
  /** The last custom events. @type {unknown[]} */
  notes = [];
  started = false;

  /** @param {Message[]} sent The input's messages, shown until the run's own state has them. */
  constructor(sent = []) {
    for (const message of sent) this.streamed.set(message.id, message);
  }

  /** @param {{mode: string, namespace: string[], data: any}} event */
  add({ mode, namespace, data }) {
    if (mode === "metadata") {
      // An attempt after a crash streams its step again.
      if (this.started) this.streamed.clear();
      this.started = true;
    } else if (mode === "values" && !namespace.length) {
      if (data?.__interrupt__) return;
      this.values = data;
      this.streamed.clear();
    } else if (mode === "messages") {
      const [chunk] = data;
      this.streamed.set(chunk.id, withChunk(this.streamed.get(chunk.id), chunk));
    } else if (mode === "messages/partial" || mode === "messages/complete") {
      for (const message of data) this.streamed.set(message.id, message);
    } else if (mode === "tasks") {
      const path = [
        ...namespace.map((part) => part.split(":")[0]).filter((name) => !/^\d+$/.test(name)),
        data.name,
      ].join(":");
      this.visited.add(path);
      if ("triggers" in data) this.running.set(data.id, path);
      else this.running.delete(data.id);
    } else if (mode === "custom") {
      this.notes = [...this.notes.slice(1 - NOTES_KEPT), data];
    }
  }

  /** @param {any} stored The state's values when the run was joined. */
  messages(stored) {
    const settled = messagesOf(this.values ?? stored);
    if (!this.streamed.size) return settled;
    const known = new Set(settled.map((message) => message.id));
    return [...settled, ...[...this.streamed.values()].filter((message) => !known.has(message.id))];
  }
}
