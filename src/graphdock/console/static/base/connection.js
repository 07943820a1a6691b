// Whether the server answers. While it does not, one probe runs for the whole page and all readers wait for it.

import { API_ROOT } from "./router.js";

const PROBE_MS = 1000;

/** Fires `lost`, `restored`, `unauthorized`, and `changed` after the console has changed something. */
export const server = new EventTarget();

/** @type {Promise<void> | null} */
let probing = null;

/** @param {number} ms @returns {Promise<void>} */
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function probe() {
  server.dispatchEvent(new Event("lost"));
  for (let up = false; !up;) {
    await pause(PROBE_MS);
    const answer = fetch(`${API_ROOT}/console/icon.svg`, { cache: "no-store", signal: AbortSignal.timeout(5000) });
    up = await answer.then(
      (response) => response.ok,
      () => false,
    );
  }
  probing = null;
  server.dispatchEvent(new Event("restored"));
}

/** Report that the server did not answer. Resolves when it does again. */
export const reconnected = () => (probing ??= probe());

/**
 * Call `refresh` every `ms` while the tab is visible, and at once when it comes back or the console changed something.
 * Calls never overlap, and a slow one is repeated less often.
 * @param {(changed: boolean) => Promise<unknown>} refresh Is told whether the console changed something.
 * @param {number} ms
 * @param {AbortSignal} signal
 */
export function keepFresh(refresh, ms, signal) {
  let timer = setTimeout(tick, ms);
  let busy = false;
  let again = false;
  let changed = false;
  async function tick() {
    again = busy;
    if (busy || signal.aborted || document.hidden) return;
    clearTimeout(timer);
    busy = true;
    const started = performance.now();
    // What is on screen stays if a refresh fails, and the next one tries again.
    const refreshing = refresh(changed);
    changed = false;
    await refreshing.catch(() => {});
    busy = false;
    timer = setTimeout(tick, again ? 0 : Math.max(ms, Math.min(60_000, 10 * (performance.now() - started))));
  }
  document.addEventListener("visibilitychange", tick, { signal });
  server.addEventListener("changed", () => (changed = true), { signal });
  server.addEventListener("changed", tick, { signal });
}
