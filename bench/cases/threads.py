"""The SDK's `threads`."""

from functools import partial

from workloads import order

from cases.kit import Table, checked, document

table = Table("sdk.threads", "SDK: threads")


async def fill(c, count):
    await c.fill("threads", count, lambda n: c.threads(1, metadata={"team": n % 10}))


def has_messages(count):
    return lambda found: len(found["values"]["messages"]) == count


@table.case("Search among {}", 200, work=1)
async def search(c, count):
    await fill(c, count)
    body = {"metadata": {"team": 1}, "limit": 10}
    return c.expect("POST", "/threads/search", body, lambda found: len(found) == 10)


@table.case("Count among {}", 200, peers=False)
async def count(c, count):
    await fill(c, count)
    return c.expect("POST", "/threads/count", {"metadata": {"team": 1}}, lambda n: n == count // 10)


@table.case("A page of {}", 20)
async def page(c, limit):
    await fill(c, 200)
    return c.expect("POST", "/threads/search", {"limit": limit}, lambda found: len(found) == limit)


@table.case("A page of {}, each with its 20 messages", 10, peers=False)
async def page_with_values(c, limit):
    async def make(_):
        await c.call("PATCH", f"/threads/{await c.thread_of(20)}", {"metadata": {"chats": True}})

    await c.fill("chats", limit, make)
    body = {"metadata": {"chats": True}, "limit": limit}
    return c.expect("POST", "/threads/search", body, lambda found: sum(map(has_messages(20), found)) == limit)


@table.case("Create, with {} kB of metadata", 1)
async def create(c, kilobytes):
    notes = document(kilobytes)
    body = {"metadata": {"notes": notes}}
    return c.expect("POST", "/threads", body, lambda found: found["metadata"]["notes"] == notes)


@table.case("Update, with {} kB", 1)
async def update(c, kilobytes):
    [thread] = await c.threads(1)

    async def job():
        notes = document(kilobytes)
        updated = await c.call("PATCH", f"/threads/{thread}", {"metadata": {"notes": notes}})
        assert updated["metadata"]["notes"] == notes

    return job


@table.case("Get, after {} turns", 5)
async def get(c, turns):
    thread = await c.thread_after(turns)
    return c.expect("GET", f"/threads/{thread}", None, lambda found: found["status"] == "idle")


@table.case("State, of {} messages", 40)
async def state(c, count):
    return c.expect("GET", f"/threads/{await c.thread_of(count)}/state", None, has_messages(count))


@table.case("State at a checkpoint, after {} turns", 5)
async def past_state(c, turns):
    path = f"/threads/{await c.thread_after(turns)}/state"
    checkpoint = (await c.call("GET", path))["parent_checkpoint"]["checkpoint_id"]
    return c.expect("GET", f"{path}/{checkpoint}", None, has_messages(2 * turns - 1))


@table.case("History of 10 states, after {} turns", 5)
async def history(c, turns):
    path = f"/threads/{await c.thread_after(turns)}/history"
    return c.expect("POST", path, {"limit": 10}, lambda found: has_messages(2 * turns - 6)(found[9]))


@table.case("Update a state of {} messages", 40)
async def update_state(c, count):
    message = {"role": "assistant", "content": "Corrected.", "id": "correction"}
    body = {"values": {"messages": [message]}, "as_node": "answer"}
    path = f"/threads/{await c.thread_of(count)}/state"
    return c.expect("POST", path, body, lambda found: found["checkpoint"]["checkpoint_id"])


@table.case("Copy, after {} turns", 5, peers=False)
async def copy(c, turns):
    return c.expect("POST", f"/threads/{await c.thread_after(turns)}/copy", None, has_messages(2 * turns))


@table.case("Delete, with {} messages", 40, repeatable=False)
async def delete(c, count):
    return partial(c.delete, f"/threads/{await c.thread_of(count)}")


@table.case("Prune to the latest state, after {} turns", 5, repeatable=False, peers=False)
async def prune(c, turns):
    copied = await c.call("POST", f"/threads/{await c.thread_after(turns)}/copy")
    body = {"thread_ids": [copied["thread_id"]], "strategy": "keep_latest"}
    return c.expect("POST", "/threads/prune", body, lambda found: found == {"pruned_count": 1})


@table.case("The thread's stream: replay {} tokens", 100, peers=False)
async def stream(c, words):
    [thread] = await c.threads(1)
    body = {"assistant_id": "chat", "input": order(words=words), "stream_mode": "messages-tuple"}
    await c.events("POST", f"/threads/{thread}/runs/stream", body)

    async def replay():
        tokens = 0
        async with c.listen("GET", f"/threads/{thread}/stream", headers={"Last-Event-ID": "-"}) as events:
            async for name, data in events:
                if name == "metadata" and data.get("status") == "run_done":
                    return tokens
                tokens += name == "messages" and "~" in data[0]["content"]

    return checked(replay, lambda tokens: tokens == words)
