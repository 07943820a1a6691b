import { read } from "../base/api.js";
import { keepFresh } from "../base/connection.js";
import { h, redrawChanged } from "../base/dom.js";
import { compact, count, duration } from "../base/format.js";
import { href, remember } from "../base/router.js";
import { chart } from "../ui/chart.js";
import { badge, page, report, segmented, time } from "../ui/controls.js";
import { table } from "../ui/list.js";

/**
 * @typedef {{runs: number, errors: number, p50_ms: number | null, p95_ms: number | null}} Figures
 * @typedef {{instance_id: string, role: string, started_at: string, alive: boolean, running: number}} Instance
 * @typedef {{queue: {pending: number, running: number}, instances: Instance[] | null, total: Figures, series: (Figures & {start: string})[]}} Overview
 */

const REFRESH_MS = 5000;
/** @type {[string, string][]} */
const WINDOWS = [
  ["1h", "1 hour"],
  ["24h", "24 hours"],
  ["7d", "7 days"],
];

/** @param {Overview} overview */
function tiles({ queue, total }) {
  const rate = total.runs ? `${Number(((100 * total.errors) / total.runs).toFixed(1))}% of runs` : "No runs";
  return [
    ["Running", count(queue.running), "Executing now", "running"],
    ["Queued", count(queue.pending), "Waiting to start", "pending"],
    ["Runs", count(total.runs), "Ended in this period", ""],
    ["Errors", count(total.errors), rate, "error"],
    [
      "Median latency",
      total.p50_ms === null ? "–" : duration(total.p50_ms),
      total.p95_ms === null ? "No runs" : `95% within ${duration(total.p95_ms)}`,
      "",
    ],
  ];
}

/** @param {Overview} overview @param {string} window @returns {Omit<Parameters<typeof chart>[0], "format">[]} */
function charts({ series }, window) {
  const clock = new Intl.DateTimeFormat(undefined, {
    weekday: window === "1h" ? undefined : "short",
    hour: "numeric",
    minute: "2-digit",
  });
  const times = series.map(({ start }) => clock.format(new Date(start)));
  /** @param {string} name @param {string} tone @param {keyof Figures} key */
  const of = (name, tone, key) => ({ name, tone, values: series.map((bucket) => bucket[key]) });
  return [
    { title: "Runs", kind: "bars", times, series: [of("Runs", "accent", "runs")] },
    { title: "Errors", kind: "bars", times, series: [of("Errors", "danger", "errors")] },
    {
      title: "Latency",
      kind: "lines",
      times,
      series: [of("Median", "accent", "p50_ms"), of("95th percentile", "warning", "p95_ms")],
    },
  ];
}

/** @param {Visit} visit */
export async function overviewView({ signal, query }) {
  let window = WINDOWS.find(([name]) => name === query.get("window"))?.[0] ?? "1h";
  const [tileRow, chartGrid] = [h("div", { class: "tiles" }), h("div", { class: "charts" })];
  const showTiles = redrawChanged(tileRow, (/** @type {string[]} */ [label, value, note, status]) =>
    h(
      "a",
      { class: "card tile", href: href("runs", "", { status }) },
      h("span", {}, label),
      h("strong", {}, value),
      h("small", {}, note),
    ),
  );
  const showCharts = redrawChanged(chartGrid, (/** @type {ReturnType<typeof charts>[0]} */ one) =>
    chart({ ...one, format: one.kind === "bars" ? compact : duration }),
  );
  /** @type {import("../ui/list.js").Column<Instance>[]} */
  const columns = [
    { title: "Instance", cell: ({ instance_id }) => h("code", { title: instance_id }, instance_id) },
    { title: "Status", kind: "w-s", cell: ({ alive }) => badge(alive ? "alive" : "silent") },
    { title: "Role", kind: "w-m wide-only", cell: ({ role }) => (role === "all" ? "API and worker" : role) },
    { title: "Started", kind: "w-s wide-only", cell: ({ started_at }) => time(started_at) },
    { title: "Running", kind: "w-s number", cell: ({ running }) => count(running) },
  ];
  const instances = table(columns);

  async function refresh() {
    const asked = window;
    /** @type {Overview} */
    const overview = await read(`/overview?window=${asked}`, signal);
    if (asked !== window) return;
    showTiles(tiles(overview));
    showCharts(charts(overview, window));
    instances.element.hidden = !overview.instances;
    instances.show(overview.instances ?? []);
  }

  await refresh();
  keepFresh(refresh, REFRESH_MS, signal);
  const period = segmented("Period", WINDOWS, window, (chosen) => {
    window = chosen;
    remember({ window });
    refresh().catch(report);
  });
  return page("Overview", period, tileRow, chartGrid, instances.element);
}
