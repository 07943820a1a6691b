"""`/mcp` through the official clients, with auth. On PostgreSQL, two instances take the requests in turn."""

import json
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest
from mcp import ClientSession, McpError
from mcp.client.streamable_http import streamable_http_client
from mcp.types import PaginatedRequestParams

from tests.deploy.support import installing_environment, run, uv
from tests.support import eventually
from tests.threads_protocol.served import KEPT, MORE, deployed, identity, new_user, run_example

pytestmark = pytest.mark.anyio

PAGE = 10


@pytest.fixture(scope="module")
def url(make_servers, module_database):
    config = {
        "http": {"cors": {"allow_origins": ["https://ours.example"]}},
        "guardrails": {"input": [{"config_id": "ban_list", "banned_words": ["forbidden"]}]},
    }
    with (
        make_servers() as serve,
        deployed(serve, module_database, config=config, env={"MAX_SEARCH_LIMIT": PAGE}) as url,
    ):
        yield url


@asynccontextmanager
async def connected(url, user):
    async with (
        httpx.AsyncClient(headers=user, timeout=60) as http,
        streamable_http_client(f"{url}/mcp", http_client=http) as (reader, writer, _),
        ClientSession(reader, writer) as session,
    ):
        await session.initialize()
        yield session


async def all_tools(session):
    tools, cursor = {}, None
    while True:
        page = await session.list_tools(params=PaginatedRequestParams(cursor=cursor))
        assert 0 < len(page.tools) <= PAGE and not tools.keys() & {tool.name for tool in page.tools}
        tools |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.nextCursor):
            return tools


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


async def test_each_visible_assistant_is_a_tool_with_its_schema(url, user, client):
    async with connected(url, user) as session, connected(url, new_user()) as stranger:
        client.assistants.create("typed", name="My shop (2)!", description="Sells things.")
        tools = await all_tools(session)
        assert tools.keys() == {*KEPT, *MORE, "My_shop_2"}
        assert (await all_tools(stranger)).keys() == {*KEPT, *MORE}
        with pytest.raises(McpError, match="no tool 'My_shop_2'") as hidden:
            await stranger.call_tool("My_shop_2", {"number": 1})
    assert hidden.value.error.code == -32602
    shop, chat = tools["My_shop_2"], tools["chat"]
    assert (shop.title, shop.description) == ("My shop (2)!", "Sells things.")
    assert (shop.inputSchema["properties"]["number"]["type"], shop.inputSchema["required"]) == (
        "integer",
        ["number"],
    )
    assert "chat" in chat.description
    assert chat.inputSchema["properties"]["messages"]["type"] == "string" and "$defs" not in chat.inputSchema


async def test_assistants_that_share_a_name_are_each_callable(url, user, client):
    names = ["twin", "twin!", "x" * 70, "x" * 71, "日本", "中文"]
    made = [
        client.assistants.create("typed", name=name, context={"factor": n}) for n, name in enumerate(names)
    ]
    tails = [assistant["assistant_id"][-8:] for assistant in made]
    expected = [
        "twin",
        f"twin_{tails[1]}",
        "x" * 64,
        f"{'x' * 55}_{tails[3]}",
        "assistant",
        f"assistant_{tails[5]}",
    ]
    async with connected(url, user) as session:
        assert list(await all_tools(session))[-6:] == expected
        for factor, name in enumerate(expected):
            assert (await session.call_tool(name, {"number": 1})).structuredContent == {
                "answer": f"{factor}m"
            }


async def test_a_result_is_the_last_reply_or_else_the_output(url, user, client):
    async with connected(url, user) as session:
        for messages in ("add 2 3", [{"role": "user", "content": "add 2 3"}]):
            result = await session.call_tool("agent", {"messages": messages})
            assert ([b.text for b in result.content], result.structuredContent, result.isError) == (
                ["result: 5"],
                None,
                False,
            )
        typed = await session.call_tool("typed", {"number": 4})
        assert json.loads(typed.content[0].text) == typed.structuredContent == {"answer": "8m"}
        assert (await session.call_tool("letters", {"input": "ab"})).structuredContent == {
            "result": ["a", "b"]
        }
    assert client.threads.search() == []


