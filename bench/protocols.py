"""What MCP and A2A cost beside `runs/wait`, what listing 1,000 tools takes, and what each protocol's token costs.

Usage: python bench/protocols.py [embedded] [postgres]

Calls of each kind take turns, so that noise reaches all alike. An MCP call is compared with a stateless `runs/wait`,
and an A2A message with one on a thread that it creates, because those are the same runs.
"""

import json
import statistics
import sys
import time
import uuid
from itertools import takewhile
from pathlib import Path

import httpx
from deployment import deploy

from tests.support.server import GRAPHDOCK

ROUNDS, CALLS, ASSISTANTS = 10, 60, 1000
TEXT = json.dumps({"words": 50})
RUN = {"assistant_id": "chat", "input": {"messages": [{"role": "user", "content": TEXT}]}}


def rpc(http, path, method, **params):
    return http.post(path, json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).json()[
        "result"
    ]


def stateless(http):
    assert http.post("/runs/wait", json=RUN).json()["messages"]


def on_a_thread(http):
    assert http.post(f"/threads/{uuid.uuid4()}/runs/wait", json=RUN | {"if_not_exists": "create"}).json()[
        "messages"
    ]


def mcp(http):
    assert not rpc(http, "/mcp", "tools/call", name="chat", arguments={"messages": TEXT})["isError"]


def a2a(http):
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": TEXT}]}
    assert rpc(http, "/a2a/chat", "SendMessage", message=message)["task"]["artifacts"]


def a2a_0_3(http):
    message = {"messageId": "m", "role": "user", "parts": [{"kind": "text", "text": TEXT}]}
    assert rpc(http, "/a2a/chat", "message/send", message=message)["artifacts"]


def list_tools(http):
    page = rpc(http, "/mcp", "tools/list")
    assert len(page["tools"]) == ASSISTANTS and "nextCursor" not in page


def run_stream(http, text):
    body = {"assistant_id": "chat", "input": {"messages": [text]}, "stream_mode": "messages-tuple"}
    return http.post("/runs/stream", json=body).text


def v2_stream(http, text):
    thread, params = f"/threads/{uuid.uuid4()}", {"assistant_id": "chat", "input": {"messages": [text]}}
    http.post(f"{thread}/commands", json={"id": 1, "method": "run.start", "params": params})
    with http.stream(
        "POST", f"{thread}/stream/events", json={"channels": ["messages", "lifecycle"]}
    ) as reply:
        return "".join(takewhile(lambda line: '"completed"' not in line, reply.iter_lines()))


def a2a_stream(http, text):
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": text}]}
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage", "params": {"message": message}}
    return http.post("/a2a/chat", json=body).text


def cpu_us_a_token(deployment, http, stream, tokens):
    before, times = deployment.cpu_s(), 10_000 // tokens
    for _ in range(times):
        assert stream(http, json.dumps({"words": tokens})).count("~") >= tokens
    return (deployment.cpu_s() - before) * 1e6 / (times * tokens)


def measure(deployment, http, calls, each):
    """For each call: its median milliseconds, and the mean CPU milliseconds of the server and the database."""
    times, cpu = {call: [] for call in calls}, dict.fromkeys(calls, 0.0)
    for call in calls:
        call(http)
    for _ in range(ROUNDS):
        for call in calls:
            before = deployment.cpu_s()
            for _ in range(each):
                start = time.perf_counter()
                call(http)
                times[call].append(time.perf_counter() - start)
            cpu[call] += deployment.cpu_s() - before
    return {
        call: (statistics.median(times[call]) * 1000, cpu[call] * 1000 / len(times[call])) for call in calls
    }


def main(modes):
    peers = {mcp: stateless, a2a: on_a_thread, a2a_0_3: on_a_thread}
    for mode in modes:
        project = Path(__file__).with_name("project")
        with deploy(GRAPHDOCK, mode, project) as deployment, httpx.Client(base_url=deployment.url) as http:
            for n in range(ASSISTANTS - http.post("/assistants/count", json={}).json()):
                http.post(
                    "/assistants", json={"graph_id": "chat", "name": f"Shop {n}", "context": {"n": n}}
                ).raise_for_status()
            figures = measure(deployment, http, [stateless, on_a_thread, *peers], CALLS)
            figures |= measure(deployment, http, [list_tools], 3)
            for stream in (run_stream, v2_stream, a2a_stream):
                costs = [f"{cpu_us_a_token(deployment, http, stream, n):4.0f} of {n}" for n in (500, 5000)]
                print(f"{mode:9} {stream.__name__:12} CPU microseconds a token: {', '.join(costs)}")
        for call, (ms, cpu_ms) in figures.items():
            line = f"{mode:9} {call.__name__:12} {ms:6.2f} ms  {cpu_ms:6.2f} CPU ms"
            if call in peers:
                base_ms, base_cpu_ms = figures[peers[call]]
                line += f"  {ms / base_ms:.2f}x the time, {cpu_ms / base_cpu_ms:.2f}x the CPU of runs/wait"
            print(line)


if __name__ == "__main__":
    main(sys.argv[1:] or ["embedded", "postgres"])
