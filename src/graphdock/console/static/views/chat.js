// A thread, or a new one: the conversation, its input and the inspector.

import { path, read } from "../base/api.js";
import { fill, h } from "../base/dom.js";
import { allAssistants } from "../base/records.js";
import { go, href, setTitle } from "../base/router.js";
import { composer, takesMessages } from "../chat/composer.js";
import { Conversation } from "../chat/conversation.js";
import { inspector } from "../chat/inspector.js";
import { OpenThread } from "../chat/thread.js";
import { emptyState, iconButton, page, report, select } from "../ui/controls.js";
import { deleteThread, renameThread } from "./threads.js";

const LAST_ASSISTANT = "graphdock.assistant";

/** @param {string} title @param {string} text */
function deadEnd(title, text) {
  return page(
    "Chat",
    null,
    emptyState("chat", title, text, h("a", { class: "button", href: href("threads") }, "See all threads")),
  );
}

/** @param {Assistant[]} assistants @param {Fields} wanted */
function choose(assistants, { assistant_id, graph_id }) {
  return (
    assistants.find((one) => one.assistant_id === assistant_id) ??
    assistants.find((one) => one.graph_id === graph_id) ??
    assistants.at(0)
  );
}

/** @param {OpenThread} thread @param {Assistant[]} assistants @param {HTMLElement} toggle */
function header(thread, assistants, toggle) {
  const title = h("h1", { class: "grow" });
  /** @type {[string, string][]} */
  const options = assistants.map(({ assistant_id, name }) => [assistant_id, name]);
  const graphOf = (/** @type {string} */ id) => assistants.find((one) => one.assistant_id === id)?.graph_id;
  // A thread's state belongs to one graph, so an assistant of another starts a new thread.
  const picker = select("Assistant", options, thread.assistantId, (assistant) => {
    if (thread.id && graphOf(assistant) === graphOf(thread.assistantId)) thread.assistantId = assistant;
    else go(href("chat", "", { assistant }));
  });
  const actions = h(
    "div",
    { class: "row wide-only" },
    iconButton("edit", "Rename thread", () => thread.record && renameThread(thread.record)),
    iconButton("trash", "Delete thread", () =>
      deleteThread(thread.id, () => go(href("chat", "", { assistant: thread.assistantId }))),
    ),
  );
  const update = () => {
    const text = thread.record ? thread.record.title : "New chat";
    if (text === title.textContent) return;
    setTitle(fill(title, text).textContent);
    actions.hidden = !thread.record;
  };
  thread.addEventListener("change", update);
  update();
  return h("header", { class: "bar" }, title, actions, picker, toggle);
}

/** @param {Visit} visit */
export async function chatView({ id, query, signal, session }) {
  const thread = new OpenThread(id, id ? query.get("checkpoint") : null, signal);
  const [assistants, found] = await Promise.all([allAssistants({ signal, session }), !id || thread.refresh()]);
  if (!found) return deadEnd("There is no such thread", "It has been deleted, or it belongs to someone else.");
  const named = query.get("assistant") ?? sessionStorage.getItem(LAST_ASSISTANT);
  const assistant = choose(
    assistants,
    thread.record?.metadata.graph_id ? thread.record.metadata : { assistant_id: named, graph_id: named },
  );
  if (!assistant)
    return deadEnd("No assistant to chat with", "Add a graph under `graphs` in the project's config file.");
  thread.assistantId = assistant.assistant_id;
  sessionStorage.setItem(LAST_ASSISTANT, assistant.assistant_id);

  // A thread can be read even when its graph cannot be described.
  /** @type {Schemas} */
  const schemas = await read(path`/assistants/${assistant.assistant_id}/schemas`, signal).catch((error) => {
    report(error);
    return {};
  });
  const invitation = takesMessages(schemas)
    ? "Send a message to start a thread."
    : "Fill in the graph's input and run it.";
  const conversation = new Conversation(
    thread,
    emptyState("assistant", assistant.name, assistant.description || invitation),
  );
  const input = composer(thread, schemas);
  await conversation.open();
  const panel = inspector(thread);
  const main = h(
    "div",
    { class: "chat-main" },
    header(thread, assistants, panel.toggle),
    conversation.element,
    h("div", { class: "dock" }, input),
  );
  return h("div", { class: "chat" }, main, panel.element);
}
