"""A2A through the official client in both versions, with auth. On PostgreSQL, two instances take turns."""

import base64
import json
from contextlib import AsyncExitStack, aclosing

import httpx
import pytest
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.client.card_resolver import parse_agent_card
from a2a.compat.v0_3 import types as old
from a2a.types import a2a_pb2 as pb
from a2a.utils import errors
from google.protobuf.json_format import MessageToDict, ParseDict

from graphdock.config.settings import Settings
from graphdock.protocols.a2a import routes
from graphdock.web.api import Api
from tests.threads_protocol.served import deployed, identity, new_user, run_example, serve_project

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def url(make_servers, module_database):
    config = {"auth": {"path": "./names.py:auth", "api_keys": [{"env": "ROBOT_KEY", "identity": "robot"}]}}
    env = {"DEFAULT_A2A_ASSISTANT_ID": "chat", "ROBOT_KEY": "k" * 32}
    with make_servers() as serve, deployed(serve, module_database, config=config, env=env) as url:
        yield url


@pytest.fixture(params=["1.0", "0.3"])
def version(request):
    return request.param


@pytest.fixture
async def connect(url, user, version):
    async with AsyncExitStack() as stack:

        async def connect(assistant, headers=user, streaming=False):
            http = await stack.enter_async_context(httpx.AsyncClient(headers=headers, timeout=60))
            card = await A2ACardResolver(http, f"{url}/a2a/{assistant}").get_agent_card()
            [chosen] = [
                MessageToDict(each) for each in card.supported_interfaces if each.protocol_version == version
            ]
            del card.supported_interfaces[:]
            ParseDict(chosen, card.supported_interfaces.add())
            return await create_client(card, ClientConfig(httpx_client=http, streaming=streaming))

        yield connect


def params(*parts, configuration=None, **fields):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    message = {"messageId": "m1", "role": "ROLE_USER", "parts": parts, **fields}
    return {"message": message, "configuration": configuration or {}}


def request(*parts, **options):
    return ParseDict(params(*parts, **options), pb.SendMessageRequest())


async def send(agent, *parts, **options):
    [response] = [event async for event in agent.send_message(request(*parts, **options))]
    return response.task


async def get(agent, task, **options):
    return await agent.get_task(pb.GetTaskRequest(id=task.id, **options))


def state(task):
    return pb.TaskState.Name(task.status.state).removeprefix("TASK_STATE_")


def contents(task):
    """Each artifact's name, and the values of its parts."""
    return {
        artifact.name: [part.text or MessageToDict(part.data) for part in artifact.parts]
        for artifact in task.artifacts
    }


def brief(event):
    kind = event.WhichOneof("payload")
    if kind != "artifact_update":
        return kind, state(getattr(event, kind))
    update = event.artifact_update
    return update.artifact.parts[0].text or update.artifact.name, update.append, update.last_chunk


def rpc(http, assistant, method, params=None, **options):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return http.post(f"/a2a/{assistant}", json=body, **options)


def test_a_card_is_served_at_every_address_in_both_forms(url, http, client):
    paths = ["/a2a/chat", "/a2a/chat/.well-known/agent.json", "/a2a/chat/.well-known/agent-card.json"]
    paths += ["/.well-known/agent-card.json", "/.well-known/agent-card.json?assistant_id=chat"]
    card, *others = [http.get(path).json() for path in paths]
    assert others == [card] * 4
    assert card["supportedInterfaces"][0] == {
        "url": f"{url}/a2a/chat",
        "protocolBinding": "JSONRPC",
        "protocolVersion": "1.0",
    }
    parsed = old.AgentCard.model_validate(card)
    assert parsed.security_schemes["bearer"].root.scheme == "bearer"
    assert parse_agent_card(card).security_schemes["bearer"].http_auth_security_scheme.scheme == "bearer"
    assert (parsed.name, parsed.url, len(parsed.skills), parsed.capabilities.streaming) == (
        "chat",
        f"{url}/a2a/chat",
        1,
        True,
    )

    own = f"/a2a/{client.assistants.create('chat', name='Shop', description='Sells.')['assistant_id']}"
    assert [http.get(own).json()[key] for key in ("name", "description")] == ["Shop", "Sells."]
    assert [http.get(path, headers=new_user()).status_code for path in (own, "/a2a/nobody")] == [404, 404]
    assert [httpx.request(method, url + own).status_code for method in ("GET", "POST")] == [401, 401]


