import { path, read, write } from "../base/api.js";
import { h } from "../base/dom.js";
import { preview, shortId } from "../base/format.js";
import { allAssistants, assistantName, metadataFilter } from "../base/records.js";
import { href } from "../base/router.js";
import { badge, button, emptyState, iconButton, page, select, time } from "../ui/controls.js";
import { confirmDelete, field, formDialog } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { PagedList, table } from "../ui/list.js";
import { jsonField } from "../ui/schema-form.js";

const EXAMPLE_INPUT = { messages: [{ role: "user", content: "Write the daily report." }] };

/** @param {Cron} cron */
const cronPath = (cron) => path`/runs/crons/${cron.cron_id}`;

/** @param {Assistant[]} assistants @param {Cron} [cron] The cron to change. Without it, a new one is made. */
function editCron(assistants, cron) {
  const assistant = select(
    "Assistant",
    assistants.map((one) => [one.assistant_id, one.name]),
    "",
  );
  const schedule = h("input", { class: "mono", required: true, value: cron?.schedule, placeholder: "0 9 * * 1-5" });
  const zone = h("input", {
    required: true,
    value: cron ? (cron.timezone ?? "UTC") : Intl.DateTimeFormat().resolvedOptions().timeZone,
  });
  const input = jsonField("Input", cron ? cron.payload.input : EXAMPLE_INPUT);
  const fields = [
    !cron && field("Assistant", assistant),
    field("Schedule", schedule, "Minute, hour, day of the month, month, day of the week."),
    field("Time zone", zone),
    input.element,
  ];
  formDialog(cron ? "Edit cron" : "New cron", fields, cron ? "Save" : "Create", () => {
    const settings = { schedule: schedule.value.trim(), timezone: zone.value.trim(), input: input.value() };
    // Keeping each run's thread is what lets a person read the result here.
    return cron
      ? write("PATCH", cronPath(cron), settings)
      : write("POST", "/runs/crons", { ...settings, assistant_id: assistant.value, on_run_completed: "keep" });
  });
}

/** @param {Cron} cron */
function actions(cron) {
  const flip = () => write("PATCH", cronPath(cron), { enabled: !cron.enabled });
  const remove = () =>
    confirmDelete("cron", "It will not fire again. The threads of its runs stay.", () =>
      write("DELETE", cronPath(cron)),
    );
  return [
    cron.enabled ? iconButton("pause", "Pause", flip) : iconButton("play", "Resume", flip),
    iconButton("trash", "Delete", remove),
  ];
}

/** @param {Visit} visit */
export async function cronsView({ signal, session }) {
  const assistants = await allAssistants({ signal, session });
  /** @type {import("../ui/list.js").Column<Cron>[]} */
  const columns = [
    {
      title: "Schedule",
      cell: (cron) => [
        button(cron.schedule, () => editCron(assistants, cron), { kind: "link opens mono" }),
        h("span", { class: "tag" }, cron.timezone ?? "UTC"),
      ],
    },
    {
      title: "Status",
      kind: "w-s",
      cell: (cron) => badge(!cron.enabled ? "paused" : cron.next_run_date ? "active" : "ended"),
    },
    { title: "Assistant", kind: "w-m wide-only", cell: (cron) => assistantName(assistants, cron.assistant_id) },
    {
      title: "Input",
      kind: "wide-only",
      cell: ({ payload: { input } }) => preview(input?.messages?.[0]?.content ?? input ?? ""),
    },
    {
      title: "Thread",
      kind: "w-s wide-only",
      cell: ({ thread_id: id }) =>
        id ? h("a", { class: "mono", href: href("threads", id) }, shortId(id)) : "New each run",
    },
    { title: "Next run", kind: "w-xs wide-only", cell: (cron) => time(cron.enabled ? cron.next_run_date : null) },
    { title: "", kind: "actions", cell: actions },
  ];
  const create = button([icon("plus"), "New cron"], () => editCron(assistants), { kind: "primary" });
  const list = new PagedList({
    signal,
    body: table(columns),
    fetch: (paging, query) => {
      const [status, typed] = [query.get("status"), query.get("q") ?? ""];
      const metadata = metadataFilter(typed);
      const filters = {
        assistant_id: query.get("assistant"),
        enabled: status ? status === "active" : null,
        metadata,
        thread_id: (!metadata && typed) || null,
      };
      return read("/runs/crons/search", signal, { ...paging, ...filters });
    },
    empty: () => emptyState("clock", "No crons yet", "A cron runs an assistant on a schedule."),
  });
  const filters = [
    list.searchBox("Search crons", "Thread id or key=value"),
    list.statusFilter(["active", "paused"]),
    list.assistantFilter(assistants),
  ];
  return page("Crons", create, h("div", { class: "toolbar" }, filters), list.element);
}
