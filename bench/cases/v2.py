"""The SDK's thread protocol, over server-sent events and over a WebSocket."""

import orjson
from workloads import order

from cases.kit import Table, checked, conversation

table = Table("v2", "v2", repeatable=False)

CHANNELS = ["values", "messages", "tools", "lifecycle", "input"]


def ends_run(event):
    params = event["params"]
    is_root = event["method"] == "lifecycle" and not params["namespace"]
    return is_root and params["data"]["event"] in ("completed", "interrupted", "failed")


async def command(c, thread, method, **params):
    reply = await c.call("POST", f"/threads/{thread}/commands", {"id": 1, "method": method, "params": params})
    assert reply["type"] == "success", reply
    return reply


async def follow(c, thread, since=0, channels=CHANNELS):
    """The events up to the end of a run."""
    seen, body = [], {"channels": channels, "since": since}
    async with c.listen("POST", f"/threads/{thread}/stream/events", body) as events:
        async for _, event in events:
            seen.append(event)
            if ends_run(event):
                return seen
    raise AssertionError(f"the stream ended after {seen[-1:]}")


async def turn(c, thread, method, **params):
    """Send a command, and follow the run that it starts. A client remembers how far it has read each thread."""
    read = await c.once("read", nothing_read)
    reply = await command(c, thread, method, **params)
    since = read.get(thread) or reply.get("meta", {}).get("applied_through_seq", 0)
    events = await follow(c, thread, since)
    read[thread] = events[-1]["seq"]
    return events


async def nothing_read():
    return {}


def last_values(events):
    assert events[-1]["params"]["data"]["event"] == "completed", events[-1]
    return next(
        event["params"]["data"]
        for event in reversed(events)
        if event["method"] == "values" and not event["params"]["namespace"]
    )


def has_tokens(words):
    def holds(events):
        deltas = (
            event["params"]["data"].get("delta", {}) for event in events if event["method"] == "messages"
        )
        return sum(delta.get("text", "").count("~") for delta in deltas) == words

    return holds


@table.case("Stream {} tokens", 100)
async def stream(c, words):
    [thread] = await c.threads(1)
    start = {"assistant_id": "chat", "input": order(words=words)}
    return checked(lambda: turn(c, thread, "run.start", **start), has_tokens(words))


@table.case("The same over a WebSocket: {}", 100, peers=False)
async def socket(c, words):
    [thread] = await c.threads(1)
    start = {"assistant_id": "chat", "input": order(words=words)}

    async def exchange():
        seen = []
        async with c.http.ws_connect(f"/threads/{thread}/stream/events") as link:
            await link.send_json(
                {"id": 1, "method": "subscription.subscribe", "params": {"channels": CHANNELS}}
            )
            await link.send_json({"id": 2, "method": "run.start", "params": start})
            while not (seen and ends_run(seen[-1])):
                event = await link.receive_json(loads=orjson.loads, timeout=60)
                assert event["type"] != "error", event
                seen += [event] * (event["type"] == "event")
        return seen

    return checked(exchange, has_tokens(words))


@table.case("{} tool calls", 3)
async def tools(c, calls):
    [thread] = await c.threads(1)
    start = {
        "assistant_id": "agent",
        "input": order(words=20, tools=calls),
        "config": {"recursion_limit": 100},
    }
    return checked(
        lambda: turn(c, thread, "run.start", **start),
        lambda events: len(last_values(events)["messages"]) == 2 * calls + 2,
    )


@table.case("Replay {} tokens", 100, repeatable=True)
async def replay(c, words):
    [thread] = await c.threads(1)
    await turn(c, thread, "run.start", assistant_id="chat", input=order(words=words))
    return checked(lambda: follow(c, thread), has_tokens(words))


@table.case("Answer an interrupt: {} messages", 40)
async def respond(c, count):
    [thread] = await c.threads(1)
    messages = conversation(count - 2) + order(words=5)["messages"]
    events = await turn(c, thread, "run.start", assistant_id="approval", input={"messages": messages})
    asked = next(event["params"]["data"] for event in events if event["method"] == "input.requested")
    answer = {"interrupt_id": asked["interrupt_id"], "namespace": [], "response": "yes"}
    return checked(
        lambda: turn(c, thread, "input.respond", **answer),
        lambda events: len(last_values(events)["messages"]) == count,
    )


@table.case("Fork: {} messages", 40, peers=False)
async def fork(c, count):
    thread = await c.thread_of(count)
    before = (await c.call("GET", f"/threads/{thread}/state"))["parent_checkpoint"]["checkpoint_id"]
    return checked(lambda: turn(c, thread, "state.fork", checkpoint_id=before), has_tokens(5))


@table.case("State, checkpoints and tree, after {} turns", 5, repeatable=True, peers=False)
async def state(c, turns):
    thread = await c.thread_after(turns)

    async def job():
        assert len((await command(c, thread, "state.get"))["result"]["values"]["messages"]) == 2 * turns
        assert len((await command(c, thread, "state.listCheckpoints"))["result"]["checkpoints"]) == 10
        assert (await command(c, thread, "agent.getTree"))["result"]["tree"]["status"] == "completed"

    return job