async def test_a_context_is_a_thread_and_each_task_keeps_its_own_answer(connect, client):
    agent = await connect("agent")
    first = await send(agent, "add 2 3", contextId=(context := f"any id/{identity(new_user())}"))
    second = await send(agent, "again", contextId=context)
    assert (state(first), first.context_id, contents(first)) == (
        "COMPLETED",
        context,
        {"Assistant Response": ["result: 5"]},
    )
    said = ["add 2 3", "result: 5", "again", "echo: again"]
    assert [message.parts[0].text for message in second.history] == said
    assert (second.history[0].message_id, second.history[0].role, second.history[1].role) == (
        "m1",
        pb.ROLE_USER,
        pb.ROLE_AGENT,
    )
    later = await get(agent, first)
    assert (contents(later), len(later.history)) == (contents(first), 4)
    assert [message.parts[0].text for message in (await get(agent, first, history_length=1)).history] == said[
        -1:
    ]
    assert [run["run_id"] for run in client.runs.list(context)] == [second.id, first.id]


async def test_all_parts_reach_the_graph_as_one_message_of_the_caller(connect, user):
    picture = {"raw": base64.b64encode(b"png").decode(), "mediaType": "image/png"}
    paper = {"url": "https://files.example/a.pdf", "filename": "a.pdf"}
    task = await send(await connect("report"), "one", "two", picture, paper, metadata={"ticket": 7})
    assert json.loads(contents(task)["Assistant Response"][0]) == {
        "user": identity(user),
        "ticket": 7,
        "content": [
            {"type": "text", "text": "one"},
            {"type": "text", "text": "two"},
            {"type": "image_url", "image_url": {"url": "data:image/png;base64,cG5n"}},
            {
                "type": "file",
                "url": paper["url"],
                "mime_type": "application/pdf",
                "extras": {"filename": "a.pdf"},
            },
        ],
    }


async def test_a_graph_without_messages_takes_and_gives_data(connect):
    agent = await connect("typed")
    assert contents(await send(agent, {"data": {"number": 4}})) == {"Assistant Response": [{"answer": "8m"}]}
    with pytest.raises(errors.InvalidParamsError, match="data part with: number"):
        await send(agent, "four")
    with pytest.raises(errors.InvalidParamsError, match="number: 'four' is not"):
        await send(agent, {"data": {"number": "four"}})


async def test_a_failed_task_names_the_exception(connect):
    agent = await connect("failing")
    task = await send(agent, {"data": {"log": []}})
    for seen in (task, await get(agent, task)):
        assert (state(seen), seen.status.message.parts[0].text) == ("FAILED", "ValueError: boom")


async def test_a_stream_appends_tokens_and_then_replaces_them_with_the_answer(connect):
    agent = await connect("chat", streaming=True)
    first, *events = [brief(event) async for event in agent.send_message(request("hi you"))]
    assert first in (("task", "SUBMITTED"), ("task", "WORKING"))
    assert events == [
        ("status_update", "WORKING"),
        ("echo: ", False, False),
        ("hi ", True, False),
        ("you", True, False),
        ("echo: hi you", False, True),
        ("status_update", "COMPLETED"),
    ]


