import re
import subprocess
import sys

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.auth.kit import GRAPHS, HELLO, PLAIN, PROJECT, bearer, start
from tests.support import clean_environment
from tests.support.pages import examples

APP = {"app": "./routes.py:app"}
ALICE = bearer("blue-alice")
CUSTOM = ["/open", "/outer/inner/leaf", "/plain", "/files/a.txt", "/any/page", "/info"]


@pytest.fixture(scope="module")
def server(module_serve):
    return start(module_serve, {"auth": PLAIN, "http": APP})


@pytest.fixture(scope="module")
def guarded(module_serve):
    http = {"enable_custom_route_auth": True, "middleware_order": "auth_first", "mount_prefix": "/api"}
    scheme = {"securitySchemes": {"oauth": {"type": "oauth2", "flows": {}}}, "security": [{"oauth": []}]}
    openapi = scheme | {"paths": {"/threads": {"post": {"security": [{"oauth": ["write"]}]}}}}
    return start(module_serve, {"auth": PLAIN | {"openapi": openapi}, "http": APP | http})


def greeting(server, path):
    with connect(server.url.replace("http", "ws") + path) as socket:
        return socket.recv()


def test_custom_routes_are_public_by_default_and_the_start_lists_them(server):
    assert {server.http.get(path).status_code for path in CUSTOM} == {200}
    assert greeting(server, "/outer/inner/socket") == "nobody"
    listed = re.search("need no sign-in: (.*)\\. http.enable_custom_route_auth", server.log)[1].split(", ")
    assert {"GET /open", "GET /outer/inner/leaf", "WEBSOCKET /outer/inner/socket", "* /files/{path}"} < set(
        listed
    )
    assert not {"POST /me", "GET /admin", "GET /docs"} & set(listed)


def test_require_auth_gives_the_user_for_that_request_alone(server):
    assert server.http.post("/me", json={"colour": "red"}).status_code == 401
    reply = server.http.post("/me", json={"colour": "red"}, headers=ALICE)
    assert reply.json() == {"team": "blue", "colour": "red", "ctx": "blue-alice"}
    assert server.http.get("/open").json() == {"yielded": "yes", "user": None}


def test_require_permission_refuses_a_user_without_it(server):
    statuses = [server.http.get("/admin", headers=h).status_code for h in ({}, ALICE, bearer("admin"))]
    assert statuses == [401, 403, 200]


def test_a_call_in_process_has_the_rights_of_the_routes_user_and_no_more(server, guarded):
    assert server.http.get("/count", headers=bearer("seeder")).json() == "401", "the route signed nobody in"
    counts = [guarded.http.get("/api/count", headers=bearer(name)).json() for name in ("seeder", "nobody")]
    assert counts == [1, 0], "the lifespan made one thread"


def test_the_apps_routes_win_except_over_ok_and_a_catch_all_takes_only_the_rest(server):
    assert server.http.get("/info").json() == "the app's"
    assert server.http.get("/ok").json() == {"ok": True}
    assert server.http.get("/").text == server.http.get("/any/page").text == "a page"
    assert server.http.get("/threads").status_code == 401


def test_middleware_wraps_the_api_and_runs_before_sign_in(server):
    body = {"assistant_id": "chat", "input": HELLO, "stream_mode": "messages-tuple"}
    reply = server.http.post("/runs/stream", json=body, headers={"cookie": "session=carol"})
    assert reply.headers["x-middleware"] == "open None"
    assert "private" in reply.text
    assert "event: end" in reply.text


def test_another_sites_form_cannot_act_with_a_users_cookie(server):
    def status(site):
        headers = {"cookie": "session=carol", "origin": "https://page.example", "sec-fetch-site": site}
        return server.http.post("/threads", content="{}", headers=headers).status_code

    assert (status("cross-site"), status("same-origin")) == (401, 200)


def test_exception_handlers_serve_the_apps_routes_and_the_apis_errors(server):
    assert server.http.get("/fails").json() == {"missing": "it"}
    replies = [server.http.post("/threads", json={"thread_id": "twice"}, headers=ALICE) for _ in range(2)]
    assert (replies[1].status_code, replies[1].json()) == (409, {"clash": "Thread 'twice' already exists."})
    assert server.http.get("/threads/none", headers=ALICE).json()["error"] == "not_found"


