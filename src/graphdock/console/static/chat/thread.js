// The open thread. The server's state is the truth: it is read again after every run, and a run that is going is
// joined from its first event, so a run started here, in another tab or before a reload looks the same.

import { hasStatus, path, read, write } from "../base/api.js";
import { keepFresh, server } from "../base/connection.js";
import { preview } from "../base/format.js";
import { searchThreads } from "../base/records.js";
import { href, remember } from "../base/router.js";
import { runEvents } from "../base/stream.js";
import { report } from "../ui/controls.js";
import { Branches } from "./branches.js";
import { messagesOf, textOf } from "./messages.js";
import { Progress } from "./progress.js";

const WATCH_MS = 2500;
const RUNS_KNOWN = 100;
const STREAM = {
  stream_mode: ["values", "messages-tuple", "tasks", "custom"],
  stream_subgraphs: true,
  stream_resumable: true,
};

/** @param {string} threadId @param {Fields} request @returns {Promise<Run>} */
export const startRun = (threadId, request) =>
  write("POST", path`/threads/${threadId}/runs`, { ...STREAM, ...request });

/** Fires `change` at most once a frame, `started` when it starts a run, and `settled` when the stored state has been read again. */
export class OpenThread extends EventTarget {
  /** @type {Thread | null} */
  record = null;
  /** @type {State} */
  state = { values: {}, next: [], tasks: [], metadata: null, checkpoint: null, created_at: null };
  /** Newest first. @type {Run[]} */
  runs = [];
  branches = new Branches([]);
  /** Set while a run is being started or followed. @type {Progress | null} */
  progress = null;
  /** What a stopped or failed run had shown, which the server does not keep. @type {Progress | null} */
  leftover = null;
  /** @type {Set<string>} */
  breakpoints = new Set();
  assistantId = "";
  /** @type {Promise<Run> | null} */
  #run = null;
  #reads = 0;
  #drawing = false;

  /**
   * @param {string} id Empty for a thread that its first run creates.
   * @param {string | null} pinned The checkpoint shown, when that is not the newest.
   * @param {AbortSignal} signal
   */
  constructor(id, pinned, signal) {
    super();
    this.id = id;
    this.pinned = pinned;
    this.signal = signal;
    keepFresh(() => this.#watch(), WATCH_MS, signal);
  }

  get values() {
    return this.progress?.values ?? this.state.values;
  }

  get messages() {
    return (this.progress ?? this.leftover)?.messages(this.state.values) ?? messagesOf(this.state.values);
  }

  get checkpointId() {
    return this.state.checkpoint?.checkpoint_id ?? null;
  }

  /** Whether later steps follow the checkpoint shown. */
  get inPast() {
    return this.pinned !== null && this.branches.tip(this.pinned) !== this.pinned;
  }

  changed() {
    if (this.#drawing) return;
    this.#drawing = true;
    requestAnimationFrame(() => {
      this.#drawing = false;
      this.dispatchEvent(new Event("change"));
    });
  }

  /** @param {string} checkpointId @returns {Promise<State>} */
  stateAt(checkpointId) {
    return read(path`/threads/${this.id}/state/${checkpointId}`, this.signal);
  }

  async #record() {
    return (await searchThreads({ ids: [this.id], limit: 1 }, this.signal)).at(0);
  }

  async #watch() {
    if (!this.record || this.progress) return;
    const record = await this.#record();
    if (
      record &&
      !this.progress &&
      (record.updated_at !== this.record.updated_at || record.status !== this.record.status)
    )
      await this.refresh();
  }

