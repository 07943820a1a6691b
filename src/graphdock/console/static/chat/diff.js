// The difference between two states, as a flat list of changes.

import { isObject, same } from "../base/format.js";

/** @typedef {{path: string, before?: any, after?: any}} Change A side that is undefined did not exist. */

/** @param {any[]} list */
const keyedById = (list) => list.every((item) => item?.id) && new Set(list.map((item) => item.id)).size === list.length;

/** @param {any} before @param {any} after @returns {Change[]} */
export function diff(before, after, path = "") {
  if (isObject(before) && isObject(after)) {
    const keys = [...new Set([...Object.keys(before), ...Object.keys(after)])];
    return keys.flatMap((key) => diff(before[key], after[key], path ? `${path}.${key}` : key));
  }
  if (Array.isArray(after) && (Array.isArray(before) || (before === undefined && after.length)))
    return diffLists(before ?? [], after, path);
  return same(before, after) ? [] : [{ path, before, after }];
}

/** Items with ids are matched by id, so that dropping the first message is one change. @param {any[]} before @param {any[]} after @param {string} path */
function diffLists(before, after, path) {
  const byId = keyedById(before) && keyedById(after);
  const old = new Map(before.map((item, at) => [byId ? item.id : at, { item, at }]));
  const changed = after.flatMap((item, at) => {
    const key = byId ? item.id : at;
    const prior = old.get(key)?.item;
    old.delete(key);
    return same(prior, item) ? [] : diff(prior, item, `${path}[${at}]`);
  });
  return [...[...old.values()].map(({ item, at }) => ({ path: `${path}[${at}]`, before: item })), ...changed];
}

/**
 * The keys that an edit changed. Of `messages` it holds only those added, changed or removed, as their reducer expects.
 * @param {any} before @param {any} after
 */
export function updateBetween(before, after) {
  if (!isObject(before) || !isObject(after)) return after;
  const dropped = Object.keys(before).find((key) => !(key in after));
  if (dropped) throw new Error(`An update cannot remove "${dropped}". Set it to null instead.`);
  const changed = Object.entries(after).filter(([key, value]) => !same(before[key], value));
  return Object.fromEntries(
    changed.map(([key, value]) => [key, key === "messages" ? messageUpdate(before[key], value) : value]),
  );
}

/** @param {any} before @param {any} after */
function messageUpdate(before, after) {
  if (!Array.isArray(before) || !Array.isArray(after) || !keyedById(before)) return after;
  const old = new Map(before.map((message) => [message.id, message]));
  const kept = new Set(after.map((message) => message?.id));
  const removed = before.filter(({ id }) => !kept.has(id)).map(({ id }) => ({ type: "remove", id, content: "" }));
  return [...removed, ...after.filter((message) => !same(old.get(message?.id), message))];
}