def test_the_docs_show_both_sets_of_routes_each_with_its_own_models(server):
    document = server.http.get("/openapi.json").json()

    def fields(content):
        name = content["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
        return document["components"]["schemas"][name]["properties"]

    assert list(fields(document["paths"]["/me"]["post"]["requestBody"])) == ["colour"]
    assert "thread_id" in fields(document["paths"]["/threads"]["post"]["responses"]["200"])
    assert "/outer/inner/leaf" in document["paths"]
    assert document["security"] == [{"bearer": []}]


def test_auth_openapi_is_merged_into_the_document(guarded):
    document = guarded.http.get("/api/openapi.json").json()
    assert (list(document["components"]["securitySchemes"]), document["security"]) == (
        ["oauth"],
        [{"oauth": []}],
    )
    assert document["paths"]["/threads"]["post"]["security"] == [{"oauth": ["write"]}]
    assert "requestBody" in document["paths"]["/threads"]["post"]


def test_custom_route_auth_covers_nested_routers_mounts_and_websockets(guarded):
    assert {guarded.http.get(f"/api{path}").status_code for path in CUSTOM} == {401}
    assert {guarded.http.get(f"/api{path}", headers=ALICE).status_code for path in CUSTOM} == {200}
    with pytest.raises(InvalidStatus):
        greeting(guarded, "/api/outer/inner/socket")
    assert greeting(guarded, "/api/outer/inner/socket?as=bob") == "bob"
    assert guarded.http.get("/api/open", headers=ALICE).json()["user"] == "blue-alice"
    assert "need no sign-in" not in guarded.log


def test_with_auth_first_middleware_sees_only_users_who_are_let_in(guarded):
    refused = guarded.http.post("/api/threads", headers={"cookie": "session=carol"})
    assert (refused.status_code, refused.headers.get("x-middleware")) == (401, None)
    assert guarded.http.post("/api/threads", headers=ALICE).headers["x-middleware"] == "open blue-alice"


def test_a_mount_prefix_moves_everything_but_probes_answer_without_it(guarded):
    paths = ["/threads", "/open", "/apiopen", "/api/threads", "/ready", "/api/ready"]
    assert [guarded.http.get(path, headers=ALICE).status_code for path in paths] == [404] * 3 + [200] * 3
    created = guarded.http.post("/api/runs", json={"assistant_id": "chat", "input": HELLO}, headers=ALICE)
    assert "/threads/" in created.headers["content-location"]


def test_custom_route_auth_holds_when_middleware_comes_first_and_the_lifespan_ends(serve):
    server = start(serve, {"auth": PLAIN, "http": APP | {"enable_custom_route_auth": True}})
    assert {server.http.get(path).status_code for path in CUSTOM} == {401}
    assert server.http.get("/open", headers={"cookie": "session=carol"}).json()["user"] == "carol"
    server.stop()
    assert "the app's lifespan has ended" in server.log


def test_a_starlette_app_is_served_and_switches_remove_routes(serve):
    app = (
        "from starlette.applications import Starlette\nfrom starlette.responses import Response\n"
        "app = Starlette()\napp.add_route('/hello', lambda request: Response('hi'))"
    )
    switches = {f"disable_{name}": True for name in ("assistants", "store", "runs", "meta")}
    config = {"graphs": GRAPHS, "http": {"app": "./bare.py:app"} | switches}
    server = serve(PROJECT, files={"aegra.json": config, "bare.py": app})
    assert server.http.get("/hello").text == "hi"
    thread_id = server.client.threads.create()["thread_id"]
    gone = ["/assistants", "/store/items", f"/threads/{thread_id}/runs", "/docs", "/openapi.json", "/info"]
    assert {server.http.get(path).status_code for path in gone} == {404}


def test_uvicorn_can_serve_it_and_disable_meta_hides_the_apps_own_docs(serve):
    command = [sys.executable, "-m", "uvicorn", "graphdock:create_app", "--factory"]
    server = start(serve, {"http": APP | {"disable_meta": True}}, command=command)
    assert server.http.get("/open").json() == {"yielded": "yes", "user": None}
    assert {server.http.get(path).status_code for path in ("/docs", "/redoc", "/openapi.json")} == {404}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("app = {}", "not a FastAPI or Starlette app"),
        (
            "from fastapi import FastAPI\napp = FastAPI(lifespan=lambda app: 1 / 0)",
            "lifespan failed to start",
        ),
    ],
)
def test_an_app_that_cannot_start_stops_the_server(serve, source, message):
    config = {"graphs": GRAPHS, "http": {"app": "./broken.py:app"}}
    server = serve(PROJECT, files={"aegra.json": config, "broken.py": source}, wait=False)
    assert server.wait() == 1
    assert message in server.log


EMBEDDING = """
import asyncio, httpx
from fastapi import FastAPI

def test_a_mounted_app_starts_by_itself():
    host = FastAPI()
    host.mount("/agents", create_app())

    async def call():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(host), base_url="http://host") as client:
            await client.post("/agents/threads")
            return (await client.get("/agents/me")).json()["identity"]

    assert asyncio.run(call()) == "anonymous"

def test_a_host_can_run_the_lifespan():
    app = create_app()
    host = FastAPI(lifespan=app.lifespan)
    host.mount("/agents", app)
    with TestClient(host) as client:
        assert client.get("/agents/ready").status_code == 200

def test_one_app_starts_again():
    app = create_app()
    for _ in range(2):
        with TestClient(app) as client:
            body = {"assistant_id": "agent", "input": {"log": []}}
            assert "messages" in client.post("/runs/wait", json=body).json()
"""


def test_the_examples_in_the_docs_run_and_the_app_can_be_embedded(tmp_path):
    (tmp_path / "aegra.json").write_text(examples("custom-routes.md", "json")[0])
    for source in examples("custom-routes.md"):
        name = source.split()[1]
        (tmp_path / name).write_text(source + EMBEDDING * name.startswith("test_"))
    (tmp_path / "graph.py").write_text((PROJECT / "graphs.py").read_text() + "graph = chat\n")
    command = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(
        command, cwd=tmp_path, env=clean_environment(), capture_output=True, text=True, timeout=90
    )
    assert "4 passed" in done.stdout, done.stdout
