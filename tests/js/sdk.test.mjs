// The official JavaScript SDK against the server at GRAPHDOCK_URL.
import assert from "node:assert/strict";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test as untimed } from "node:test";

import { Client } from "@langchain/langgraph-sdk";
import { useStream } from "@langchain/langgraph-sdk/react";
import { channelProjection, StreamController } from "@langchain/langgraph-sdk/stream";
import React from "react";
import Renderer from "react-test-renderer";

const test = (name, body) => untimed(name, { timeout: 40_000 }, body);
const apiUrl = process.env.GRAPHDOCK_URL;
const client = new Client({ apiUrl, apiKey: null });
const says = (content) => ({ messages: [{ type: "human", content }] });
const newThread = async (options) => (await client.threads.create(options)).thread_id;
const newGate = () => join(mkdtempSync(join(tmpdir(), "gate-")), "gate");
const tokens = (parts) => parts.filter((part) => part.event === "messages").map((part) => part.data[0].content);

async function collect(stream, isLast = () => false) {
  const items = [];
  for await (const item of stream) {
    items.push(item);
    if (isLast(item)) break;
  }
  return items;
}

async function eventually(check) {
  for (const deadline = Date.now() + 30_000; ; ) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
  }
}

test("tokens arrive one by one", async () => {
  const stream = client.runs.stream(null, "chat", { input: says("hi you"), streamMode: "messages-tuple" });
  assert.deepEqual(tokens(await collect(stream)), ["echo: ", "hi ", "you"]);
});

test("an interrupt is resumed", async () => {
  const thread = await newThread();
  const paused = await client.runs.wait(thread, "approval", { input: { log: [] } });
  assert.deepEqual(paused.__interrupt__[0].value, { question: "ok?" });
  const done = await client.runs.wait(thread, "approval", { command: { resume: false }, strictResume: true });
  assert.deepEqual(done.log, ["draft", { "ok?": false }, "send"]);
});

test("a stream is rejoined where it was left, with or without its thread's id", async () => {
  const [thread, gate] = [await newThread(), newGate()];
  const options = { input: says(gate), streamMode: "messages-tuple", streamResumable: true };
  const before = await collect(client.runs.stream(thread, "held", options), (part) => part.event === "messages");
  const run = before[0].data.run_id;
  writeFileSync(gate, "");
  const after = await collect(client.runs.joinStream(thread, run, { lastEventId: before.at(-1).id }));
  assert.equal(tokens([...before, ...after]).join(""), "before after");
  const whole = await collect(client.runs.joinStream(null, run, { lastEventId: "-1" }));
  assert.deepEqual(whole, [...before, ...after]);
  const isDone = (part) => part.data.status === "run_done";
  const marks = await collect(client.threads.joinStream(thread, { lastEventId: "-", streamMode: "lifecycle" }), isDone);
  assert.deepEqual(marks.map((part) => part.data.run_id), [run, run]);
});

test("history is paged, and a past checkpoint is read and forked", async () => {
  const thread = await newThread();
  await client.runs.wait(thread, "steps", { input: { log: [] } });
  const states = [];
  for (let before, page; (page = await client.threads.getHistory(thread, { limit: 2, before })).length; ) {
    states.push(...page);
    before = { configurable: page.at(-1).checkpoint };
  }
  assert.deepEqual(states.map((state) => state.metadata.step), [3, 2, 1, 0, -1]);
  const { checkpoint } = states[2];
  assert.deepEqual(await client.threads.getState(thread, checkpoint, { select: ["values.log"] }), { values: { log: ["a"] } });
  const fork = await client.threads.updateState(thread, { values: { log: ["x"] }, checkpoint, asNode: "b" });
  const done = await client.runs.wait(thread, "steps", { input: null, checkpointId: fork.configurable.checkpoint_id });
  assert.deepEqual(done.log, ["a", "x", "c"]);
});

test("the store keeps, finds, lists and deletes items", async () => {
  const namespace = ["js", await newThread()];
  await client.store.putItem(namespace, "a", { n: 1 }, { index: false, ttl: 5 });
  await client.store.putItem(namespace, "b", { n: 2 });
  assert.deepEqual((await client.store.getItem(namespace, "a", { refreshTtl: true })).value, { n: 1 });
  const found = await client.store.searchItems(namespace, { filter: { n: { $gt: 1 } }, refreshTtl: false });
  assert.deepEqual(found.items.map((item) => item.key), ["b"]);
  assert.deepEqual((await client.store.listNamespaces({ prefix: namespace, maxDepth: 2 })).namespaces, [namespace]);
  await client.store.deleteItem(namespace, "a");
  assert.equal(await client.store.getItem(namespace, "a"), null);
});

test("what only this SDK sends is honoured", async () => {
  const thread = await newThread({ graphId: "steps", ttl: 5 });
  await client.threads.patchState(thread, { topic: "cats" });
  assert.equal((await client.threads.get(thread)).metadata.topic, "cats");

  const batch = { assistantId: "steps", input: { log: [] }, interruptBefore: ["b"], onCompletion: "keep", streamMode: "updates" };
  const [made] = await client.runs.createBatch([batch]);
  assert.deepEqual(await client.runs.join(made.thread_id, made.run_id), { log: ["a"] });

  const run = await client.runs.create(thread, "steps", { input: { log: [] }, afterSeconds: 600 });
  await client.runs.cancel(thread, run.run_id, true, "interrupt", { reason: "taken" });
  assert.deepEqual(await client.runs.list(thread, { select: ["cancel_reason"] }), [{ cancel_reason: "taken:interrupt" }]);
});