async def test_a_task_keeps_its_id_through_its_interrupts(connect):
    agent, streaming = await connect("interview"), await connect("interview", streaming=True)
    task = await send(agent, "start")
    [asked] = contents(task)["Interrupt"]
    assert (state(task), asked["value"], sorted(asked)) == ("INPUT_REQUIRED", "Your name?", ["id", "value"])
    events = [event async for event in streaming.send_message(request("Ada", taskId=task.id))]
    assert events[0].task.id == task.id
    assert list(map(brief, events[-2:])) == [("Interrupt", False, True), ("status_update", "INPUT_REQUIRED")]
    done = await send(agent, {"data": {"resume": {"zip": 5}}}, taskId=task.id, contextId=task.context_id)
    for seen in (done, await get(agent, task)):
        assert (seen.id, state(seen), contents(seen)) == (
            task.id,
            "COMPLETED",
            {"Assistant Response": ['"Ada" of {"zip": 5}']},
        )
    with pytest.raises(errors.UnsupportedOperationError, match="completed"):
        await send(agent, "more", taskId=task.id)
    with pytest.raises(errors.TaskNotCancelableError):
        await agent.cancel_task(pb.CancelTaskRequest(id=task.id))


async def test_parallel_interrupts_are_answered_by_id_and_a_breakpoint_by_any_message(connect):
    agent = await connect("parallel")
    task = await send(agent, {"data": {"log": []}})
    with pytest.raises(errors.InvalidParamsError, match="Several interrupts"):
        await send(agent, "yes", taskId=task.id)
    answers = {part["id"]: part["value"]["question"][0] for part in contents(task)["Interrupt"]}
    done = await send(agent, {"data": {"resume": answers}}, taskId=task.id)
    assert contents(done) == {"Assistant Response": [{"log": [{"left": "l"}, {"right": "r"}]}]}

    agent = await connect("gated")
    task = await send(agent, {"data": {"log": []}})
    assert state(task) == state(await get(agent, task)) == "INPUT_REQUIRED"
    assert contents(await send(agent, "go", taskId=task.id)) == {
        "Assistant Response": [{"log": ["a", "b", "c"]}]
    }


async def test_a_task_that_awaits_input_ends_by_a_cancel_or_a_new_turn(connect):
    agent = await connect("interview")
    overtaken = await send(agent, "start")
    cancelled = await send(agent, "start again", contextId=overtaken.context_id)
    assert cancelled.id != overtaken.id
    assert state(await agent.cancel_task(pb.CancelTaskRequest(id=cancelled.id))) == "CANCELED"
    for task in (overtaken, cancelled):
        assert state(await get(agent, task)) == "CANCELED"
        with pytest.raises(errors.UnsupportedOperationError):
            await send(agent, "Ada", taskId=task.id)


async def test_a_task_outlives_its_stream_and_can_be_subscribed_to(connect, tmp_path):
    agent, gate = await connect("held", streaming=True), tmp_path / "gate"
    async with aclosing(agent.send_message(request(str(gate)))) as events:
        task = (await anext(events)).task
        assert [message.parts[0].text for message in task.history] == [str(gate)]
        assert [brief(await anext(events)) for _ in range(2)][1] == ("before ", False, False)
    seen = []
    async for event in agent.subscribe(pb.SubscribeToTaskRequest(id=task.id)):
        seen.append(brief(event))
        gate.touch()
    assert seen[0] == ("task", "WORKING")
    assert seen[-3:] == [
        ("after", True, False),
        ("before after", False, True),
        ("status_update", "COMPLETED"),
    ]
    with pytest.raises(errors.UnsupportedOperationError):
        await anext(agent.subscribe(pb.SubscribeToTaskRequest(id=task.id)))


async def test_tasks_return_at_once_queue_in_their_context_and_can_be_cancelled(connect, client, tmp_path):
    agent, soon = await connect("held"), {"returnImmediately": True}
    running = await send(agent, str(tmp_path / "never"), configuration=soon)
    queued = await send(agent, str(tmp_path / "never"), configuration=soon, contextId=running.context_id)
    assert state(running) in ("SUBMITTED", "WORKING") and state(queued) == "SUBMITTED"
    for task in (queued, running):
        assert state(await agent.cancel_task(pb.CancelTaskRequest(id=task.id))) == "CANCELED"
        assert state(await get(agent, task)) == "CANCELED"
        assert client.runs.get(task.context_id, task.id)["status"] == "interrupted"


