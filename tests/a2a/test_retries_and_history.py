"""What a task does with a message that comes twice or with options, and what its history and answer leave out."""

import pytest

from tests.agui.kit import PROJECT, new_id


@pytest.fixture(scope="module")
def rpc(module_serve):
    graphs = {name: f"./forgetful.py:{name}" for name in ("brief", "desk", "counter")}
    server = module_serve(PROJECT, files={"aegra.json": {"graphs": graphs}})

    def rpc(graph, method, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        reply = server.http.post(f"/a2a/{graph}", json=body).json()
        result = reply.get("result", reply)
        return result.get("task", result)

    return rpc


def message(part, **fields):
    return {"messageId": new_id(), "role": "ROLE_USER", "parts": [part], **fields}


def test_an_answer_that_is_sent_again_does_not_answer_the_next_question(rpc):
    task_id = rpc("brief", "SendMessage", message=message({"text": "twice"}))["id"]
    answer = message({"text": "yes"}, taskId=task_id)

    for _ in range(2):
        status = rpc("brief", "SendMessage", message=answer)["status"]
        assert status["state"] == "TASK_STATE_INPUT_REQUIRED"
        assert status["message"]["parts"] == [{"text": "Pay 500?"}]
    done = rpc("brief", "SendMessage", message=answer | {"messageId": new_id()})
    assert done["artifacts"][0]["parts"] == [{"text": "yes, yes"}]


def test_messages_that_neither_schema_names_are_in_no_history(rpc):
    task = rpc("desk", "SendMessage", message=message({"data": {"topic": "figs"}}))

    for seen in (task, rpc("desk", "GetTask", id=task["id"]), *rpc("desk", "ListTasks")["tasks"]):
        assert "history" not in seen


def test_a_task_that_adds_no_message_is_not_answered_with_the_last_tasks(rpc):
    first = rpc("counter", "SendMessage", message=message({"text": "hi"}, referenceTaskIds=["t1"]))
    task = rpc(
        "counter", "SendMessage", message=message({"data": {"count": 1}}, contextId=first["contextId"])
    )

    assert first["artifacts"][0]["parts"] == [{"text": "['t1']"}]
    for seen in (task, rpc("counter", "GetTask", id=task["id"])):
        assert seen["artifacts"][0]["parts"] == [{"data": {"count": 2}}]


@pytest.mark.parametrize(
    ("graph", "modes", "parts"),
    [
        ("desk", ["application/json"], [{"data": {"score": 3}}]),
        ("desk", ["Text/Plain; charset=utf-8"], [{"text": '{"score":3}'}]),
        ("desk", ["image/png"], None),
        ("brief", ["text"], [{"text": "read 1"}]),
        ("brief", ["application/json"], None),
    ],
)
def test_an_answer_comes_in_a_mode_that_the_client_accepts_or_the_call_is_refused(rpc, graph, modes, parts):
    asked = message({"data": {"topic": "figs"}} if graph == "desk" else {"text": "hi"})
    reply = rpc(graph, "SendMessage", message=asked, configuration={"acceptedOutputModes": modes})
    assert reply["artifacts"][0]["parts"] == parts if parts else reply["error"]["code"] == -32005
