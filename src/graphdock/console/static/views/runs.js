import { path, read, write } from "../base/api.js";
import { h } from "../base/dom.js";
import { asText, duration, preview, shortId } from "../base/format.js";
import { allAssistants, assistantName } from "../base/records.js";
import { href, remember } from "../base/router.js";
import { notice } from "../chat/outcome.js";
import { badge, button, emptyState, loadInto, page, time } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { jsonTree } from "../ui/json.js";
import { PagedList, table } from "../ui/list.js";

/** @param {Run} run */
const runPath = (run) => path`/threads/${run.thread_id}/runs/${run.run_id}`;

/** @param {Run} run */
const took = ({ started_at, ended_at }) =>
  started_at && ended_at ? duration(Math.max(0, Date.parse(ended_at) - Date.parse(started_at))) : "–";

/** @param {Run} run */
function cancelButton(run) {
  const unfinished = run.status === "pending" || run.status === "running";
  return unfinished && button("Cancel", () => write("POST", `${runPath(run)}/cancel?wait=1`), { kind: "small" });
}

/** @param {string} id @param {AbortSignal} signal */
function showRun(id, signal) {
  remember({ run: id });
  const body = loadInto(h("div", { class: "stack" }), async () => {
    /** @type {Run[]} */
    const [run] = await read("/runs/search", signal, { run_id: id });
    if (!run) return emptyState("play", "There is no such run", "It has been deleted, or it belongs to someone else.");
    const { kwargs, metadata, multitask_strategy } = await read(runPath(run), signal);
    const { run_id, thread_id, assistant_id, error } = run;
    const given = Object.entries(kwargs ?? {}).filter(([, value]) => value != null && value !== false);
    return [
      h(
        "div",
        { class: "row" },
        badge(run.status),
        h("span", { class: "grow muted" }, time(run.created_at), run.ended_at && ` · ${took(run)}`),
        h("a", { class: "button small", href: href("threads", thread_id) }, "Open thread"),
      ),
      error &&
        notice(
          "alert",
          [h("strong", {}, error.error), h("div", { class: "plain" }, asText(error.message))],
          null,
          "danger",
        ),
      jsonTree({ run_id, thread_id, assistant_id, multitask_strategy, ...Object.fromEntries(given), metadata }, 0),
    ];
  });
  dialog(`Run ${shortId(id)}`, () => body).addEventListener("close", () => signal.aborted || remember({ run: null }));
}

/** @param {Visit} visit */
export async function runsView({ signal, query, session }) {
  const assistants = await allAssistants({ signal, session });
  /** @type {import("../ui/list.js").Column<Run>[]} */
  const columns = [
    {
      title: "Run",
      kind: "w-xs",
      cell: ({ run_id }) => button(shortId(run_id), () => showRun(run_id, signal), { kind: "link opens mono" }),
    },
    { title: "Status", kind: "w-s", cell: (run) => badge(run.status) },
    { title: "Assistant", kind: "w-m wide-only", cell: (run) => assistantName(assistants, run.assistant_id) },
    {
      title: "Error",
      kind: "wide-only failure",
      cell: ({ error }) => error && preview(`${error.error}: ${error.message}`, 200),
    },
    {
      title: "Thread",
      kind: "w-xs wide-only",
      cell: ({ thread_id }) => h("a", { class: "mono", href: href("threads", thread_id) }, shortId(thread_id)),
    },
    { title: "Updated", kind: "w-xs", cell: (run) => time(run.ended_at ?? run.started_at ?? run.created_at) },
    { title: "Duration", kind: "w-xs number wide-only", cell: took },
    { title: "", kind: "actions", cell: cancelButton },
  ];
  const list = new PagedList({
    signal,
    body: table(columns),
    fetch: async (paging, query) => {
      const filters = { ...paging, status: query.get("status"), assistant_id: query.get("assistant") };
      const id = query.get("q");
      const ofThread = await read("/runs/search", signal, { ...filters, thread_id: id });
      return id && !ofThread.length ? read("/runs/search", signal, { ...filters, run_id: id }) : ofThread;
    },
    empty: () =>
      emptyState("play", "No runs yet", "Each time a graph executes, from here or from any client, it is listed here."),
  });
  const statuses = ["pending", "running", "success", "error", "timeout", "interrupted"];
  const filters = [
    list.searchBox("Search runs", "A whole run id or thread id"),
    list.statusFilter(statuses),
    list.assistantFilter(assistants),
  ];
  const opened = query.get("run");
  if (opened) showRun(opened, signal);
  return page("Runs", null, h("div", { class: "toolbar" }, filters), list.element);
}
