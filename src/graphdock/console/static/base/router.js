// Every view has a URL under /console. Both roots come from this file's own address, so a path prefix needs no setting.

const HOME = new URL("../../../", import.meta.url).pathname;
export const API_ROOT = new URL("../../../..", import.meta.url).pathname.slice(0, -1);

/** Fires `visit` when another view is due, and `moved` whenever the address changes. */
export const router = new EventTarget();

/** @param {URLSearchParams} query @param {Fields} changes An empty value removes its key. */
function search(query, changes) {
  for (const [key, value] of Object.entries(changes)) {
    if (value) query.set(key, value);
    else query.delete(key);
  }
  return query.size ? `?${query}` : "";
}

/** @param {string} section @param {string} [id] @param {Fields} [query] */
export function href(section, id = "", query = {}) {
  return HOME + section + (id && `/${encodeURIComponent(id)}`) + search(new URLSearchParams(), query);
}

export function place() {
  const [section, id = ""] = location.pathname.slice(HOME.length).split("/");
  // URLSearchParams decodes a malformed escape where decodeURIComponent would throw.
  const decoded = new URLSearchParams(`id=${id.replace(/[+&]/g, encodeURIComponent)}`).get("id") ?? "";
  return { section: section || "chat", id: decoded, query: new URLSearchParams(location.search) };
}

function announceVisit() {
  router.dispatchEvent(new Event("visit"));
  router.dispatchEvent(new Event("moved"));
}

/** @param {string} url */
export function go(url) {
  if (url !== location.pathname + location.search) history.pushState(null, "", url);
  announceVisit();
}

/** Change the address and keep the view. @param {Fields} query @param {string} [path] */
export function remember(query, path = location.pathname) {
  history.replaceState(null, "", path + search(new URLSearchParams(location.search), query));
  router.dispatchEvent(new Event("moved"));
}

/** @param {string} title */
export function setTitle(title) {
  document.title = `${title} · graphdock`;
}

export function followLinks() {
  addEventListener("popstate", announceVisit);
  addEventListener("click", (event) => {
    const link = event.target instanceof Element && event.target.closest("a");
    if (!link || link.target || link.origin !== location.origin || !link.pathname.startsWith(HOME)) return;
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.pathname + link.search);
  });
}
