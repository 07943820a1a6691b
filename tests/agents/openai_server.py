"""A small OpenAI-compatible server on loopback: a function decides each reply, sent in the real format."""

import json
import re
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}


def says(text: str) -> dict:
    return {"role": "assistant", "content": text}


def calls(tool: str, **arguments) -> dict:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def deltas(message: dict) -> Iterator[dict]:
    """Text comes a word at a time, and arguments a few characters at a time."""
    yield {"role": "assistant", "content": ""}
    for word in re.findall(r"\S+\s*", message["content"] or ""):
        yield {"content": word}
    for index, call in enumerate(message.get("tool_calls", [])):
        yield {"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]}
        for piece in re.findall(r".{1,8}", call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def completion(request: dict, message: dict) -> tuple[str, str]:
    """The content type and the body."""
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 0, "model": request["model"]}
    finish = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    if not request.get("stream"):
        body = {
            **head,
            "object": "chat.completion",
            "choices": [{**finish, "message": message}],
            "usage": USAGE,
        }
        return "application/json", json.dumps(body)
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas(message)]
    chunks += [{"choices": [{**finish, "delta": {}}]}, {"choices": [], "usage": USAGE}]
    lines = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return "text/event-stream", "".join(f"data: {line}\n\n" for line in [*lines, "[DONE]"])


@contextmanager
def openai_server(reply: Callable[[list[dict]], dict]) -> Iterator[dict[str, str]]:
    """`reply` gets a request's messages. Yields the variables that point an OpenAI client here."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            if self.path != "/v1/chat/completions":
                return self.send_error(404)
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            content_type, body = completion(request, reply(request["messages"]))
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(body.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1", "OPENAI_API_KEY": "unused"}
        server.shutdown()
