// A graph, laid out by the server and drawn here. Colours come from attributes, so lighting a node redraws nothing.

import { path, read } from "../base/api.js";
import { server } from "../base/connection.js";
import { fill, h, svg } from "../base/dom.js";
import { same } from "../base/format.js";
import { iconButton, loadInto, report } from "../ui/controls.js";

/** @import { OpenThread } from "./thread.js" */

const ZOOM_STEP = 1.25;
// Below this a label cannot be read, so a large graph scrolls instead.
const SMALLEST_FIT = 0.55;

/** A curve through the points that leaves and enters each one vertically. @param {[number, number][]} points */
function curve([start, ...rest]) {
  let from = start;
  const segments = rest.map((to) => {
    const middle = (from[1] + to[1]) / 2;
    const segment = `C${from[0]},${middle} ${to[0]},${middle} ${to}`;
    from = to;
    return segment;
  });
  return `M${start}${segments.join("")}`;
}

/** @param {Drawing["edges"][number]} edge */
function drawEdge({ points, conditional, label, source, target }) {
  const [[x, y]] = points;
  const line = source === target ? `M${x},${y - 8}c30,-14 30,30 2,16` : curve(points);
  const [a, b] = [points[(points.length - 1) >> 1], points[points.length >> 1]];
  return [
    svg("path", { class: conditional ? "edge conditional" : "edge", d: line, "marker-end": "url(#arrow)" }),
    label && svg("text", { class: "edge-label", x: (a[0] + b[0]) / 2, y: (a[1] + b[1]) / 2 }, label),
  ];
}

/** @param {Drawing["nodes"][number]} node @param {(() => unknown) | null} press @param {string} purpose */
function drawNode({ id, label, kind, x, y, width, height }, press, purpose) {
  const open = kind === "open";
  const group = svg(
    "g",
    { class: `node ${kind}`, "data-node": id, transform: `translate(${x},${y})` },
    svg("title", {}, press ? `${id}: ${purpose}` : id),
    svg("rect", { width, height, rx: kind === "terminal" ? height / 2 : 9 }),
    svg(
      "text",
      { x: open ? 12 : width / 2, y: open ? 16 : height / 2 },
      kind === "closed" ? `${label} +` : open ? `${label} −` : label,
    ),
    kind === "node" && svg("circle", { class: "breakpoint", cx: 0, cy: height / 2, r: 5 }),
  );
  if (!press) return group;
  Object.assign(group, { role: "button", tabIndex: 0, ariaExpanded: kind === "node" ? null : String(open) });
  group.addEventListener("click", press);
  group.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    press();
  });
  return group;
}

/** @param {HTMLElement} canvas */
function panByDragging(canvas) {
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons === 1 && event.pointerType === "mouse") canvas.scrollBy(-event.movementX, -event.movementY);
  });
}

/** @param {string} assistantId @param {AbortSignal} signal @param {OpenThread} [thread] The thread whose run lights the nodes. */
export function graphPanel(assistantId, signal, thread) {
  const canvas = h("div", { class: "canvas" });
  /** @type {Set<string>} */
  const opened = new Set();
  /** @type {Fields} */
  let graph = {};
  let size = { width: 1, height: 1 };
  /** @type {number | null} */
  let zoom = null;

  function scale(factor = 1) {
    const fit = Math.max(
      SMALLEST_FIT,
      Math.min(1.1, (canvas.clientWidth - 32) / size.width, (canvas.clientHeight - 72) / size.height),
    );
    if (factor !== 1) zoom = Math.min(3, Math.max(0.1, (zoom ?? fit) * factor));
    canvas.querySelector("svg")?.setAttribute("width", String(size.width * (zoom ?? fit)));
  }

  function light() {
    if (!thread) return;
    const { progress, state, breakpoints } = thread;
    for (const node of canvas.querySelectorAll(/** @type {"g"} */ (".node"))) {
      const id = node.dataset.node ?? "";
      const running = [...(progress?.running.values() ?? [])].includes(id);
      const failed = state.tasks.some((task) => task.name === id && task.error);
      const resting = state.next.includes(id) ? (failed ? "failed" : "next") : "";
      node.dataset.state = running ? "running" : progress ? (progress.visited.has(id) ? "visited" : "") : resting;
      if (node.role && !node.ariaExpanded) node.ariaPressed = String(breakpoints.has(id));
    }
  }

  /** @param {Drawing["nodes"][number]} node */
  function interactive(node) {
    /** @param {Set<string>} set */
    const flip = (set) => set.delete(node.id) || set.add(node.id);
    const reopen = async () => {
      flip(opened);
      await draw();
      [...canvas.querySelectorAll("g")].find((group) => group.dataset.node === node.id)?.focus();
    };
    if (node.kind === "open" || node.kind === "closed")
      return drawNode(node, () => reopen().catch(report), "open or close this subgraph");
    const breakable = thread && node.kind === "node" && !node.id.includes(":");
    return drawNode(node, breakable ? () => (flip(thread.breakpoints), light()) : null, "pause before this node");
  }

  async function draw() {
    /** @type {Drawing} */
    const { width, height, nodes, edges } = await read("/console/api/layout", signal, { ...graph, open: [...opened] });
    size = { width, height };
    const arrow = svg(
      "marker",
      { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" },
      svg("path", { d: "M0,0.5L8,4L0,7.5z" }),
    );
    const [boxes, leaves] = [true, false].map((open) =>
      nodes.filter((node) => (node.kind === "open") === open).map(interactive),
    );
    fill(
      canvas,
      svg(
        "svg",
        { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "Graph" },
        arrow,
        boxes,
        edges.map(drawEdge),
        leaves,
      ),
    );
    scale();
    light();
  }

  async function load() {
    const { nodes, edges } = await read(path`/assistants/${assistantId}/graph?xray=true`, signal);
    const loaded = { nodes: nodes.map((/** @type {Fields} */ node) => String(node.id)), edges };
    if (same(loaded, graph)) return;
    graph = loaded;
    await draw();
  }

  panByDragging(canvas);
  new ResizeObserver(() => scale()).observe(canvas);
  thread?.addEventListener("change", light, { signal });
  return loadInto(h("div", { class: "graph" }), async () => {
    graph = {};
    await load();
    // The graph's code may have been edited and reloaded since.
    const reload = () => load().catch(report);
    server.addEventListener("restored", reload, { signal });
    thread?.addEventListener("started", reload, { signal });
    const zooms = [
      iconButton("minus", "Zoom out", () => scale(1 / ZOOM_STEP)),
      iconButton("plus", "Zoom in", () => scale(ZOOM_STEP)),
      iconButton("fit", "Fit to view", () => ((zoom = null), scale())),
    ];
    return [
      canvas,
      h("footer", {}, h("span", { class: "grow muted" }, thread && "Click a node to pause before it."), zooms),
    ];
  });
}
