// A thread's checkpoints as a tree. A branch is the path from the root to one checkpoint.

/** @typedef {{id: string, choices: string[], chosen: number}} Fork `choices` holds the last checkpoint of each branch. */

export class Branches {
  /** @type {Map<string, string | null>} */
  #parents = new Map();
  /** @type {Map<string | null, string[]>} */
  #children = new Map();
  /** The newest checkpoint at or below each one. @type {Map<string, string>} */
  #tips = new Map();
  /** Checkpoints where a run ended and only edits follow: the state before the edit is a branch too. @type {Set<string>} */
  #edited = new Set();

  /** @param {Checkpoint[]} checkpoints Oldest first. */
  constructor(checkpoints) {
    for (const { checkpoint_id: id, parent_checkpoint_id: parent, run_id } of checkpoints) {
      this.#parents.set(id, parent);
      const siblings = this.#children.get(parent) ?? [];
      this.#children.set(parent, [...siblings, id]);
      if (parent && run_id) this.#edited.delete(parent);
      else if (parent && !siblings.length) this.#edited.add(parent);
    }
    for (const { checkpoint_id: id, parent_checkpoint_id: parent } of [...checkpoints].reverse()) {
      const tip = this.#tips.get(id) ?? id;
      this.#tips.set(id, tip);
      if (parent && !this.#tips.has(parent)) this.#tips.set(parent, tip);
    }
    this.newest = checkpoints.at(-1)?.checkpoint_id ?? null;
  }

  /** The ids from the root to `id`. A parent that has been pruned ends the way up. @param {string | null | undefined} id */
  path(id) {
    const ids = [];
    for (let at = id; at && this.#parents.has(at); at = this.#parents.get(at)) ids.push(at);
    return ids.reverse();
  }

  /** @param {string} id */
  tip(id) {
    return this.#tips.get(id) ?? id;
  }

  /** Where `path` could have gone another way. @param {string[]} path @returns {Fork[]} */
  forks(path) {
    return path.flatMap((id, step) => {
      const ways = [...(this.#edited.has(id) ? [id] : []), ...(this.#children.get(id) ?? [])];
      const chosen = ways.indexOf(path[step + 1] ?? id);
      return ways.length > 1 && chosen >= 0
        ? [{ id, chosen, choices: ways.map((way) => (way === id ? id : this.tip(way))) }]
        : [];
    });
  }
}
