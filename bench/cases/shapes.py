"""The graphs of `wide.py` through each protocol, and again with auth and traces on.

A face opens a thread, and gives a function that runs the graph on it and returns the last text or the output.
"""

from functools import partial
from types import SimpleNamespace

from workloads import order

from cases import a2a, agui, mcp, v2
from cases.kit import Case, conversation, new_id, text


def answer_of(values):
    if "messages" not in values:
        return values
    content = values["messages"][-1]["content"]
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


async def over_sdk(c, graph):
    [thread] = await c.threads(1)

    async def run(values):
        body = {"assistant_id": graph, "input": values, "stream_mode": ["values", "messages-tuple"]}
        events = await c.events("POST", f"/threads/{thread}/runs/stream", body)
        return answer_of([data for name, data in events if name == "values"][-1])

    return run


async def over_v2(c, graph):
    [thread] = await c.threads(1)

    async def run(values):
        return answer_of(
            v2.last_values(await v2.turn(c, thread, "run.start", assistant_id=graph, input=values))
        )

    return run


async def over_agui(c, graph):
    chat = agui.Chat(c, graph)

    async def run(values):
        if "messages" not in values:
            await chat.send(state=values)
            return chat.state
        chat.messages += [
            {"id": new_id(), "role": m.get("role", "user"), "content": m["content"]}
            for m in values["messages"]
        ]
        await chat.send()
        return chat.messages[-1]["content"]

    return run


async def over_mcp(c, graph):
    return partial(mcp.call_tool, c, graph)


async def over_a2a(c, graph):
    context = new_id()

    async def run(values):
        is_text = len(values.get("messages", ())) == 1
        part = {"text": values["messages"][0]["content"]} if is_text else {"data": values}
        parts = await a2a.streamed(
            c, graph, "SendStreamingMessage", message=a2a.message(part, contextId=context)
        )
        return parts[-1].get("text") or parts[-1]["data"]

    return run


def turns(run, count=1, **script):
    async def job():
        for _ in range(count):
            assert len((await run(order(**script))).split()) == script["words"]

    return job


async def deep(face, c, count):
    return turns(await face(c, "deep"), count, words=50)


async def nested(face, c, words):
    return turns(await face(c, "nested"), words=words)


async def fan_out(face, c, width):
    run = await face(c, "fan_out")

    async def job():
        assert len((await run({"width": width}))["pages"]) == width

    return job


async def sync_tools(face, c, calls):
    return turns(await face(c, "threaded"), words=50, tools=calls)


async def state(face, c, kilobytes):
    run = await face(c, "bulky")
    values = {
        "rows": [{"n": n, "text": text(480)} for n in range(kilobytes)],
        "report": text(500 * kilobytes),
    }

    async def job():
        assert len((await run(values))["rows"]) == kilobytes + 5

    return job


async def long_thread(face, c, count):
    run, earlier = await face(c, "chat"), conversation(count)

    def with_earlier(values):
        return run({"messages": earlier + values["messages"]})

    if face is over_mcp:  # a call has no thread, so it brings the conversation along
        return turns(with_earlier, words=50)
    await turns(with_earlier, words=5)()
    return turns(run, words=50)


async def foreign(face, c, words):
    return turns(await face(c, "foreign"), words=words)


async def factory(face, c, count):
    return turns(await face(c, "factory"), count, words=20)


SHAPES = [
    (deep, "`deepagents`: {} turns", 2),
    (nested, "Three levels of subgraphs: {} tokens", 50),
    (fan_out, "`Send` to {} subgraphs", 20),
    (sync_tools, "Sync nodes: {} tool calls", 5),
    (state, "Five steps on a state of {} kB", 500),
    (long_thread, "A turn after {} messages", 400),
    (foreign, "{} non-ASCII tokens", 200),
    (factory, "A factory: {} turns", 2),
]
FACES = {"SDK": over_sdk, "v2": over_v2, "AG-UI": over_agui, "MCP": over_mcp, "A2A": over_a2a}

table = SimpleNamespace(
    cases=[
        Case(
            f"{group}.{face.__name__.removeprefix('over_')}.{shape.__name__}",
            title.format(name),
            label,
            usual,
            partial(shape, face),
            work=15 if shape is deep else 10,  # each of its many steps is handed the growing conversation
            repeatable=False,
            peers=face in (over_sdk, over_v2),
            setup=setup,
        )
        for group, setup, title in [
            ("shapes", "plain", "Shapes: {}"),
            ("guarded", "guarded", "With auth and traces: {}"),
        ]
        for name, face in FACES.items()
        if (face, setup) != (over_sdk, "plain")  # `wide.py` has those
        for shape, label, usual in SHAPES
    ]
)
