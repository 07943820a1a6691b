"""AG-UI, with a client that sends its whole history and state each time, as CopilotKit does."""

import json

from cases.kit import Table, checked, conversation, document, new_id

table = Table("agui", "AG-UI", peers=False)


class Chat:
    def __init__(self, c, graph, messages=()):
        self.c, self.graph, self.thread = c, graph, new_id()
        self.messages, self.state = list(messages), {}

    async def send(self, route="run", **fields):
        ids = {"threadId": self.thread, "runId": new_id(), "protocolVersion": "1.0"}
        body = {**ids, "messages": self.messages, "state": self.state, **fields}
        events = [data for _, data in await self.c.events("POST", f"/agents/{self.graph}/{route}", body)]
        assert events[-1]["type"] == "RUN_FINISHED", events[-1]
        for event in events:
            if event["type"] == "MESSAGES_SNAPSHOT":
                self.messages = event["messages"]
            elif event["type"] == "STATE_SNAPSHOT":
                self.state = event["snapshot"]
        return events

    async def say(self, **script):
        self.messages.append({"id": new_id(), "role": "user", "content": json.dumps(script)})
        return await self.send()


async def chat_of(c, messages, graph="chat"):
    chat = Chat(c, graph, conversation(messages - 2))
    return chat, await chat.say(words=5)


def has_tokens(words):
    return lambda events: (
        sum(e["delta"].count("~") for e in events if e["type"] == "TEXT_MESSAGE_CONTENT") == words
    )


def has_snapshot(count):
    return lambda events: [len(e["messages"]) for e in events if e["type"] == "MESSAGES_SNAPSHOT"] == [count]


@table.case("Stream {} tokens", 100)
async def run(c, words):
    return checked(lambda: Chat(c, "chat").say(words=words), has_tokens(words))


@table.case("Stream {} tokens, 20 ms apart", 5)
async def paused_run(c, words):
    return checked(lambda: Chat(c, "chat").say(words=words, pause=0.02), has_tokens(words))


@table.case("{} tool calls", 5)
async def tools(c, calls):
    return checked(
        lambda: Chat(c, "agent").say(words=20, tools=calls),
        lambda events: sum(event["type"] == "TOOL_CALL_RESULT" for event in events) == calls,
    )


@table.case("A turn after {} messages", 40, repeatable=False)
async def turn(c, count):
    chat, _ = await chat_of(c, count)
    return checked(lambda: chat.say(words=20), has_snapshot(count + 2))


@table.case("Regenerate the last of {} messages", 40, repeatable=False)
async def regenerate(c, count):
    chat, _ = await chat_of(c, count)
    chat.messages.pop()
    return checked(chat.send, has_tokens(5))


@table.case("Answer an interrupt: {} messages", 40, repeatable=False)
async def resume(c, count):
    chat, events = await chat_of(c, count, "approval")
    [asked] = events[-1]["outcome"]["interrupts"]
    answer = {"interruptId": asked["id"], "status": "resolved", "payload": "yes"}
    return checked(lambda: chat.send(resume=[answer]), has_tokens(5))


@table.case("Five steps on a state of {} kB that the client changed", 20, repeatable=False)
async def state(c, kilobytes):
    chat = Chat(c, "bulky")
    chat.state = {"rows": [document(1) for _ in range(kilobytes)], "report": "Draft"}
    await chat.send()
    chat.state["report"] = "Second draft"
    return checked(chat.send, lambda _: chat.state["report"] == "Second draft 6 7 8 9 10")


@table.case("Reopen a chat of {} messages", 40)
async def reopen(c, count):
    chat, _ = await chat_of(c, count)
    return checked(lambda: chat.send("connect", messages=[]), has_snapshot(count))


@table.case("A session of {} messages", 40)
async def session(c, count):
    path = f"/agent/sessions/{await c.thread_of(count)}"
    return c.expect("GET", path, None, lambda found: len(found["messages"]) == count)


@table.case("List {} sessions of 20 messages", 20)
async def sessions(c, count):
    assistant = await c.once("sessions", lambda: c.call("POST", "/assistants", {"graph_id": "chat"}))
    await c.fill("sessions", count, lambda _: c.thread_of(20, assistant["assistant_id"]))
    path = f"/agents/{assistant['assistant_id']}/sessions"
    return c.expect("GET", path, None, lambda found: sum(bool(one["preview"]) for one in found) == count)


@table.case("`invoke`: an answer of {} words", 50)
async def invoke(c, words):
    def ask():
        return c.call(
            "POST", "/agent/invoke", {"session_id": new_id(), "query": json.dumps({"words": words})}
        )

    return checked(ask, lambda reply: len(reply["response"].split()) == words)


@table.case("Capabilities and drawing, of {} subgraphs", 5)
async def describe(c, length):
    async def job():
        assert await c.call("GET", f"/agents/chain_{length}/capabilities")
        assert len((await c.call("GET", f"/agents/chain_{length}/graph"))["nodes"]) >= length

    return job
