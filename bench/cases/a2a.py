"""Assistants as A2A agents."""

import json

from cases.kit import Table, checked, new_id, rpc_request

table = Table("a2a", "A2A", peers=False)


def message(part, **fields):
    return {"messageId": new_id(), "role": "ROLE_USER", "parts": [part], **fields}


def script(**order):
    return {"text": json.dumps(order)}


async def send_message(c, agent, part, configuration=None, **fields):
    params = {"message": message(part, **fields), "configuration": configuration or {}}
    return (await c.rpc(f"/a2a/{agent}", "SendMessage", **params))["task"]


async def streamed(c, agent, method, **params):
    results = [
        data["result"] for _, data in await c.events("POST", f"/a2a/{agent}", rpc_request(method, **params))
    ]
    assert results[-1]["statusUpdate"]["status"]["state"] == "TASK_STATE_COMPLETED", results[-1]
    return [
        result["artifactUpdate"]["artifact"]["parts"][0] for result in results if "artifactUpdate" in result
    ]


def says(words):
    return lambda task: len(task["artifacts"][0]["parts"][0]["text"].split()) == words


def has_tokens(words):
    return lambda parts: sum(part["text"].count("~") for part in parts[:-1]) == words


@table.case("Card")
async def card(c, _):
    return c.expect(
        "GET", "/a2a/chat/.well-known/agent-card.json", None, lambda found: found["name"] == "chat"
    )


@table.case("Send, to a context of {} messages", 40, repeatable=False)
async def send(c, count):
    context = await c.thread_of(count)
    return checked(lambda: send_message(c, "chat", script(words=50), contextId=context), says(50))


@table.case("Stream {} tokens", 100)
async def stream(c, words):
    return checked(
        lambda: streamed(c, "chat", "SendStreamingMessage", message=message(script(words=words))),
        has_tokens(words),
    )


@table.case("The same in version 0.3: {}", 100)
async def old_stream(c, words):
    said = {"messageId": "m", "role": "user", "parts": [{"kind": "text", **script(words=words)}]}
    return checked(
        lambda: c.events("POST", "/a2a/chat", rpc_request("message/stream", message=said)),
        lambda events: says(words)({"artifacts": [events[-2][1]["result"]["artifact"]]}),
    )


@table.case("Send, then subscribe to {} tokens", 100)
async def subscribe(c, words):
    async def exchange():
        task = await send_message(c, "chat", script(words=words, delay=0.1), {"returnImmediately": True})
        return await streamed(c, "chat", "SubscribeToTask", id=task["id"])

    return checked(exchange, has_tokens(words))


@table.case("Answer an interrupt: {} messages", 40, repeatable=False)
async def resume(c, count):
    task = await send_message(c, "approval", script(words=5), contextId=await c.thread_of(count))
    return checked(lambda: send_message(c, "approval", {"text": "yes"}, taskId=task["id"]), says(5))


@table.case("Get a task: {} messages", 40)
async def get(c, count):
    task = await send_message(c, "chat", script(words=5), contextId=await c.thread_of(count))
    return checked(lambda: c.rpc("/a2a/chat", "GetTask", id=task["id"]), says(5))


@table.case("Cancel one that awaits input: {} messages", 40, repeatable=False)
async def cancel(c, count):
    task = await send_message(c, "approval", script(words=5), contextId=await c.thread_of(count))
    return checked(
        lambda: c.rpc("/a2a/approval", "CancelTask", id=task["id"]),
        lambda found: found["status"]["state"] == "TASK_STATE_CANCELED",
    )


async def ten_of(c, count, **filters):
    await c.fill("tasks", count, lambda _: send_message(c, "nested", script(words=20)))
    return checked(
        lambda: c.rpc("/a2a/nested", "ListTasks", pageSize=10, **filters),
        lambda found: len(found["tasks"]) == 10 and found["totalSize"] >= count,
    )


@table.case("List 10 tasks and count all, of {}", 20)
async def listing(c, count):
    return await ten_of(c, count)


@table.case("The same for completed ones: {}", 20)
async def completed(c, count):
    return await ten_of(c, count, status="TASK_STATE_COMPLETED")
