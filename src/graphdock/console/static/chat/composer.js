// The input of a run: a message box, or for a graph without `messages` a form made from its input schema.

import { fill, h, uuid } from "../base/dom.js";
import { button, iconButton, report } from "../ui/controls.js";
import { form } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { resolve, schemaForm } from "../ui/schema-form.js";

/** @import { OpenThread } from "./thread.js" */

const MAX_IMAGE_MB = 10;

/** @param {File} file @returns {Promise<string>} */
function dataUrl(file) {
  return new Promise((done, failed) => {
    const reader = new FileReader();
    reader.onload = () => done(String(reader.result));
    reader.onerror = () => failed(reader.error);
    reader.readAsDataURL(file);
  });
}

function attachments() {
  const element = h("div", { class: "attachments" });
  /** @type {string[]} */
  let urls = [];
  /** @param {string[]} next */
  const set = (next) => {
    urls = next;
    const remove = (/** @type {number} */ at) =>
      iconButton("close", "Remove image", () => set(urls.filter((_, other) => other !== at)), { kind: "square" });
    fill(
      element,
      urls.map((url, at) => h("div", {}, h("img", { src: url, alt: "Attached image" }), remove(at))),
    );
  };
  /** @param {FileList | null | undefined} files */
  const add = async (files) => {
    for (const file of [...(files ?? [])]) {
      if (!file.type.startsWith("image/")) throw new Error(`${file.name} is not an image.`);
      if (file.size > MAX_IMAGE_MB * 2 ** 20) throw new Error(`${file.name} is larger than ${MAX_IMAGE_MB} MB.`);
      const url = await dataUrl(file);
      set([...urls, url]);
    }
  };
  return { element, set, add, urls: () => urls };
}

/** Show `stop` in place of `start` while a run is going. @param {OpenThread} thread @param {HTMLElement} start */
function stopButton(thread, start) {
  const stop = button([icon("stop"), "Stop"], () => thread.stop());
  const update = () => {
    start.hidden = thread.progress !== null;
    stop.hidden = !start.hidden;
  };
  thread.addEventListener("change", update);
  update();
  return stop;
}

/** @param {OpenThread} thread @param {Schema} schema */
function messageBox(thread, schema) {
  const draftKey = () => `graphdock.draft.${thread.id}`;
  const text = h(
    "textarea",
    { "aria-label": "Message", placeholder: "Write a message…", rows: 1, "data-focus": true },
    sessionStorage.getItem(draftKey()),
  );
  const images = attachments();
  const picker = h("input", { type: "file", accept: "image/*", multiple: true, hidden: true });
  const { messages, ...others } = resolve(schema, schema).properties ?? {};
  const extra = Object.keys(others).length
    ? schemaForm("Other input", { $defs: schema.$defs, properties: others })
    : null;
  const extraPanel = h("div", { class: "extra", hidden: true }, extra?.element);
  const flipExtra = () => {
    extraPanel.hidden = !extraPanel.hidden;
    extraToggle.ariaExpanded = String(!extraPanel.hidden);
  };
  const extraToggle = iconButton("form", "Other input", flipExtra, { "aria-expanded": "false", hidden: !extra });

  async function submit() {
    const [typed, urls] = [text.value, images.urls()];
    if (thread.progress || (!typed.trim() && !urls.length)) return;
    const blocks = urls.map((url) => ({ type: "image_url", image_url: { url } }));
    const content = blocks.length ? [...(typed ? [{ type: "text", text: typed }] : []), ...blocks] : typed;
    const input = { ...extra?.value(), messages: [{ type: "human", content, id: uuid() }] };
    sessionStorage.removeItem(draftKey());
    text.value = "";
    images.set([]);
    await thread.start({ input }).catch((error) => {
      text.value = typed + text.value;
      images.set(urls);
      throw error;
    });
  }

  const send = button([icon("send"), "Send"], submit, { kind: "primary" });
  // Whatever started the run, such as an approval's button, is about to leave the page with the focus.
  thread.addEventListener("started", () => matchMedia("(hover: none)").matches || text.focus());
  text.addEventListener("input", () => sessionStorage.setItem(draftKey(), text.value));
  text.addEventListener("paste", (event) => images.add(event.clipboardData?.files).catch(report));
  text.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && thread.progress) thread.stop().catch(report);
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit().catch(report);
  });
  picker.addEventListener("change", () =>
    images
      .add(picker.files)
      .catch(report)
      .finally(() => (picker.value = "")),
  );
  const tools = [iconButton("image", "Attach an image", () => picker.click()), extraToggle, picker];
  const actions = h("div", { class: "row" }, tools, h("span", { class: "grow" }), stopButton(thread, send), send);
  return h("div", { class: "composer" }, extraPanel, images.element, text, actions);
}

/** @param {OpenThread} thread @param {Schema} schema */
function inputForm(thread, schema) {
  const editor = schemaForm("Input", schema);
  const element = form(h("div", { class: "extra" }, editor.element), "Run", () =>
    thread.start({ input: editor.value() }),
  );
  const run = /** @type {HTMLElement} */ (element.lastElementChild?.lastElementChild);
  run.before(stopButton(thread, run));
  return h("div", { class: "composer structured" }, element);
}

/** Most graphs do, so one without a schema is taken to. @param {Schemas} schemas */
export function takesMessages({ input_schema, state_schema }) {
  const schema = input_schema ?? state_schema;
  return !schema || Boolean(resolve(schema, schema).properties?.messages);
}

/** @param {OpenThread} thread @param {Schemas} schemas */
export function composer(thread, schemas) {
  const schema = schemas.input_schema ?? schemas.state_schema ?? {};
  return takesMessages(schemas) ? messageBox(thread, schema) : inputForm(thread, schema);
}