async def test_another_users_task_looks_like_none_and_their_context_takes_nothing(connect, client):
    task = await send(await connect("interview"), "start")
    stranger = await connect("interview", new_user())
    for agent, task_id in ((stranger, task.id), (stranger, "unknown"), (await connect("chat"), task.id)):
        for attempt in (
            agent.get_task(pb.GetTaskRequest(id=task_id)),
            agent.cancel_task(pb.CancelTaskRequest(id=task_id)),
            send(agent, "Ada", taskId=task_id),
        ):
            with pytest.raises(errors.TaskNotFoundError, match=f"Task '{task_id}' not found"):
                await attempt
    with pytest.raises(errors.InvalidParamsError, match="not found"):
        await send(stranger, "hi", contextId=task.context_id)
    assert len(client.runs.list(task.context_id)) == 1


@pytest.mark.parametrize("version", ["1.0"])
async def test_a_list_holds_each_own_task_once_and_filters_and_pages(connect):
    agent = await connect("interview")
    done, *waiting = [await send(agent, "start") for _ in range(3)]
    await send(await connect("interview", new_user()), "start")
    await send(await connect("chat"), "hi")
    for answer in ("Ada", "Rome"):
        await send(agent, answer, taskId=done.id)

    async def listed(**filters):
        ids, token = [], ""
        while True:
            page = await agent.list_tasks(pb.ListTasksRequest(page_size=1, page_token=token, **filters))
            ids += [task.id for task in page.tasks]
            assert all(bool(task.artifacts) == filters.get("include_artifacts", False) for task in page.tasks)
            for task in page.tasks:
                assert not task.artifacts or task == await get(agent, task)
            if not (token := page.next_page_token):
                assert page.total_size == len(ids)
                return ids

    assert await listed() == [done.id, waiting[1].id, waiting[0].id]
    assert await listed(status=pb.TASK_STATE_INPUT_REQUIRED) == [waiting[1].id, waiting[0].id]
    assert await listed(status=pb.TASK_STATE_COMPLETED, include_artifacts=True) == [done.id]
    assert await listed(status=pb.TASK_STATE_WORKING) == await listed(status=pb.TASK_STATE_REJECTED) == []
    assert await listed(context_id=waiting[0].context_id) == [waiting[0].id]
    assert await listed(status_timestamp_after=(await get(agent, done)).status.timestamp) == [done.id]


