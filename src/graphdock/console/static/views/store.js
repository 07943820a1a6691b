// The store's items by namespace. A namespace's labels cannot hold a dot, so a dot joins them here.

import { read, write } from "../base/api.js";
import { keepFresh } from "../base/connection.js";
import { h, redrawChanged } from "../base/dom.js";
import { preview } from "../base/format.js";
import { metadataFilter } from "../base/records.js";
import { href, place } from "../base/router.js";
import { button, emptyState, iconButton, page, time } from "../ui/controls.js";
import { confirmDelete, field, formDialog } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { PagedList, table } from "../ui/list.js";
import { jsonField } from "../ui/schema-form.js";

const NAMESPACES_SHOWN = 200;
const REFRESH_MS = 15_000;

/** @param {string | null} dotted */
const labels = (dotted) => (dotted ? dotted.split(".") : []);

/** @param {StoreItem} [item] The item to change. Without it, a new one is made. */
function editItem(item) {
  const readonly = Boolean(item);
  const namespace = h("input", {
    class: "mono",
    required: true,
    readonly,
    value: item?.namespace.join(".") ?? place().query.get("namespace"),
    placeholder: "memories.ada",
  });
  const key = h("input", { class: "mono", required: true, readonly, value: item?.key });
  const value = jsonField("Value", item?.value, {
    rows: 6,
    required: true,
    placeholder: '{"text": "Prefers short answers"}',
  });
  const fields = [field("Namespace", namespace, "Labels, joined by dots."), field("Key", key), value.element];
  formDialog(item ? "Edit item" : "New item", fields, "Save", () =>
    write("PUT", "/store/items", { namespace: labels(namespace.value), key: key.value, value: value.value() }),
  );
}

/** @param {StoreItem} item */
function deleteItem({ namespace, key }) {
  confirmDelete("item", `${key} leaves ${namespace.join(".")}. This cannot be undone.`, () =>
    write("DELETE", "/store/items", { namespace, key }),
  );
}

/** The way down to the chosen namespace, and what lies one level below it. @param {string[]} chosen @param {AbortSignal} signal */
async function namespaceTree(chosen, signal) {
  const element = h("nav", { class: "namespaces", "aria-label": "Namespaces" });
  const show = redrawChanged(element, (/** @type {string[]} */ namespace) => {
    const current = namespace.join(".") === chosen.join(".") && "page";
    const link = h(
      "a",
      { class: "nav-link", href: href("store", "", { namespace: namespace.join(".") }), "aria-current": current },
      h("span", {}, namespace.at(-1) ?? "All namespaces"),
    );
    link.style.setProperty("--depth", String(namespace.length));
    return link;
  });
  const refresh = async () => {
    const { namespaces } = await read("/store/namespaces", signal, {
      prefix: chosen,
      max_depth: chosen.length + 1,
      limit: NAMESPACES_SHOWN,
    });
    const above = chosen.map((_, depth) => chosen.slice(0, depth + 1));
    show([[], ...above, ...namespaces.filter((/** @type {string[]} */ namespace) => namespace.length > chosen.length)]);
  };
  await refresh();
  keepFresh(refresh, REFRESH_MS, signal);
  return element;
}

/** @param {Visit} visit */
export async function storeView({ signal, query, session }) {
  const chosen = labels(query.get("namespace"));
  const tree = await namespaceTree(chosen, signal);
  /** @type {import("../ui/list.js").Column<StoreItem>[]} */
  const columns = [
    { title: "Key", kind: "w-m", cell: (item) => button(item.key, () => editItem(item), { kind: "link opens" }) },
    {
      title: "Namespace",
      kind: "w-m wide-only",
      cell: ({ namespace }) => h("code", { title: namespace.join(".") }, namespace.join(".")),
    },
    {
      title: "Value",
      cell: ({ value, score }) => [
        score != null && h("span", { class: "tag score", title: "Similarity" }, score.toFixed(2)),
        preview(value, 200),
      ],
    },
    { title: "Updated", kind: "w-xs wide-only", cell: (item) => time(item.updated_at) },
    { title: "", kind: "actions", cell: (item) => iconButton("trash", "Delete", () => deleteItem(item)) },
  ];
  const list = new PagedList({
    signal,
    body: table(columns),
    fetch: async (paging, filters) => {
      const typed = filters.get("q") ?? "";
      const filter = metadataFilter(typed);
      if (typed && !filter && !session.semantic_search)
        throw new Error("Search by meaning needs `store.index` in the config. Without it, search with field=value.");
      return (
        await read("/store/items/search", signal, {
          ...paging,
          namespace_prefix: chosen,
          filter,
          query: (!filter && typed) || null,
        })
      ).items;
    },
    // Each search by meaning is a call to the embedding model.
    live: (filters) => !filters.has("q"),
    empty: () => emptyState("store", "Nothing stored here", "What graphs remember across threads appears here."),
  });
  const search = list.searchBox(
    "Search the store",
    session.semantic_search ? "Search by meaning, or field=value" : "field=value",
  );
  const create = button([icon("plus"), "New item"], () => editItem(), { kind: "primary" });
  return page(
    "Store",
    create,
    h(
      "div",
      { class: "browser" },
      tree,
      h("div", { class: "stack" }, h("div", { class: "toolbar" }, search), list.element),
    ),
  );
}
