// Queries and names that several views share.

import { hasStatus, read } from "./api.js";
import { isObject, jsonOrText, preview, shortId } from "./format.js";

const PAGE = 100;

/** Whether this is a graph's own assistant, which the config file defines. @param {AssistantRecord} assistant */
export const isDefault = (assistant) => assistant.metadata.created_by === "system";

/**
 * Every assistant that the user may run: the graphs' own in the config's order, then the rest.
 * An auth handler may hide the graphs' own from a search, or refuse the search, and they can still be run.
 * @param {Pick<Visit, "signal" | "session">} visit
 * @returns {Promise<Assistant[]>}
 */
export async function allAssistants({ signal, session }) {
  const found = new Map(session.graphs.map((graph) => [graph.assistant_id, { ...graph, name: graph.graph_id }]));
  const select = ["assistant_id", "graph_id", "name", "description"];
  for (let offset = 0, more = true; more; offset += PAGE) {
    /** @type {Assistant[]} */
    const page = await read("/assistants/search", signal, { limit: PAGE, offset, select }).catch((error) => {
      if (hasStatus(error, 403)) return [];
      throw error;
    });
    for (const assistant of page) found.set(assistant.assistant_id, assistant);
    more = page.length === PAGE;
  }
  return [...found.values()];
}

/** @param {Assistant[]} assistants @param {string | undefined} id */
export function assistantName(assistants, id) {
  return assistants.find((assistant) => assistant.assistant_id === id)?.name ?? (id ? shortId(String(id)) : "");
}

/** How each unnamed thread begins. The server has to load a thread's messages to tell, so it is asked once. @type {Map<string, string>} */
const openings = new Map();

/** @param {Thread} thread */
const nameOf = ({ metadata }) => metadata.thread_name || metadata.title;

/**
 * Threads without their values, which may be megabytes each.
 * @param {Fields} query
 * @param {AbortSignal} signal
 */
export async function searchThreads(query, signal) {
  const select = ["thread_id", "status", "metadata", "updated_at", "interrupts"];
  /** @type {Thread[]} */
  const threads = await read("/threads/search", signal, { select, ...query });
  const ids = threads
    .filter((thread) => !nameOf(thread) && thread.metadata.graph_id && !openings.has(thread.thread_id))
    .map((thread) => thread.thread_id);
  const extract = { opening: "values.messages[0].content" };
  const found = ids.length
    ? await read("/threads/search", signal, { ids, limit: ids.length, select: ["thread_id", "status"], extract })
    : [];
  for (const {
    thread_id,
    status,
    extracted: { opening },
  } of found) {
    const text = Array.isArray(opening) ? opening.find((block) => block?.text)?.text : opening;
    if (text || status !== "busy") openings.set(thread_id, preview(text ?? ""));
  }
  return threads.map((thread) => ({
    ...thread,
    title: preview(nameOf(thread) || openings.get(thread.thread_id) || `Thread ${shortId(thread.thread_id)}`),
  }));
}

/** The filter that `key=value` or a JSON object spells, if `typed` is one of those. @param {string} typed */
export function metadataFilter(typed) {
  const pair = /^([\w.-]+)=(.+)$/.exec(typed);
  const filter = pair ? { [pair[1]]: jsonOrText(pair[2]) } : jsonOrText(typed);
  return isObject(filter) ? filter : null;
}

/**
 * Threads by what a person typed: a metadata filter, part of a name, or a whole id.
 * @param {string} typed
 * @param {Fields} query
 * @param {AbortSignal} signal
 */
export function findThreads(typed, query, signal) {
  const metadata = metadataFilter(typed);
  return searchThreads(
    { ...query, metadata: { ...query.metadata, ...metadata }, text: (!metadata && typed) || undefined },
    signal,
  );
}
