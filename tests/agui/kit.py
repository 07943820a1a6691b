"""A small AG-UI client that checks event order on every run."""

import json
import ssl
import uuid
from pathlib import Path

import httpx
import jsonpatch

PROJECT = Path(__file__).parent / "project"
SPANS = ("TEXT_MESSAGE", "TOOL_CALL", "REASONING_MESSAGE", "REASONING", "STEP")
# Loading the certificate store for each plain HTTP request would cost more than the request.
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def new_id():
    return str(uuid.uuid4())


def check_order(events):
    """The order rules of @ag-ui/client, and exactly one closing event."""
    kinds = [event["type"] for event in events]
    assert kinds and kinds[0] in ("RUN_STARTED", "RUN_ERROR"), kinds[:3]
    assert kinds[-1] in ("RUN_FINISHED", "RUN_ERROR"), f"the stream ends on {kinds[-1]}"
    assert not any(kind.startswith("RUN_") for kind in kinds[1:-1]), kinds
    active = set()
    for event in events:
        span, _, phase = event["type"].rpartition("_")
        if span not in SPANS:
            continue
        name = event.get("toolCallId") or event.get("messageId") or event.get("stepName")
        key = (span, name, event.get("subagentRunId"))
        if phase in ("START", "STARTED"):
            assert key not in active, f"{key} opened twice"
            active.add(key)
        elif phase in ("CONTENT", "ARGS", "END", "FINISHED"):
            assert key in active, f"{event['type']} for {key}, which is not open"
            if phase in ("END", "FINISHED"):
                active.remove(key)
    assert kinds[-1] == "RUN_ERROR" or not active, f"left open: {active}"


class Run:
    """The events of one run."""

    def __init__(self, events, size):
        check_order(events)
        self.events, self.size, self.end = events, size, events[-1]
        self.ok = self.end["type"] == "RUN_FINISHED"

    def of(self, kind):
        return [event for event in self.events if event["type"] == kind]

    def joined(self, kind, key):
        """The deltas of one event type, joined per id."""
        out = {}
        for event in self.of(kind):
            out[event[key]] = out.get(event[key], "") + event["delta"]
        return out

    def states(self, state=None):
        """The client's state after each snapshot or delta."""
        out = []
        for event in self.events:
            if event["type"] == "STATE_SNAPSHOT":
                out.append(state := event["snapshot"])
            elif event["type"] == "STATE_DELTA":
                out.append(state := jsonpatch.apply_patch(state or {}, event["delta"]))
        return out

    @property
    def texts(self):
        return list(self.joined("TEXT_MESSAGE_CONTENT", "messageId").values())

    @property
    def steps(self):
        return [event["stepName"] for event in self.of("STEP_STARTED")]

    @property
    def interrupts(self):
        return self.end.get("outcome", {}).get("interrupts", [])


class Chat:
    """Like a browser client: holds messages and state, and sends all of both on each run."""

    def __init__(self, url, thread=None, path="/agent/run", headers=None):
        self.url, self.thread, self.path, self.headers = url, thread or new_id(), path, headers or {}
        self.messages, self.state = [], {}
        self.version = {"protocolVersion": "1.0"}

    def add(self, content, role="user", **fields):
        self.messages.append({"id": new_id(), "role": role, "content": content, **fields})
        return self

    def body(self, **fields):
        return {
            "threadId": self.thread,
            "runId": new_id(),
            "state": self.state,
            "messages": self.messages,
            "tools": [],
            "context": [],
            "forwardedProps": {},
            **self.version,
            **fields,
        }

    def open(self, **fields):
        return httpx.stream(
            "POST",
            self.url + self.path,
            json=self.body(**fields),
            headers={"accept": "text/event-stream", **self.headers},
            verify=NO_CERTIFICATES,
            timeout=30,
        )

    def run(self, **fields):
        with self.open(**fields) as response:
            response.raise_for_status()
            assert response.headers["content-type"].startswith("text/event-stream")
            run = Run(list(read_events(response)), response.num_bytes_downloaded)
        self.state = (run.states(self.state) or [self.state])[-1]
        for snapshot in run.of("MESSAGES_SNAPSHOT"):
            self.messages = snapshot["messages"]
        return run

    def say(self, content, **fields):
        return self.add(content).run(**fields)

    def answer(self, *pairs):
        """Resume with (interrupt, payload) pairs, in the form of protocol 1.0."""
        entries = [{"interruptId": i["id"], "status": "resolved", "payload": p} for i, p in pairs]
        return self.run(resume=entries)

    def transcript(self):
        return [(m["role"], m.get("content", "")) for m in self.messages]


def read_events(response):
    pending = b""
    for chunk in response.iter_bytes():
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                yield json.loads(line[5:])
