import { read, write } from "../base/api.js";
import { h } from "../base/dom.js";
import { isDefault } from "../base/records.js";
import { go, href } from "../base/router.js";
import { button, emptyState, page, select, time } from "../ui/controls.js";
import { field, formDialog } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { PagedList, table } from "../ui/list.js";

/** @param {Session} session */
function createAssistant(session) {
  const graphs = session.graphs.map((graph) => graph.graph_id);
  const name = h("input", { required: true });
  const graph = select(
    "Graph",
    graphs.map((id) => [id, id]),
    graphs[0],
  );
  formDialog(
    "New assistant",
    [field("Name", name), field("Graph", graph, "You set its context next.")],
    "Create",
    async () => {
      const { assistant_id } = await write("POST", "/assistants", { graph_id: graph.value, name: name.value });
      go(href("assistants", assistant_id));
    },
  );
}

/** @param {Visit} visit */
export async function assistantsView({ signal, session }) {
  /** @type {import("../ui/list.js").Column<AssistantRecord>[]} */
  const columns = [
    {
      title: "Name",
      cell: (one) => [
        h("a", { class: "opens", href: href("assistants", one.assistant_id) }, one.name),
        isDefault(one) && h("span", { class: "tag" }, "default"),
      ],
    },
    { title: "Description", kind: "wide-only", cell: (one) => one.description },
    { title: "Graph", kind: "w-m", cell: (one) => h("code", {}, one.graph_id) },
    { title: "Version", kind: "w-xs wide-only", cell: (one) => `v${one.version}` },
    { title: "Updated", kind: "w-xs wide-only", cell: (one) => time(one.updated_at) },
    {
      title: "",
      kind: "actions",
      cell: (one) => h("a", { class: "button small", href: href("chat", "", { assistant: one.assistant_id }) }, "Chat"),
    },
  ];
  const list = new PagedList({
    signal,
    body: table(columns),
    fetch: (paging, query) => read("/assistants/search", signal, { ...paging, name: query.get("q") ?? undefined }),
    empty: () => emptyState("assistant", "No assistants yet", "An assistant is a graph with its own name and context."),
  });
  const create = button([icon("plus"), "New assistant"], () => createAssistant(session), { kind: "primary" });
  return page(
    "Assistants",
    create,
    h("div", { class: "toolbar" }, list.searchBox("Search assistants", "Name")),
    list.element,
  );
}
