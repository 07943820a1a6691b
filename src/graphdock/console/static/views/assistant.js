// One assistant: its settings as a form made from the graph's context schema, its versions and its graph.

import { path, read, write } from "../base/api.js";
import { h } from "../base/dom.js";
import { isDefault } from "../base/records.js";
import { go, href, setTitle } from "../base/router.js";
import { graphPanel } from "../chat/graph.js";
import { button, disclosure, iconButton, page, time, toast } from "../ui/controls.js";
import { confirmDelete, field, form } from "../ui/dialog.js";
import { jsonTree } from "../ui/json.js";
import { schemaForm } from "../ui/schema-form.js";

const VERSIONS_SHOWN = 1000;

/** @param {AssistantRecord} assistant @param {Schemas} schemas */
function settings(assistant, schemas) {
  const { assistant_id: id, graph_id, config } = assistant;
  const fixed = isDefault(assistant);
  const name = h("input", { value: fixed ? `${assistant.name} copy` : assistant.name, required: true });
  const description = h("textarea", { rows: 1 }, assistant.description);
  const context = schemaForm("Context", schemas.context_schema ?? schemas.config_schema, {
    ...config?.configurable,
    ...assistant.context,
  });
  const save = async () => {
    // The server mirrors `context` into `configurable`, and refuses the two together.
    const changes = {
      name: name.value,
      description: description.value,
      context: context.value(),
      config: { ...config, configurable: undefined },
    };
    const saved = await (fixed
      ? write("POST", "/assistants", { ...changes, graph_id })
      : write("PATCH", path`/assistants/${id}`, changes));
    toast(fixed ? `Created ${saved.name}.` : `Saved as version ${saved.version}.`);
    go(href("assistants", saved.assistant_id));
  };
  const note =
    fixed &&
    h(
      "p",
      { class: "muted" },
      "This is the graph's default assistant, which everyone shares. Your changes make a new one.",
    );
  const content = [
    note,
    field("Name", name),
    field("Description", description),
    h("h2", {}, "Context"),
    context.element,
  ];
  return h(
    "section",
    { class: "card padded stack" },
    h("h2", {}, "Settings"),
    form(content, fixed ? "Save as new assistant" : "Save as new version", save),
  );
}

/** @param {AssistantRecord} assistant @param {AssistantRecord[]} all */
function versions(assistant, all) {
  /** @param {number} version */
  const activate = async (version) => {
    await write("POST", path`/assistants/${assistant.assistant_id}/latest`, { version });
    toast(`Version ${version} is now in use.`);
    go(href("assistants", assistant.assistant_id));
  };
  const rows = all.map(({ version, name, description, context, config, created_at }) => {
    const current = version === assistant.version;
    const summary = [
      h("strong", {}, `Version ${version}`),
      current && h("span", { class: "tag" }, "in use"),
      h("span", { class: "figures" }, time(created_at)),
    ];
    const use =
      !current &&
      h(
        "div",
        {},
        button("Use this version", () => activate(version), { kind: "small" }),
      );
    return disclosure({ class: "version" }, summary, () => [
      jsonTree({ name, description, context, config: { ...config, configurable: undefined } }),
      use,
    ]);
  });
  return h("section", { class: "card padded", "aria-label": "Versions" }, h("h2", {}, "Versions"), rows);
}

/** @param {Visit} visit */
export async function assistantView({ id, signal }) {
  const url = path`/assistants/${id}`;
  /** @type {AssistantRecord} */
  const assistant = await read(url, signal);
  const [schemas, all] = await Promise.all([
    read(`${url}/schemas`, signal),
    read(`${url}/versions`, signal, { limit: VERSIONS_SHOWN }),
  ]);
  setTitle(assistant.name);
  const remove = () =>
    confirmDelete("assistant", "All its versions go with it. Its threads stay.", () =>
      write("DELETE", url).then(() => go(href("assistants"))),
    );
  const actions = [
    !isDefault(assistant) && iconButton("trash", "Delete assistant", remove),
    h("a", { class: "button", href: href("chat", "", { assistant: id }) }, "Chat"),
  ];
  const title = [h("a", { class: "crumb", href: href("assistants") }, "Assistants"), assistant.name];
  const side = h(
    "div",
    { class: "stack" },
    h("section", { class: "card drawing" }, graphPanel(id, signal)),
    versions(assistant, all),
  );
  return page(title, actions, h("div", { class: "split" }, settings(assistant, schemas), side));
}