def test_the_spelling_picks_the_form_without_a_version_header(http):
    assert (
        rpc(http, "chat", "SendMessage", params("hi")).json()["result"]["task"]["status"]["state"]
        == "TASK_STATE_COMPLETED"
    )
    message = {"messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "hi"}]}
    task = rpc(
        http, "chat", "message/send", {"message": message, "configuration": {"historyLength": 0}}
    ).json()["result"]
    assert (task["kind"], task["status"]["state"], task.get("history")) == ("task", "completed", None)
    frames = rpc(http, "interview", "message/stream", {"message": message}).text.split("data: ")
    last = json.loads(frames[-1])["result"]
    assert (last["kind"], last["status"]["state"], last["final"]) == ("status-update", "input-required", True)


def test_bad_requests_get_their_code_and_the_cause(http):
    assert http.post("/a2a/chat", content="{").json()["error"]["code"] == -32700
    push = {"taskPushNotificationConfig": {"url": "https://hooks.example"}}
    broken_file = {"messageId": "m", "role": "user", "parts": [{"kind": "file", "file": {"bytes": "a"}}]}
    for method, given, code, cause in [
        ("Levitate", {}, -32601, "Levitate"),
        ("SendMessage", {}, -32602, "message"),
        ("SendMessage", {"message": "hi"}, -32602, "message"),
        ("SendMessage", params(), -32602, "parts"),
        ("SendMessage", params(""), -32602, "empty"),
        ("SendMessage", params({"data": [1]}), -32602, "parts.0"),
        ("SendMessage", params("hi", {"data": {"mood": 1}}), -32602, "mood"),
        ("SendMessage", params("hi", role="ROLE_AGENT"), -32602, "role"),
        ("SendMessage", params("hi", contextId="x" * 300), -32602, "256"),
        ("SendMessage", params("hi", contextId="\0"), -32602, "U+0000"),
        ("SendMessage", params("hi", configuration=push), -32003, "push"),
        ("message/send", {"message": {}}, -32602, "messageId"),
        ("message/send", {"message": broken_file}, -32602, "base64"),
        ("GetTask", {"id": "x", "historyLength": -1}, -32602, "historyLength"),
        ("tasks/get", {"id": "x", "historyLength": 10**15}, -32602, "range"),
        ("ListTasks", {"pageSize": 101}, -32602, "pageSize"),
        ("ListTasks", {"pageToken": "next"}, -32602, "pageToken"),
        ("CreateTaskPushNotificationConfig", {}, -32003, "push"),
        ("tasks/pushNotificationConfig/set", {}, -32003, "push"),
        ("GetExtendedAgentCard", {}, -32007, "extended"),
    ]:
        error = rpc(http, "chat", method, given).json()["error"]
        assert error["code"] == code and cause in error["message"], (method, given, error)
    for assistant, headers, code in (
        ("nobody", {}, -32602),
        ("chat", {"A2A-Version": "2.0"}, -32009),
        ("chat", new_user("reader"), -32000),
    ):
        assert (
            rpc(http, assistant, "SendMessage", params("hi"), headers=headers).json()["error"]["code"] == code
        )


def test_the_example_in_the_manual_runs(url):
    assert run_example("a2a.md", url) == "echo: Hello there"


def test_a_task_survives_a_restart_and_the_card_names_the_public_url(serve):
    config = {"http": {"mount_prefix": "/api", "disable_mcp": True}}
    server = serve_project(serve, auth=False, config=config, env={"FF_V2_EVENT_STREAMING": "false"})
    with httpx.Client(base_url=f"{server.url}/api", headers={"connection": "close"}, timeout=60) as http:
        assert http.get("/a2a/approval").json()["url"] == f"{server.url}/api/a2a/approval"
        assert [http.post(path).status_code for path in ("/mcp", "/threads/t/commands")] == [404, 404]
        task = rpc(http, "approval", "SendMessage", params({"data": {"log": []}})).json()["result"]["task"]
        server.kill()
        server.env["SERVER_URL"] = "https://agents.example"
        server.start()
        assert http.get("/a2a/approval").json()["url"] == "https://agents.example/api/a2a/approval"
        assert (
            rpc(http, "approval", "GetTask", {"id": task["id"]}).json()["result"]["artifacts"]
            == task["artifacts"]
        )
        done = rpc(http, "approval", "SendMessage", params("yes", taskId=task["id"])).json()["result"]["task"]
        assert done["artifacts"][0]["parts"] == [{"data": {"log": ["draft", {"ok?": "yes"}, "send"]}}]


def test_disable_a2a_removes_every_route():
    assert Api(routes, Settings(http={"disable_a2a": True}), None, None).router.routes == []
    assert Api(routes, Settings(), None, None).router.routes


def test_without_the_extra_the_server_starts_and_the_routes_name_it(serve):
    files = {
        "aegra.json": {"graphs": {"g": "./g.py:graph"}},
        "g.py": "import sys\nfrom langgraph.func import entrypoint\nassert 'a2a' not in sys.modules\n"
        "sys.modules['a2a'] = None\ngraph = entrypoint()(lambda given: given)",
    }
    server = serve(files=files)
    for reply in (server.http.get("/a2a/g"), rpc(server.http, "g", "SendMessage", params("hi"))):
        assert reply.status_code == 501 and "graphdock[a2a]" in reply.text
