// The navigation, with the inbox's count and the newest threads.

import { read } from "../base/api.js";
import { keepFresh } from "../base/connection.js";
import { fill, h, redrawChanged } from "../base/dom.js";
import { compact } from "../base/format.js";
import { searchThreads } from "../base/records.js";
import { href, place, router } from "../base/router.js";
import { button, iconButton, report } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { openPalette } from "./palette.js";
import { logo } from "./sign-in.js";

/** @typedef {{name: string, label: string, symbol: import("../ui/icons.js").IconName}} Section */

const RECENT = 15;
const REFRESH_MS = 5000;
const THEMES = ["system", "light", "dark"];

function themeButton() {
  const { dataset } = document.documentElement;
  const label = () => `Theme: ${dataset.theme}`;
  const element = iconButton("theme", label(), () => {
    dataset.theme = THEMES[(THEMES.indexOf(dataset.theme ?? "") + 1) % THEMES.length];
    localStorage.setItem("graphdock.theme", dataset.theme);
    element.title = element.ariaLabel = label();
  });
  return element;
}

/** @param {Section[]} sections @param {Session} session @param {() => void} signOut @param {AbortSignal} signal */
export function sidebar(sections, session, signOut, signal) {
  const waiting = h("span", { class: "count" });
  const destinations = sections.map(({ name, label, symbol }) => ({ name, label, symbol, url: href(name) }));
  const links = destinations.map(({ name, label, symbol, url }) =>
    h("a", { class: "nav-link", href: url }, icon(symbol), h("span", {}, label), name === "inbox" && waiting),
  );
  const recent = h("div");
  const showRecent = redrawChanged(recent, (/** @type {string[]} */ [id, title, status]) =>
    h(
      "a",
      { class: "nav-link", href: href("threads", id), title },
      h("span", {}, title),
      status !== "idle" && h("i", { class: "dot", "data-status": status, role: "img", "aria-label": status }),
    ),
  );
  const shortcut = /Mac/.test(navigator.userAgent) ? "⌘K" : "Ctrl K";
  const element = h(
    "div",
    { class: "sidebar" },
    h("header", {}, logo(), "graphdock", h("small", {}, session.version)),
    button(
      [icon("search"), h("span", { class: "grow" }, "Go to…"), h("kbd", {}, shortcut)],
      () => openPalette(destinations, session),
      { kind: "finder" },
    ),
    h("nav", { "aria-label": "Views" }, links),
    h("nav", { class: "recent", "aria-label": "Recent threads" }, h("h2", {}, "Recent"), recent),
    h(
      "footer",
      {},
      h("span", { class: "grow" }, session.auth ? session.user : location.host),
      themeButton(),
      session.auth && iconButton("signOut", "Sign out", signOut),
    ),
  );

  function markCurrent() {
    const { section, id } = place();
    const all = [...element.querySelectorAll("a")];
    const current =
      all.find((link) => link.pathname === href(section, id)) ?? all.find((link) => link.pathname === href(section));
    for (const link of all) link.ariaCurrent = link === current ? "page" : null;
  }

  async function refresh() {
    const [threads, count] = await Promise.all([
      searchThreads({ limit: RECENT }, signal),
      read("/threads/count", signal, { waiting: true }),
    ]);
    showRecent(threads.map((thread) => [thread.thread_id, thread.title, thread.status]));
    fill(waiting, count > 0 && compact(count));
    markCurrent();
  }

  /** @param {KeyboardEvent} event */
  function onShortcut(event) {
    if (event.key !== "k" || !(event.metaKey || event.ctrlKey)) return;
    event.preventDefault();
    if (!document.querySelector("dialog")) openPalette(destinations, session);
  }

  addEventListener("keydown", onShortcut, { signal });
  router.addEventListener("moved", markCurrent, { signal });
  markCurrent();
  if (!session.disabled.includes("threads")) {
    refresh().catch(report);
    keepFresh(refresh, REFRESH_MS, signal);
  }
  return element;
}
