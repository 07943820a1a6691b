"""`create_agent` and deepagents run unchanged through the SDK, on `langchain-openai`."""

import re
from pathlib import Path

import pytest

from tests.agents.openai_server import calls, openai_server, says
from tests.conformance import support
from tests.conformance.support import column, contents, data_of

PROJECT = Path(__file__).with_name("project")
APPROVE = {"resume": {"decisions": [{"type": "approve"}]}}


def reply(messages: list[dict]) -> dict:
    role, last = re.search(r"ROLE (\w+)", str(messages[0]["content"]))[1], messages[-1]
    if last["role"] == "user" and last["content"] == "How many messages?":
        return says(f"{len(messages) - 1} so far")
    if last["role"] == "user":
        return {
            "mailer": calls("send_email", to="ada@example.com"),
            "lead": calls("task", subagent_type="archivist", description="Find the answer."),
            "archivist": calls("search", query="answer"),
        }[role]
    if role == "lead" and messages[-2]["tool_calls"][0]["function"]["name"] == "task":
        return calls("write_file", file_path="/report.md", content=last["content"])
    return says("The report is written." if role == "lead" else f"Result: {last['content']}")


@pytest.fixture(scope="module")
def server(module_database, make_servers):
    with openai_server(reply) as env, make_servers() as serve:
        yield serve(PROJECT, database=module_database, env=env)


def tokens(parts, event: str = "messages") -> list[str]:
    messages = [part.data[0] for part in parts if re.fullmatch(event, part.event)]
    return [m["content"] for m in messages if m["type"] == "AIMessageChunk" and m["content"]]


def test_create_agent_pauses_for_approval_and_streams_its_answer(client, thread):
    modes = ["messages-tuple", "values"]
    paused = list(client.runs.stream(thread, "mailer", input=support.says("Mail Ada"), stream_mode=modes))
    [pause] = data_of(paused, "values")[-1]["__interrupt__"]
    [action] = pause["value"]["action_requests"]
    assert (action["name"], action["args"]) == ("send_email", {"to": "ada@example.com"})
    assert client.threads.get(thread)["status"] == "interrupted"

    resumed = list(client.runs.stream(thread, "mailer", command=APPROVE, stream_mode=modes))

    assert tokens(resumed) == ["Result: ", "sent ", "to ", "ada@example.com"]
    messages = client.threads.get_state(thread)["values"]["messages"]
    assert column(messages, "type") == ["human", "ai", "tool", "ai"]
    assert messages[-1]["usage_metadata"]["total_tokens"] == 18
    assert (
        contents(client.runs.wait(thread, "mailer", input=support.says("How many messages?")))[-1]
        == "5 so far"
    )


def test_create_agent_takes_an_edited_call_and_a_rejection(client, thread):
    def decide(decision: dict) -> dict:
        assert "__interrupt__" in client.runs.wait(thread, "mailer", input=support.says("Mail Ada"))
        return client.runs.wait(thread, "mailer", command={"resume": {"decisions": [decision]}})["messages"][
            -2
        ]

    edited = {"name": "send_email", "args": {"to": "grace@example.com"}}
    assert "sent to grace@example.com" in decide({"type": "edit", "edited_action": edited})["content"]
    rejected = decide({"type": "reject", "message": "Not today."})
    assert (rejected["status"], "Not today." in rejected["content"]) == ("error", True)


def test_a_deep_agent_delegates_pauses_in_its_subagent_and_goes_on_after_a_crash(server, client, thread):
    paused = client.runs.wait(thread, "researcher", input=support.says("Write a report"))
    [pause] = paused["__interrupt__"]
    assert column(pause["value"]["action_requests"], "name") == ["search"]
    server.kill()
    server.start()

    options = {"command": APPROVE, "stream_mode": "messages-tuple", "stream_subgraphs": True}
    parts = list(client.runs.stream(thread, "researcher", **options))

    assert "".join(tokens(parts, r"messages\|tools:.*")) == "Result: answer: 42"
    assert "".join(tokens(parts)) == "The report is written."
    values = client.threads.get_state(thread)["values"]
    assert column(values["messages"], "type") == ["human", "ai", "tool", "ai", "tool", "ai"]
    assert "Result: answer: 42" in values["files"]["/report.md"]["content"]
    assert client.threads.get(thread)["values"]["messages"] == values["messages"]
    copy = client.threads.copy(thread)["thread_id"]
    answer = client.runs.wait(copy, "researcher", input=support.says("How many messages?"))
    assert contents(answer)[-1] == "7 so far"


@pytest.mark.parametrize(("graph", "node"), [("mailer", "tools"), ("researcher", "model")])
def test_their_schemas_and_drawings_are_served(client, graph, node):
    assert "messages" in client.assistants.get_schemas(graph)["input_schema"]["properties"]
    assert node in column(client.assistants.get_graph(graph, xray=True)["nodes"], "id")