test("the lifecycle mode ties a subagent to its tool call", async () => {
  const options = { input: says("add 2 3"), streamMode: ["lifecycle", "messages-tuple"], streamSubgraphs: true, streamNamespaces: [""] };
  const parts = await collect(client.runs.stream(null, "supervisor", options));
  const changes = parts.filter((part) => part.event.startsWith("lifecycle|")).map(({ data }) => [data.event, data.tool_call_id]);
  assert.deepEqual(changes, [["started", "call_1"], ["completed", "call_1"]]);
  assert.equal((await client.info()).flags.stream_lifecycle, true);
});

for (const transport of ["sse", "websocket"]) {
  test(`the thread protocol streams messages and tool calls over ${transport}`, async () => {
    const thread = client.threads.stream({ assistantId: "agent", transport });
    try {
      const [, [asked, answered], [call]] = await Promise.all([
        thread.run.start({ input: says("add 2 3"), multitaskStrategy: "reject" }),
        collect(thread.messages),
        collect(thread.toolCalls),
      ]);
      assert.deepEqual((await asked.toolCalls).map(({ name, args }) => [name, args]), [["add", { a: 2, b: 3 }]]);
      assert.deepEqual(await collect(answered.text), ["result: ", "5"]);
      assert.deepEqual([call.name, call.input], ["add", { a: 2, b: 3 }]);
      assert.equal((await thread.output).messages.length, 4);
      assert.equal((await thread.state.get({ namespace: [] })).values.messages.length, 4);
    } finally {
      await thread.close();
    }
  });

  test(`the controller of the UI packages answers interrupts and forks over ${transport}`, async () => {
    const controller = new StreamController({ client, assistantId: "interview", transport });
    const shown = () => controller.rootStore.getSnapshot();
    // The controller reads two streams. If it is answered before the slower one has brought the last run's end, which
    // no person is quick enough for, it takes that end for the new run's, and shows a stale state.
    const { store } = controller.registry.acquire(channelProjection(["lifecycle"], [], { replay: false }));
    const ends = () => store.getSnapshot().filter((event) => event.params.data.event !== "running").length;
    let runs = 0;
    const settles = (read, wanted) => {
      runs += 1;
      return eventually(() => assert.deepEqual([read(), shown().isLoading, ends()], [wanted, false, runs]));
    };
    const asks = (value) => settles(() => shown().interrupt?.value, value);
    const reads = (...texts) => settles(() => shown().messages.map((message) => message.text), texts);
    try {
      await controller.submit(says("start"));
      await asks("Your name?");
      await controller.respond("Ada");
      await asks({ ask: "city" });
      await controller.respond("Rome");
      await reads("start", '"Ada" of "Rome"');
      const [reply] = await client.threads.getHistory(shown().threadId, { limit: 1 });
      const { parentCheckpointId } = controller.messageMetadataStore.getSnapshot().get(shown().messages[1].id);
      assert.equal(parentCheckpointId, reply.parent_checkpoint.checkpoint_id);
      await controller.submit(null, { forkFrom: parentCheckpointId });
      await asks("Your name?");
    } finally {
      await controller.dispose();
    }
  });
}

test("a reloaded page joins the reply that is being written, and replays no earlier turn", async () => {
  const [threadId, gate] = [await newThread(), newGate()];
  const first = new StreamController({ client, assistantId: "chat", threadId });
  await first.submit(says("hi"));
  await first.dispose();
  const writer = client.threads.stream(threadId, { assistantId: "held" });
  await writer.run.start({ input: says(gate) });
  await writer.close();
  await eventually(async () => assert.deepEqual((await client.threads.getState(threadId)).next, ["reply"]));

  const page = new StreamController({ client, assistantId: "held", threadId });
  const texts = () => page.rootStore.getSnapshot().messages.map((message) => message.text);
  try {
    await page.hydrationPromise;
    const lengths = [];
    page.rootStore.subscribe(() => lengths.push(texts().length));
    await eventually(() => assert.deepEqual(texts(), ["hi", "echo: hi", gate, "before "]));
    writeFileSync(gate, "");
    await eventually(() => assert.deepEqual(texts(), ["hi", "echo: hi", gate, "before after"]));
    assert.deepEqual(lengths, lengths.toSorted());
  } finally {
    await page.dispose();
  }
});

test("React's useStream shows tokens, takes an answer and loads a thread again", async () => {
  function mount(options) {
    const page = {};
    const Chat = () => ((page.stream = useStream({ client, ...options })), null);
    page.root = Renderer.create(React.createElement(Chat));
    return page;
  }
  const reads = (page, ...texts) => eventually(() => assert.deepEqual(page.stream.messages.map((m) => m.content), texts));
  const [threadId, gate] = [await newThread(), newGate()];
  const held = mount({ assistantId: "held", threadId, fetchStateHistory: true });
  const submitted = held.stream.submit(says(gate), { streamResumable: true, streamSubgraphs: true });
  await reads(held, gate, "before ");
  writeFileSync(gate, "");
  await submitted;
  const again = mount({ assistantId: "held", threadId });
  await reads(again, gate, "before after");

  const asking = mount({ assistantId: "approval", threadId: await newThread(), fetchStateHistory: true });
  await asking.stream.submit({ log: [] });
  await eventually(() => assert.deepEqual(asking.stream.interrupt.value, { question: "ok?" }));
  await asking.stream.submit(undefined, { command: { resume: "yes" } });
  await eventually(() => assert.deepEqual(asking.stream.values.log, ["draft", { "ok?": "yes" }, "send"]));
  for (const page of [held, again, asking]) {
    assert.equal(page.stream.error, undefined);
    page.root.unmount();
  }
});
