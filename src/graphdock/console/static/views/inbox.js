// Every thread that waits for a person, each with the cards that answer it.

import { h, redrawChanged } from "../base/dom.js";
import { allAssistants, assistantName, findThreads } from "../base/records.js";
import { href } from "../base/router.js";
import { approvalCard } from "../chat/approval.js";
import { notice } from "../chat/outcome.js";
import { startRun } from "../chat/thread.js";
import { button, emptyState, page, time, toast } from "../ui/controls.js";
import { PagedList } from "../ui/list.js";

/** @param {Assistant[]} assistants @param {Thread} thread */
function waitingThread(assistants, thread) {
  const { assistant_id, graph_id } = thread.metadata;
  /** @param {Fields} [command] */
  const resume = async (command) => {
    await startRun(thread.thread_id, { assistant_id: assistant_id ?? graph_id, command });
    toast("The thread is running again.");
  };
  const cards = Object.values(thread.interrupts ?? {})
    .flat()
    .map((interrupt) => approvalCard(interrupt, resume));
  const title = h("a", { class: "grow", href: href("threads", thread.thread_id) }, thread.title);
  return h(
    "article",
    { class: "card waiting" },
    h(
      "header",
      {},
      title,
      h("span", { class: "muted" }, assistantName(assistants, assistant_id), " · ", time(thread.updated_at)),
    ),
    cards.length
      ? cards
      : notice(
          "pause",
          "Paused before its next step.",
          button("Continue", () => resume()),
        ),
  );
}

/** @param {Visit} visit */
export async function inboxView({ signal, session }) {
  const assistants = await allAssistants({ signal, session });
  const element = h("div", { class: "stack" });
  const list = new PagedList({
    signal,
    size: 20,
    body: {
      element,
      show: redrawChanged(element, (/** @type {Thread} */ thread) => waitingThread(assistants, thread)),
    },
    fetch: (paging, query) => findThreads(query.get("q") ?? "", { ...paging, waiting: true }, signal),
    empty: () =>
      emptyState(
        "inbox",
        "Nothing waits for you",
        "When a graph stops to ask for approval or an answer, its thread appears here.",
      ),
  });
  return page(
    "Inbox",
    null,
    h(
      "div",
      { class: "narrow stack" },
      h("div", { class: "toolbar" }, list.searchBox("Search the inbox", "Name, id or key=value")),
      list.element,
    ),
  );
}
