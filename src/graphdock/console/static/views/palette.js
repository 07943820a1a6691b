// Go to any view, assistant or thread by typing its name.

import { fill, h } from "../base/dom.js";
import { allAssistants, findThreads } from "../base/records.js";
import { go, href } from "../base/router.js";
import { report } from "../ui/controls.js";
import { showModal } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";

/** @typedef {{label: string, url: string, symbol: import("../ui/icons.js").IconName}} Destination */

const TYPING_MS = 150;
const OF_A_KIND = 8;

/** @param {Destination[]} sections @param {Session} session */
export function openPalette(sections, session) {
  const closing = new AbortController();
  const input = h("input", {
    role: "combobox",
    "aria-label": "Go to",
    "aria-controls": "destinations",
    "aria-expanded": "true",
    placeholder: "Go to a view, assistant or thread…",
  });
  const list = h("ul", { id: "destinations", role: "listbox", "aria-label": "Destinations" });
  /** @type {Record<"assistants" | "threads" | "shown", Destination[]>} */
  const found = { assistants: [], threads: [], shown: [] };
  let chosen = 0;
  let timer = 0;

  function draw() {
    const matches = (/** @type {Destination} */ { label }) =>
      label.toLowerCase().includes(input.value.trim().toLowerCase());
    found.shown = [
      ...sections.filter(matches),
      ...found.assistants.filter(matches).slice(0, OF_A_KIND),
      ...found.threads,
    ];
    const options = found.shown.map(({ label, url, symbol }, at) =>
      h(
        "li",
        {
          id: `destination-${at}`,
          role: "option",
          class: "nav-link",
          "aria-selected": String(at === chosen),
          onclick: () => go(url),
        },
        icon(symbol),
        h("span", {}, label),
      ),
    );
    fill(list, options.length ? options : h("li", { class: "nav-link" }, "Nothing matches"));
    input.setAttribute("aria-activedescendant", `destination-${chosen}`);
    options[chosen]?.scrollIntoView({ block: "nearest" });
  }

  async function searchThreads() {
    const typed = input.value;
    const threads = await findThreads(typed.trim(), { limit: OF_A_KIND }, closing.signal);
    if (typed !== input.value) return;
    found.threads = threads.map((thread) => ({
      label: thread.title,
      url: href("threads", thread.thread_id),
      symbol: "chat",
    }));
    draw();
  }

  input.addEventListener("input", () => {
    [chosen, found.threads] = [0, []];
    draw();
    clearTimeout(timer);
    timer = setTimeout(() => searchThreads().catch(report), TYPING_MS);
  });
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Enter" && found.shown[chosen]) go(found.shown[chosen].url);
    else if (step) chosen = (chosen + step + found.shown.length) % found.shown.length || 0;
    else return;
    event.preventDefault();
    draw();
  });
  const element = h("dialog", { class: "palette", "aria-label": "Go to", onclose: () => closing.abort() }, input, list);
  element.addEventListener("click", ({ target }) => target === element && element.close());
  showModal(element);
  draw();
  allAssistants({ signal: closing.signal, session }).then((assistants) => {
    found.assistants = assistants.map(({ name, assistant_id }) => ({
      label: `Chat with ${name}`,
      url: href("chat", "", { assistant: assistant_id }),
      symbol: "assistant",
    }));
    draw();
  }, report);
}
