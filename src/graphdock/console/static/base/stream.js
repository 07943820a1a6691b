// A run's events from its first one, each once and in order, across any number of dropped connections.

import { hasStatus, path, send } from "./api.js";
import { reconnected } from "./connection.js";
import { credentialHeaders } from "./credential.js";

// The server sends a heartbeat every 5 s, so a connection that is silent for this long is dead.
const SILENCE_MS = 20_000;

/**
 * The frames of a server-sent event stream. EventSource cannot send a credential's header.
 * @param {ReadableStream<Uint8Array<ArrayBuffer>>} body
 */
async function* frames(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  /** @type {Record<string, string>} */
  let frame = {};
  for (;;) {
    const watchdog = setTimeout(() => reader.cancel(), SILENCE_MS);
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    clearTimeout(watchdog);
    if (value === undefined) return;
    const lines = value.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) {
      const colon = line.indexOf(":");
      if (colon > 0) frame[line.slice(0, colon)] = line.slice(colon + 1).trim();
      if (colon >= 0) continue;
      if (frame.event) yield frame;
      frame = {};
    }
  }
}

/**
 * @param {string} threadId
 * @param {string} runId
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<{mode: string, namespace: string[], data: any}>}
 */
export async function* runEvents(threadId, runId, signal) {
  for (let position = "-1"; ; await reconnected()) {
    const headers = { ...credentialHeaders(), "Last-Event-ID": position };
    const url = path`/threads/${threadId}/runs/${runId}/stream`;
    const response = await send("GET", url, { headers, signal }).catch((error) => {
      if (!hasStatus(error, 0) && !hasStatus(error, 503)) throw error;
    });
    if (!response?.body) continue;
    for await (const frame of frames(response.body)) {
      position = frame.id ?? position;
      const [mode, ...namespace] = frame.event.split("|");
      if (mode === "end") return;
      yield { mode, namespace, data: JSON.parse(frame.data) };
    }
    signal.throwIfAborted();
  }
}
