import { path, write } from "../base/api.js";
import { h } from "../base/dom.js";
import { shortId } from "../base/format.js";
import { allAssistants, assistantName, findThreads } from "../base/records.js";
import { href } from "../base/router.js";
import { badge, emptyState, iconButton, page, time } from "../ui/controls.js";
import { confirmDelete, field, formDialog } from "../ui/dialog.js";
import { PagedList, table } from "../ui/list.js";

/** @param {Thread} thread */
export function renameThread(thread) {
  const name = h("input", { value: thread.title, required: true });
  const save = () => write("PATCH", path`/threads/${thread.thread_id}`, { metadata: { thread_name: name.value } });
  formDialog("Rename thread", field("Name", name), "Rename", save);
}

/** @param {string} id @param {() => unknown} [then] */
export function deleteThread(id, then) {
  confirmDelete("thread", "Its messages, checkpoints and runs go with it. This cannot be undone.", () =>
    write("DELETE", path`/threads/${id}`).then(then),
  );
}

/** @param {Visit} visit */
export async function threadsView({ signal, session }) {
  const assistants = await allAssistants({ signal, session });
  /** @type {import("../ui/list.js").Column<Thread>[]} */
  const columns = [
    {
      title: "Thread",
      cell: (thread) => h("a", { class: "opens", href: href("threads", thread.thread_id) }, thread.title),
    },
    { title: "Status", kind: "w-s", cell: (thread) => badge(thread.status) },
    {
      title: "Assistant",
      kind: "w-m wide-only",
      cell: ({ metadata }) => assistantName(assistants, metadata.assistant_id),
    },
    {
      title: "Id",
      kind: "w-xs wide-only",
      cell: ({ thread_id }) => h("code", { title: thread_id }, shortId(thread_id)),
    },
    { title: "Updated", kind: "w-xs wide-only", cell: (thread) => time(thread.updated_at) },
    {
      title: "",
      kind: "actions",
      cell: (thread) => [
        iconButton("edit", "Rename", () => renameThread(thread)),
        iconButton("trash", "Delete", () => deleteThread(thread.thread_id)),
      ],
    },
  ];
  const list = new PagedList({
    signal,
    body: table(columns),
    fetch: (paging, query) => {
      const assistant_id = query.get("assistant");
      const filters = {
        ...paging,
        status: query.get("status") ?? undefined,
        metadata: assistant_id ? { assistant_id } : {},
      };
      return findThreads(query.get("q") ?? "", filters, signal);
    },
    live: (query) => !query.has("q"),
    empty: () =>
      emptyState(
        "chat",
        "No threads yet",
        "A thread holds one conversation or job, from here or from any client.",
        h("a", { class: "button primary", href: href("chat") }, "Start a chat"),
      ),
  });
  const filters = [
    list.searchBox("Search threads", "Name, id or key=value"),
    list.statusFilter(["idle", "busy", "interrupted", "error"]),
    list.assistantFilter(assistants),
  ];
  return page("Threads", null, h("div", { class: "toolbar" }, filters), list.element);
}
