// The console's entry: signs in, then keeps the view that the address names on screen.

import { read } from "./base/api.js";
import { server } from "./base/connection.js";
import { forgetCredential } from "./base/credential.js";
import { fill, h } from "./base/dom.js";
import { API_ROOT, followLinks, href, place, router, setTitle } from "./base/router.js";
import { button, emptyState, errorState, iconButton, loadingState, page, updateTimes } from "./ui/controls.js";
import { assistantView } from "./views/assistant.js";
import { assistantsView } from "./views/assistants.js";
import { chatView } from "./views/chat.js";
import { cronsView } from "./views/crons.js";
import { inboxView } from "./views/inbox.js";
import { overviewView } from "./views/overview.js";
import { runsView } from "./views/runs.js";
import { sidebar } from "./views/sidebar.js";
import { signInView } from "./views/sign-in.js";
import { storeView } from "./views/store.js";
import { threadsView } from "./views/threads.js";

/** @typedef {(visit: Visit) => Promise<HTMLElement>} View */

// Most views are ready sooner, and going straight to them looks calmer than a flash of placeholders.
const PATIENCE_MS = 200;
const CHAT = ["assistants", "threads", "runs"];

/** `needs` names the route groups that `http.disable_*` may have removed. @type {(import("./views/sidebar.js").Section & {view: View, detail?: View, needs: string[]})[]} */
const SECTIONS = [
  { name: "chat", label: "New chat", symbol: "plus", view: chatView, needs: CHAT },
  { name: "inbox", label: "Inbox", symbol: "inbox", view: inboxView, needs: CHAT },
  {
    name: "threads",
    label: "Threads",
    symbol: "chat",
    view: threadsView,
    detail: chatView,
    needs: ["assistants", "threads"],
  },
  { name: "runs", label: "Runs", symbol: "play", view: runsView, needs: ["assistants", "runs"] },
  {
    name: "assistants",
    label: "Assistants",
    symbol: "assistant",
    view: assistantsView,
    detail: assistantView,
    needs: ["assistants"],
  },
  { name: "crons", label: "Crons", symbol: "clock", view: cronsView, needs: ["assistants", "runs"] },
  { name: "store", label: "Store", symbol: "store", view: storeView, needs: ["store"] },
  { name: "overview", label: "Overview", symbol: "chart", view: overviewView, needs: ["runs"] },
];

const root = /** @type {HTMLElement} */ (document.getElementById("app"));

/** @type {View} */
async function missingView() {
  const home = h("a", { class: "button", href: href("chat") }, "Start a chat");
  return page(
    "Not found",
    null,
    emptyState(
      "search",
      "There is no such page",
      "The address is wrong, or the server's config turns this part off.",
      home,
    ),
  );
}

/** @param {HTMLElement} within */
function focusStart(within) {
  // On a phone, focusing a field would raise the keyboard over what the person came to read.
  const field = matchMedia("(hover: none)").matches
    ? null
    : within.querySelector(/** @type {"input"} */ ("[data-focus]"));
  if (!document.querySelector("dialog")) (field ?? within).focus();
}

function signIn() {
  forgetCredential();
  setTitle("Sign in");
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  focusStart(fill(root, signInView(run)));
}

/** @param {Session} session */
function run(session) {
  const signedIn = new AbortController();
  const { signal } = signedIn;
  const sections = SECTIONS.filter(({ needs }) => !needs.some((group) => session.disabled.includes(group)));
  const main = h("main", { tabindex: -1 });
  let leaving = new AbortController();

  async function visit() {
    leaving.abort();
    const { signal: left } = (leaving = new AbortController());
    const { section: name, id, query } = place();
    const section = sections.find((one) => one.name === name);
    const view = (id ? section?.detail : section?.view) ?? missingView;
    const label = section?.label ?? "Not found";
    setTitle(label);
    showMenu(false);
    main.inert = true;
    const patience = setTimeout(() => left.aborted || fill(main, page(label, null, loadingState())), PATIENCE_MS);
    const content = await view({ id, query, signal: left, session }).catch((error) =>
      page(label, null, errorState(error, visit)),
    );
    clearTimeout(patience);
    if (left.aborted) return;
    main.inert = false;
    focusStart(fill(main, content));
  }

  function signOut() {
    signedIn.abort();
    leaving.abort();
    // Drafts are the user's too.
    sessionStorage.clear();
    signIn();
  }

  /** @param {boolean} open */
  function showMenu(open) {
    root.classList.toggle("menu-open", open);
    menu.ariaExpanded = String(open);
  }

  const menu = iconButton("menu", "Menu", () => showMenu(menu.ariaExpanded !== "true"), { kind: "quiet square menu" });
  const skip = button("Skip to content", () => focusStart(main), { kind: "skip" });
  fill(
    root,
    skip,
    menu,
    sidebar(sections, session, signOut, signal),
    h("div", { class: "scrim", onclick: () => showMenu(false) }),
    main,
  );
  addEventListener("keydown", ({ key }) => key === "Escape" && showMenu(false), { signal });
  router.addEventListener("visit", visit, { signal });
  server.addEventListener("unauthorized", signOut, { signal });
  visit();
}

async function start() {
  try {
    /** @type {Session} */
    const session = await read("/console/api/session");
    if (session.user === null) signIn();
    else run(session);
  } catch (error) {
    fill(root, h("main", { class: "sign-in" }, errorState(error, start)));
  }
}

const connection = /** @type {HTMLElement} */ (document.getElementById("connection"));
server.addEventListener("lost", () =>
  fill(connection, h("span", { class: "spinner" }), "Connection lost. Reconnecting…"),
);
server.addEventListener("restored", () => fill(connection));
// The icon's address is relative, and the browser would resolve it again after each move.
document.querySelector("link[rel=icon]")?.setAttribute("href", `${API_ROOT}/console/icon.svg`);
setInterval(updateTimes, 20_000);
followLinks();
start();