async def test_failures_pauses_and_refusals_are_errors_that_say_why(url, user):
    calls = [
        (user, "failing", {}, ["ValueError: boom"]),
        (user, "parallel", {}, ['{"question":"left"}', '{"question":"right"}']),
        (user, "gated", {}, ["breakpoint"]),
        (user, "chat", {"messages": "a forbidden word"}, ["ban"]),
        (new_user("reader"), "chat", {"messages": "hi"}, ["readers start no runs"]),
    ]
    for headers, name, arguments, texts in calls:
        async with connected(url, headers) as session:
            result = await session.call_tool(name, arguments)
        assert result.isError and all(text in result.content[0].text for text in texts), result


def test_one_agent_calls_another_over_mcp_as_its_user(url, user, client):
    output = client.runs.wait(None, "relay", input={"messages": [{"role": "user", "content": f"{url}/mcp"}]})
    seen = json.loads(output["messages"][-1]["content"])
    assert (seen["user"], seen["content"]) == (identity(user), "from an agent")


def test_a_run_is_cancelled_when_its_caller_disconnects(http, tmp_path):
    gate = tmp_path / "gate"
    with http.stream("POST", "/mcp", json=rpc("tools/call", name="held", arguments={"messages": str(gate)})):
        eventually(gate.with_suffix(".waiting").exists)
    eventually(gate.with_suffix(".cancelled").exists)


def test_the_transport_is_stateless_json(http):
    for asked, offered in (
        ("2024-11-05", "2024-11-05"),
        ("2025-06-18", "2025-06-18"),
        ("2099-01-01", "2025-11-25"),
    ):
        reply = http.post(
            "/mcp/", json=rpc("initialize", protocolVersion=asked), headers={"accept": "text/html"}
        )
        result = reply.json()["result"]
        assert (result["protocolVersion"], list(result["capabilities"])) == (offered, ["tools"])
        assert "mcp-session-id" not in reply.headers
    assert http.post("/mcp", json=rpc("ping")).json() == {"jsonrpc": "2.0", "id": 1, "result": {}}
    assert (
        http.post("/mcp", json={"jsonrpc": "2.0", "method": "notifications/initialized"}).status_code == 202
    )
    assert http.get("/mcp").status_code == 405


def test_every_request_needs_a_credential_and_an_allowed_origin(url, http):
    assert httpx.post(f"{url}/mcp", json=rpc("ping")).status_code == 401
    for origin, status in (("https://ours.example", 200), ("https://other.example", 403)):
        assert http.post("/mcp", json=rpc("ping"), headers={"origin": origin}).status_code == status


def test_bad_requests_get_their_code_and_the_cause(http):
    def call(name, **arguments):
        return rpc("tools/call", name=name, arguments=arguments)

    for body, code, cause in [
        ("{", -32700, "not valid JSON"),
        ([rpc("ping")], -32600, "Batches"),
        (rpc("ping") | {"jsonrpc": "1.0"}, -32600, "jsonrpc"),
        (rpc("ping") | {"id": {}}, -32600, "id"),
        (rpc("ping") | {"params": [1]}, -32602, "params"),
        (rpc("resources/list"), -32601, "resources/list"),
        (rpc("tools/list", cursor="later"), -32602, "cursor"),
        (rpc("tools/call", name="chat", arguments="hi"), -32602, "arguments"),
        (call("%\0"), -32602, "no tool"),
        (call("typed"), -32602, "'number' is a required"),
        (call("typed", number="4"), -32602, "number: '4' is not of type 'integer'"),
        (call("chat", messages="hi", mood=1), -32602, "'mood' was unexpected"),
        (call("chat", messages=5), -32602, "messages"),
        (call("chat"), -32602, "'messages' is a required"),
    ]:
        error = http.post("/mcp", content=body if isinstance(body, str) else json.dumps(body)).json()["error"]
        assert error["code"] == code and cause in error["message"], (body, error)


def test_the_example_in_the_manual_runs(url):
    assert run_example("mcp.md", url) == "echo: Hello there"


def test_the_second_major_version_of_the_client_works(url, user):
    script = Path(__file__).with_name("second_major.py")
    command = [uv(), "run", "--quiet", "--no-project", "--isolated", "--with", "mcp==2.4.1", "python", script]
    output = run(*command, f"{url}/mcp", user["Authorization"], env=installing_environment())
    seen = json.loads(output.splitlines()[-1])
    assert (seen["revision"], sorted(seen["names"])) == ("2025-11-25", sorted([*KEPT, *MORE]))
    assert seen["chat"] == ["echo: hi", None, False]
    assert seen["typed"] == ['{"answer":"8m"}', {"answer": "8m"}, False]
    assert (seen["approval"][2], seen["no"]) == (True, -32602)
