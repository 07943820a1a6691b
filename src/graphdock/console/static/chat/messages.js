// Messages in every shape that graphs keep and providers send, read into one. Nothing here touches the page.

import { isObject } from "../base/format.js";

/**
 * @typedef {{kind: "text" | "reasoning", text: string} | {kind: "image", url: string} | {kind: "data", value: any}} Content
 * @typedef {{kind: "call", name: string, args: any, result?: Message, waiting?: boolean}} Call
 * @typedef {Content | Call} Part
 */

const ROLES = new Map(
  Object.entries({
    user: "human",
    assistant: "ai",
    AIMessageChunk: "ai",
    ToolMessageChunk: "tool",
    developer: "system",
  }),
);
// These repeat what `tool_calls` holds.
const CALL_BLOCKS = [
  "tool_use",
  "tool_call",
  "tool_call_chunk",
  "function_call",
  "input_json_delta",
  "invalid_tool_call",
];
// In a chunk, these name the block; its other texts continue the block.
const IDENTIFYING = ["type", "id", "index", "name", "call_id", "model_provider", "model_name"];

/** @param {Message} message */
export function roleOf(message) {
  const role = String((message.type === "chat" ? message.role : (message.type ?? message.role)) ?? "ai");
  return ROLES.get(role) ?? role;
}

/** @param {unknown} value @returns {any[]} */
const listed = (value) => (Array.isArray(value) ? value : []);

/** @param {any} values @returns {Message[]} */
export function messagesOf(values) {
  return listed(values?.messages).map((entry) => {
    if (Array.isArray(entry)) return { role: entry[0], content: entry[1] };
    return isObject(entry) && "content" in entry ? /** @type {Message} */ (entry) : { type: "human", content: entry };
  });
}

/** @param {any} block @returns {Content[]} */
function readBlock(block) {
  if (typeof block === "string") return [{ kind: "text", text: block }];
  if (block == null || CALL_BLOCKS.includes(block.type)) return [];
  if (block.type === "text" || block.type === "output_text") return [{ kind: "text", text: String(block.text ?? "") }];
  if (block.type === "reasoning" || block.type === "thinking") {
    const summary = listed(block.summary)
      .map((part) => part?.text)
      .join("\n\n");
    return [{ kind: "reasoning", text: String(block.reasoning ?? block.thinking ?? summary) }];
  }
  if (block.type === "image" || block.type === "image_url") {
    const source = block.source ?? block;
    const data = source.base64 ?? source.data;
    const url = data
      ? `data:${source.mime_type ?? source.media_type};base64,${data}`
      : (block.image_url?.url ?? block.image_url ?? source.url);
    if (typeof url === "string") return [{ kind: "image", url }];
  }
  return [{ kind: "data", value: block }];
}

/** @param {Message} message @returns {Content[]} */
export function contentOf(message) {
  const thought = message.additional_kwargs?.reasoning_content;
  const blocks = [thought && { type: "reasoning", reasoning: thought }, message.content].flat();
  /** @type {Content[]} */
  const parts = [];
  for (const part of blocks.flatMap(readBlock)) {
    const last = parts.at(-1);
    if (!("text" in part)) parts.push(part);
    else if (last?.kind === part.kind) last.text += part.text;
    else if (part.text) parts.push(part);
  }
  return parts;
}

/** @param {Message} message */
export function textOf(message) {
  return contentOf(message)
    .flatMap((part) => (part.kind === "text" ? [part.text] : []))
    .join("\n\n");
}

/** The message with other text, and with its images and other blocks as they were. @param {Message} message @param {string} text */
export function withText(message, text) {
  const others = listed(message.content).filter((block) => readBlock(block)[0]?.kind !== "text");
  if (!others.length) return { ...message, content: text };
  // Providers want reasoning first and tool calls last.
  const thoughts = others.filter((block) => readBlock(block)[0]?.kind === "reasoning");
  return {
    ...message,
    content: [...thoughts, { type: "text", text }, ...others.filter((block) => !thoughts.includes(block))],
  };
}

/** A message's tool calls. While one streams, its `args` is the JSON text so far. @param {Message} message @returns {Fields[]} */
export function callsOf(message) {
  const chunks = listed(message.tool_call_chunks);
  return (chunks.length ? chunks : [...listed(message.tool_calls), ...listed(message.invalid_tool_calls)]).filter(
    isObject,
  );
}

/** @param {any} sum @param {any} chunk @returns {any} */
function append(sum, chunk) {
  if (sum == null || sum === "") return chunk;
  if (chunk == null || chunk === "") return sum;
  if (typeof sum === "string" && typeof chunk === "string") return sum + chunk;
  if (Array.isArray(sum) || Array.isArray(chunk)) {
    const merged = [sum].flat();
    for (const block of [chunk].flat()) {
      const at = block?.index == null ? -1 : merged.findIndex((other) => other?.index === block.index);
      if (at < 0) merged.push(block);
      else merged[at] = append(merged[at], block);
    }
    return merged;
  }
  if (!isObject(sum) || !isObject(chunk)) return chunk;
  const added = Object.entries(chunk).map(([key, value]) => [
    key,
    IDENTIFYING.includes(key) ? sum[key] || value : append(sum[key], value),
  ]);
  return { ...sum, ...Object.fromEntries(added) };
}

/** @param {Message | undefined} message What has streamed so far. @param {Message} chunk @returns {Message} */
export function withChunk(message, chunk) {
  if (!message || chunk.type !== "AIMessageChunk") return chunk;
  return { ...append(message, chunk), tool_calls: [], invalid_tool_calls: [] };
}

/** @param {Message[]} messages */
export function tokensOf(messages) {
  /** @param {"input_tokens" | "output_tokens"} key */
  const total = (key) => messages.reduce((sum, message) => sum + (Number(message.usage_metadata?.[key]) || 0), 0);
  return { input: total("input_tokens"), output: total("output_tokens") };
}

/**
 * The entries of a conversation: each tool result goes with the call that it answers.
 * @param {Message[]} messages
 * @returns {{index: number, message: Message, results: Map<string, Message>}[]}
 */
export function entriesOf(messages) {
  /** @type {Map<string | undefined, Map<string, Message>>} */
  const open = new Map();
  return messages.flatMap((message, index) => {
    const answered = message.tool_call_id;
    if (answered && open.get(answered)?.set(answered, message)) return [];
    const results = new Map();
    for (const call of callsOf(message)) open.set(call.id, results);
    return [{ index, message, results }];
  });
}
