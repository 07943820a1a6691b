// Numbers, times and values as short text.

const numbers = new Intl.NumberFormat();
const compactNumbers = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["year", 31536000],
  ["month", 2592000],
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];

/** @param {number} value */
export const count = (value) => numbers.format(value);

/** @param {number} value */
export const compact = (value) => compactNumbers.format(value);

/** @param {number} value @param {string} noun */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} ms */
export function duration(ms) {
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${Number((ms / 1000).toFixed(1))} s`;
  const [amount, large, small] = ms < 3_600_000 ? [ms / 1000, "min", "s"] : [ms / 60_000, "h", "min"];
  return `${Math.floor(amount / 60)} ${large} ${Math.floor(amount % 60)} ${small}`;
}

/** @param {string} timestamp */
export function ago(timestamp) {
  const seconds = (Date.parse(timestamp) - Date.now()) / 1000;
  const unit = UNITS.find(([, size]) => Math.abs(seconds) >= size);
  if (unit) return relative.format(Math.trunc(seconds / unit[1]), unit[0]);
  return seconds > 2 ? "in under a minute" : "just now";
}

/** @param {unknown} value */
export const pretty = (value) => JSON.stringify(value, null, 2) ?? "";

/** @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : pretty(value));

/** One line of at most `limit` characters. @param {unknown} value */
export function preview(value, limit = 120) {
  const text = (typeof value === "string" ? value : (JSON.stringify(value) ?? "")).slice(0, limit * 4);
  const letters = [...text.replace(/\s+/g, " ").trim()];
  return letters.length > limit ? `${letters.slice(0, limit - 1).join("")}…` : letters.join("");
}

/** Time-ordered UUIDs differ at their end. @param {string} id */
export const shortId = (id) => (/^[0-9a-f-]{36}$/.test(id) ? id.slice(-8) : preview(id, 24));

/** @param {unknown} value @returns {value is Fields} */
export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @param {unknown} a @param {unknown} b */
export const same = (a, b) => a === b || JSON.stringify(a) === JSON.stringify(b);

/** @param {unknown} error */
export const reason = (error) => (error instanceof Error ? error.message : String(error));

/** The value that `text` spells in JSON, or else the text itself. @param {string} text */
export function jsonOrText(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
