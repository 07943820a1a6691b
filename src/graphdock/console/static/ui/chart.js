// A chart over time. The plot stretches to its box and its labels are ordinary text, so it needs no measuring.

import { fill, h, svg } from "../base/dom.js";

/** @typedef {{name: string, tone: string, values: (number | null)[]}} Series */

const HEIGHT = 100;

/** A round number at or above `value`, whose half is whole too. @param {number} value */
function ceiling(value) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return magnitude * ([1, 2, 4, 6, 8, 10].find((step) => step * magnitude >= Math.max(value, 2)) ?? 10);
}

/** Lines break where a bucket has no value; a lone point shows as the line's round cap. @param {Series} series @param {number} top */
function line({ values, tone }, top) {
  const moves = values.map((value, at) =>
    value === null ? "" : `${values[at - 1] == null ? "M" : "L"}${at + 0.5},${HEIGHT * (1 - value / top)}h0`,
  );
  const dots = moves.map((move) => move.replace("L", "M"));
  return [
    svg("path", { class: `line ${tone}`, d: moves.join("") }),
    svg("path", { class: `line dots ${tone}`, d: dots.join("") }),
  ];
}

/** @param {Series} series @param {number} top */
function bars({ values, tone }, top) {
  return values.map((value, at) => {
    const height = value ? Math.max(1, (HEIGHT * value) / top) : 0;
    return svg("rect", { class: tone, x: at + 0.14, width: 0.72, y: HEIGHT - height, height });
  });
}

/**
 * @param {{title: string, kind: "bars" | "lines", series: Series[], times: string[], format: (value: number) => string}} chart
 */
export function chart({ title, kind, series, times, format }) {
  const highest = Math.max(0, ...series.flatMap(({ values }) => values.map((value) => value ?? 0)));
  const top = ceiling(highest);
  const cursor = svg("rect", { class: "cursor", y: 0, height: HEIGHT, width: 0 });
  const plot = svg(
    "svg",
    { viewBox: `0 0 ${times.length} ${HEIGHT}`, preserveAspectRatio: "none" },
    cursor,
    series.map((one) => (kind === "bars" ? bars(one, top) : line(one, top))),
  );
  const legend = h("div", { class: "legend", "aria-live": "polite" });
  /** @type {number | null} */
  let pointed = null;

  /** @param {number | null} at */
  function point(at) {
    pointed = at === null ? null : Math.min(times.length - 1, Math.max(0, at));
    cursor.setAttribute("x", String(pointed ?? 0));
    cursor.setAttribute("width", pointed === null ? "0" : "1");
    const entries = series.map(({ name, tone, values }) => {
      const value = pointed === null ? undefined : values[pointed];
      return h(
        "span",
        { class: tone },
        name,
        value !== undefined && h("strong", {}, value === null ? "–" : format(value)),
      );
    });
    fill(legend, pointed !== null && times[pointed], entries);
  }

  const area = h(
    "div",
    {
      class: "plot",
      tabindex: 0,
      role: "img",
      "aria-label": `${title}, highest ${format(highest)}. The arrow keys step through it.`,
    },
    plot,
  );
  area.addEventListener("pointermove", (event) =>
    point(Math.floor(((event.clientX - area.getBoundingClientRect().left) / area.clientWidth) * times.length)),
  );
  area.addEventListener("pointerleave", () => point(null));
  area.addEventListener("blur", () => point(null));
  area.addEventListener("keydown", ({ key }) => {
    if (key === "ArrowLeft" || key === "ArrowRight") point((pointed ?? times.length) + (key === "ArrowLeft" ? -1 : 1));
  });
  point(null);
  /** @param {string} side @param {string[]} texts */
  const axis = (side, texts) =>
    h(
      "div",
      { class: `axis ${side}`, "aria-hidden": "true" },
      texts.map((text) => h("span", {}, text)),
    );
  const ticks = [0, 0.5, 1].map((share) => times[Math.round(share * (times.length - 1))]);
  return h(
    "section",
    { class: "card padded chart" },
    h("header", {}, h("h2", {}, title), legend),
    axis("y", [top, top / 2, 0].map(format)),
    area,
    axis("x", ticks),
  );
}
