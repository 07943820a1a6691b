"""Prompts and MCP tools, as a project's code gets them."""

import json
import re
import shutil
import sys

import pytest
import yaml

from graphdock import get_mcp_tools, get_mcp_tools_sync, get_prompt
from graphdock.errors import ConfigError
from tests.agui.kit import PROJECT
from tests.support import ROOT, free_port
from tests.support.process import Process, is_listening

pytestmark = pytest.mark.anyio

HTTP_SERVER = """
import sys

import uvicorn
from mcp.server.fastmcp import Context, FastMCP

server = FastMCP("tools")


@server.tool()
def whoami(context: Context) -> str:
    return context.request_context.request.headers["x-key"]


@server.tool()
def fail() -> str:
    raise ValueError("out of stock")


app = server.streamable_http_app()
app.mount("/", server.sse_app())
uvicorn.run(app, port=int(sys.argv[1]))
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setattr("graphdock.project.current._served", [])
    shutil.copy(PROJECT / "mcp_server.py", tmp_path)

    def write(**keys):
        (tmp_path / "aegra.json").write_text(json.dumps({"graphs": {"g": "./g.py:g"}, **keys}))
        return tmp_path / "aegra.json"

    return write


@pytest.fixture(scope="module")
def http_server(tmp_path_factory):
    server = Process(tmp_path_factory.mktemp("mcp"))
    server.spawn([sys.executable, "-c", HTTP_SERVER, server.port])
    server.wait_until(lambda: is_listening(server.port))
    yield f"http://127.0.0.1:{server.port}"
    server.kill()


def test_a_prompt_is_found_by_id_and_version_and_rendered_in_a_sandbox(config):
    contents = ["Hi {{ name }}", "{{ name.__class__.__mro__ }}"]
    path = config(
        prompts=[{"promptId": "p", "version": n, "content": text} for n, text in enumerate(contents, 1)]
    )
    prompt = get_prompt("p", path)

    assert (
        prompt.format(name="{{ 7 * 7 }}")
        == prompt.to_langchain().format(name="{{ 7 * 7 }}")
        == "Hi {{ 7 * 7 }}"
    )
    assert get_prompt("other", path) is None
    with pytest.raises(ValueError, match="'name' is undefined"):
        prompt.format()
    with pytest.raises(ValueError, match="unsafe"):
        get_prompt("p", path, version=2).format(name="x")


@pytest.mark.parametrize(("transport", "route"), [("streamable_http", "/mcp"), ("sse", "/sse")])
async def test_tools_work_over_http_and_report_their_own_errors(config, http_server, transport, route):
    entry = {"name": "web", "transport": transport, "url": http_server + route, "timeoutSeconds": 30}
    whoami, fail = await get_mcp_tools(config(mcp_servers=[entry | {"headers": {"x-key": "open sesame"}}]))

    assert await whoami.ainvoke({}) == "open sesame"
    result = await fail.ainvoke({"type": "tool_call", "id": "c", "name": "fail", "args": {}})
    assert result.status == "error" and "out of stock" in result.content


async def test_sync_code_gets_and_calls_tools_even_beside_a_running_loop(config):
    entry = {"transport": "stdio", "command": sys.executable, "args": ["mcp_server.py"]}
    path = config(mcp_servers=[entry | {"name": name} for name in ("one", "two")])

    (shout,) = get_mcp_tools_sync(path, server="two")

    assert shout.invoke({"text": "hey"}) == "HEY"


@pytest.mark.parametrize(
    ("entry", "told"),
    [
        ({"transport": "stdio", "command": "no-such-program"}, "'tools' did not list its tools"),
        (
            {"transport": "stdio", "command": sys.executable, "args": ["-c", ""]},
            "'tools' did not list its tools",
        ),
        ({"transport": "stdio"}, "needs `command`"),
        ({"url": "{}/mcp", "command": "x"}, "no use for `command`"),
        ({"url": "{}/nowhere?key=hunter2", "transport": "sse"}, "HTTP 404"),
    ],
)
async def test_a_server_that_cannot_be_set_up_is_named_without_its_secrets(config, http_server, entry, told):
    located = {"url": entry["url"].format(http_server)} if "url" in entry else {}

    with pytest.raises(ConfigError, match="mcp_servers") as raised:
        await get_mcp_tools(config(mcp_servers=[{"name": "tools", **entry, **located}]))

    assert told in str(raised.value) and "hunter2" not in str(raised.value)


def test_a_server_that_does_not_answer_stops_the_start(serve):
    entry = {"name": "tools", "url": f"http://127.0.0.1:{free_port()}/mcp"}
    files = {"aegra.json": {"graphs": {"form": "./form.py:graph"}, "mcp_servers": [entry]}}

    server = serve(PROJECT, files=files, wait=False)

    assert server.wait() == 1 and "'tools' did not list its tools" in server.log


async def test_the_example_in_the_docs_works_outside_a_server(config, monkeypatch):
    blocks = dict(
        re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/mcp-tools-and-prompts.md").read_text(), re.S)
    )
    monkeypatch.chdir(config(**yaml.safe_load(blocks["yaml"])).parent)
    exec(blocks["python"], example := {})

    assert await example["greet"]({"name": "Ada"}) == {"greeting": "HELLO ADA"}
