// Line icons on a 16 by 16 grid.

import { svg } from "../base/dom.js";

const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2z";

const PATHS = {
  alert: `${RING}M8 5v3.5M8 11v.01`,
  assistant: "M8 2l1.5 4.5L14 8l-4.5 1.5L8 14 6.5 9.5 2 8l4.5-1.5z",
  chart: "M2.5 2.5v11h11M5.5 10.5v-3M8.5 10.5v-6M11.5 10.5v-4",
  chat: "M4 2.5h8A1.5 1.5 0 0 1 13.5 4v5.5A1.5 1.5 0 0 1 12 11H6.5l-4 2.75V4A1.5 1.5 0 0 1 4 2.5z",
  check: "M3 8.5l3.25 3.25L13 4.5",
  clock: `${RING}M8 4.75V8l2.25 1.5`,
  close: "M4 4l8 8M12 4l-8 8",
  copy: "M6.5 5.5h6a1 1 0 0 1 1 1v6a1 1 0 0 1-1 1h-6a1 1 0 0 1-1-1v-6a1 1 0 0 1 1-1zM2.5 10V3.5a1 1 0 0 1 1-1H10",
  edit: "M2.5 13.5l.75-3 7.75-7.75L13.25 5 5.5 12.75zM9.5 4.25l2.25 2.25",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  fork: "M4.5 2.5v11M4.5 10c0-3 7-1 7-5V2.5M9.5 4.5l2-2 2 2",
  form: "M2.5 4.5h5M10.5 4.5h3M9 3v3M2.5 11.5h3M8.5 11.5h5M7 10v3",
  image: "M3.5 2.5h9a1 1 0 0 1 1 1v9a1 1 0 0 1-1 1h-9a1 1 0 0 1-1-1v-9a1 1 0 0 1 1-1zM3 12.5L10 7l3.5 3M5.75 5.75v.01",
  inbox: "M2 9l2-6h8l2 6v3a1 1 0 0 1-1 1H3a1 1 0 0 1-1-1zM2 9h3.5l1 1.5h3l1-1.5H14",
  left: "M10 4L6 8l4 4",
  list: "M6 4h7.5M6 8h7.5M6 12h7.5M2.75 4h.01M2.75 8h.01M2.75 12h.01",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  minus: "M3.5 8h9",
  panel: "M3 3h10a1 1 0 0 1 1 1v8a1 1 0 0 1-1 1H3a1 1 0 0 1-1-1V4a1 1 0 0 1 1-1zM9.75 3v10",
  pause: `${RING}M6.5 6v4M9.5 6v4`,
  play: "M4.5 2.75v10.5L13 8z",
  plus: "M8 3.5v9M3.5 8h9",
  retry: "M13 8a5 5 0 1 1-1.6-3.7L13 5.75M13 2.5v3.25H9.75",
  right: "M6 4l4 4-4 4",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5l3 3",
  send: "M8 13V3M3.75 7.25L8 3l4.25 4.25",
  signOut: "M6.5 13.5h-3a1 1 0 0 1-1-1v-9a1 1 0 0 1 1-1h3M6.5 8h7M11 5.25L13.75 8 11 10.75",
  stop: "M4.5 4.5h7v7h-7z",
  store: "M3 4c0-2.5 10-2.5 10 0S3 6.5 3 4v8c0 2.5 10 2.5 10 0V4M3 8c0 2.5 10 2.5 10 0",
  theme: `${RING}M8 2v12M8 5.5h5.4M8 8h6M8 10.5h5.4`,
  tool: "M5.5 4.5L2 8l3.5 3.5M10.5 4.5L14 8l-3.5 3.5",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg(
    "svg",
    { class: `icon icon-${name}`, viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
}