  /** Read the thread again, and follow its run if it has one. False if there is no such thread. @param {Progress} [ended] */
  async refresh(ended) {
    const reading = ++this.#reads;
    // In this order, whatever happens between the reads shows as a run to follow or as a newer record.
    const record = await this.#record();
    if (!record) return false;
    /** @type {Run[]} */
    const runs = await read("/runs/search", this.signal, { thread_id: this.id, limit: RUNS_KNOWN });
    runs.sort((a, b) => b.created_at.localeCompare(a.created_at));
    const [state, checkpoints] = await Promise.all([
      this.pinned ? this.stateAt(this.pinned) : read(path`/threads/${this.id}/state`, this.signal),
      read(path`/threads/${this.id}/checkpoints`, this.signal),
    ]);
    if (reading !== this.#reads) return true;
    Object.assign(this, { record, runs, state, branches: new Branches(checkpoints), progress: null, leftover: null });
    if (ended && runs[0]?.status !== "success") this.leftover = Object.assign(ended, { values: undefined });
    const unfinished = runs.filter((run) => run.status === "running" || run.status === "pending").at(-1);
    if (unfinished && !this.pinned) this.#follow(unfinished, new Progress());
    this.dispatchEvent(new Event("settled"));
    this.changed();
    return true;
  }

  /** @param {Run} run @param {Progress} progress */
  async #follow(run, progress) {
    this.progress = progress;
    this.#run = Promise.resolve(run);
    try {
      try {
        for await (const event of runEvents(this.id, run.run_id, this.signal)) {
          progress.add(event);
          this.changed();
        }
      } catch (error) {
        // A run that was rolled back is gone.
        if (!hasStatus(error, 404)) throw error;
      }
      if (!(await this.refresh(progress))) throw new Error("This thread has been deleted.");
      server.dispatchEvent(new Event("changed"));
    } catch (error) {
      this.progress = null;
      this.changed();
      report(error);
    }
  }

  /**
   * Start a run from the checkpoint shown, or from `from`. Resolves once the server has accepted it.
   * @param {{input?: any, command?: Fields}} request
   * @param {State} [from]
   */
  async start(request, from = this.pinned ? this.state : undefined) {
    if (this.progress) throw new Error("Wait for the run to end, or stop it.");
    const progress = new Progress(messagesOf(request.input));
    progress.values = from?.values;
    this.progress = progress;
    this.leftover = null;
    this.#reads++;
    this.dispatchEvent(new Event("started"));
    this.changed();
    try {
      this.#run = this.#create(request, from?.checkpoint?.checkpoint_id);
      const run = await this.#run;
      this.#pin(null);
      this.#follow(run, progress);
    } catch (error) {
      this.progress = null;
      this.changed();
      throw error;
    }
  }

  /** @param {{input?: any}} request @param {string} [checkpointId] */
  async #create(request, checkpointId) {
    if (!this.id) {
      const [first] = messagesOf(request.input);
      const name = preview(
        first ? textOf(first) : (Object.values(request.input ?? {}).find((value) => typeof value === "string") ?? ""),
      );
      const record = await write("POST", "/threads", { metadata: name ? { thread_name: name } : {} });
      this.record = { ...record, title: name || "New thread" };
      this.id = record.thread_id;
      if (!this.signal.aborted) remember({ assistant: null }, href("threads", this.id));
    }
    const interrupt_before = this.breakpoints.size ? [...this.breakpoints] : undefined;
    return startRun(this.id, {
      ...request,
      assistant_id: this.assistantId,
      checkpoint_id: checkpointId,
      interrupt_before,
    });
  }

  async stop() {
    const run = await this.#run;
    if (!run) return;
    await write("POST", path`/threads/${this.id}/runs/${run.run_id}/cancel`).catch((error) => {
      // It ended first.
      if (!hasStatus(error, 404)) throw error;
    });
  }

  /** @param {string | null} checkpointId */
  #pin(checkpointId) {
    this.pinned = checkpointId;
    if (!this.signal.aborted) remember({ checkpoint: checkpointId });
  }

  /** Show a checkpoint, or with null the newest. @param {string | null} checkpointId */
  async show(checkpointId) {
    if (this.progress) throw new Error("Wait for the run to end, or stop it.");
    this.#pin(checkpointId === this.branches.newest ? null : checkpointId);
    await this.refresh();
  }

  /** Write `values` on top of a checkpoint, which makes the newest one. @param {string} checkpointId @param {any} values @param {string} [asNode] */
  async fork(checkpointId, values, asNode) {
    await write("POST", path`/threads/${this.id}/state`, {
      values,
      checkpoint_id: checkpointId,
      as_node: asNode || undefined,
    });
    await this.show(null);
  }
}
