"""What a task does with a message that comes twice, and what its history leaves out."""

import pytest

from tests.agui.kit import PROJECT, new_id


@pytest.fixture(scope="module")
def rpc(module_serve):
    graphs = {name: f"./forgetful.py:{name}" for name in ("brief", "desk")}
    server = module_serve(PROJECT, files={"aegra.json": {"graphs": graphs}})

    def rpc(graph, method, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        result = server.http.post(f"/a2a/{graph}", json=body).json()["result"]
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
