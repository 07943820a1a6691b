"""The SDK's `runs`."""

from functools import partial

from workloads import order

from cases.kit import Table, checked

table = Table("sdk.runs", "SDK: runs")


def says(words):
    return lambda values: len(values["messages"][-1]["content"].split()) == words


def has_tokens(words):
    return lambda events: (
        sum(name == "messages" and "~" in data[0]["content"] for name, data in events) == words
    )


async def start(c, thread, **body):
    run = await c.call("POST", f"/threads/{thread}/runs", {"assistant_id": "chat", **body})
    return f"/threads/{thread}/runs/{run['run_id']}"


async def finished(c, messages):
    path = await start(c, await c.thread_of(messages - 2), input=order(words=5))
    await c.call("GET", f"{path}/join")
    return path


@table.case("Wait, on a thread of {} messages", 40, repeatable=False)
async def wait(c, count):
    thread = await c.thread_of(count)
    return lambda: c.turn(thread, words=50)


@table.case("Create and join: {} messages", 40, repeatable=False)
async def create(c, count):
    thread = await c.thread_of(count)

    async def job():
        assert says(50)(await c.call("GET", f"{await start(c, thread, input=order(words=50))}/join"))

    return job


@table.case("Stateless: an answer of {} words", 50)
async def stateless(c, words):
    return c.expect("POST", "/runs/wait", {"assistant_id": "chat", "input": order(words=words)}, says(words))


@table.case("Stream {} tokens", 100, repeatable=False)
async def stream(c, words):
    [thread] = await c.threads(1)
    return lambda: c.stream(thread, words=words)


@table.case("Stream {} tokens, 20 ms apart", 5, repeatable=False)
async def paused_stream(c, words):
    [thread] = await c.threads(1)
    return lambda: c.stream(thread, words=words, pause=0.02)


@table.case("Replay a stream of {} tokens", 100)
async def replay(c, words):
    [thread] = await c.threads(1)
    path = await start(
        c, thread, input=order(words=words), stream_mode="messages-tuple", stream_resumable=True
    )
    await c.call("GET", f"{path}/join")
    return checked(
        lambda: c.events("GET", f"{path}/stream", headers={"Last-Event-ID": "-1"}), has_tokens(words)
    )


@table.case("Resume an interrupt: {} messages", 40, repeatable=False)
async def resume(c, count):
    thread = await c.thread_of(count, "approval")
    return checked(lambda: c.wait(thread, "approval", command={"resume": "yes"}), says(5))


@table.case("List {}", 5)
async def listing(c, count):
    path = f"/threads/{await c.thread_after(count)}/runs?limit={count}"
    return c.expect("GET", path, None, lambda found: [run["status"] for run in found] == ["success"] * count)


@table.case("Get: {} messages", 40)
async def get(c, count):
    return c.expect("GET", await finished(c, count), None, lambda found: found["status"] == "success")


@table.case("Join one that has ended: {} messages", 40)
async def join(c, count):
    return c.expect(
        "GET", f"{await finished(c, count)}/join", None, lambda found: len(found["messages"]) == count
    )


@table.case("Start and cancel: {} messages", 40, repeatable=False)
async def cancel(c, count):
    thread = await c.thread_of(count)

    async def job():
        path = await start(
            c, thread, input=order(words=1, pause=30), stream_mode=["values", "messages-tuple"]
        )
        async with c.listen("GET", f"{path}/stream") as events:
            async for name, _ in events:
                if name == "values":
                    break
            assert (await c.call("POST", f"{path}/cancel?wait=1"))["status"] == "interrupted"

    return job


@table.case("Cancel {} that are queued, and list them", 5, repeatable=False, peers=False)
async def cancel_many(c, count):
    [thread] = await c.threads(1)
    paths = [await start(c, thread, input=order(words=1), after_seconds=600) for _ in range(count)]
    body = {"thread_id": thread, "run_ids": [path.rpartition("/")[2] for path in paths]}

    async def job():
        await c.call("POST", "/runs/cancel", body)
        runs = await c.call("GET", f"/threads/{thread}/runs?limit={count}")
        assert [run["status"] for run in runs] == ["interrupted"] * count

    return job


@table.case("Delete: {} messages", 40, repeatable=False)
async def delete(c, count):
    return partial(c.delete, await finished(c, count))


@table.case("A batch of {}, each joined", 5, repeatable=False, peers=False)
async def batch(c, count):
    body = [
        {"assistant_id": "chat", "input": order(words=20), "thread_id": one} for one in await c.threads(count)
    ]

    async def job():
        runs = await c.call("POST", "/runs/batch", body)
        assert len(runs) == count
        for run in runs:
            assert says(20)(await c.call("GET", f"/threads/{run['thread_id']}/runs/{run['run_id']}/join"))

    return job
