"""The store through a real server."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest

from graphdock.config.store import StoreIndex
from graphdock.errors import ConfigError
from graphdock.project.embeddings import load_embedder
from tests.support import Database, eventually, query, run_graphdock, unavailable
from tests.support.pages import config_examples, examples

PROJECT = Path(__file__).with_name("project")
PETS = {"dims": 2, "embed": "./words.py:pets", "fields": ["text"]}


def config(index=None, **store):
    return {"graphs": {"agent": "./graphs.py:agent"}, "store": {"index": index, **store}}


def ranking(client, text):
    return [item["key"] for item in client.store.search_items([], query=text)["items"]]


@pytest.fixture(scope="module")
def server(module_serve, postgres, pgvector, pgbouncer):
    """Behind PgBouncer, with pgvector in a schema that is not on the search path."""
    url = postgres.create_database()
    query(url, 'CREATE SCHEMA "Extensions"')
    query(url, 'CREATE EXTENSION vector SCHEMA "Extensions"')
    store = config(PETS, scopes={"orgs": ["org_id"]}, ttl={"sweep_interval_minutes": 0.002})
    files = {"aegra.json": store | {"auth": {"path": "./auth.py:auth"}}}
    started = module_serve(PROJECT, files=files, database=Database(pgbouncer.url(url)))
    started.database_url = url
    return started


def as_user(server, name):
    return server.client_with({"authorization": name})


def test_users_have_their_own_items_and_share_a_scope_with_their_org(server):
    ana, bo, cy = (as_user(server, name) for name in ("ana@acme", "bo@acme", "cy@other"))
    ana.store.put_item(["notes"], "mine", {"text": "cat"})
    ana.store.put_item(["orgs", "faq"], "ours", {"text": "cat"})
    assert ana.store.get_item(["notes"], "mine")["namespace"] == ["users", "ana", "notes"]
    assert bo.store.get_item(["users", "ana", "notes"], "mine") is None
    assert (ranking(bo, "cat"), bo.store.list_namespaces()["namespaces"]) == ([], [])
    assert bo.store.get_item(["orgs", "faq"], "ours")["namespace"] == ["orgs", "acme", "faq"]
    assert cy.store.search_items(["orgs"], query="cat")["items"] == []
    with pytest.raises(httpx.HTTPStatusError, match="org_id"):
        as_user(server, "loner").store.search_items(["orgs"])


def test_a_sync_node_and_its_user_search_the_same_items(server):
    dee = as_user(server, "dee")
    dee.store.put_item(["notes"], "from-http", {"text": "cat dog"})
    assert dee.runs.wait(None, "agent", input={"text": "cat"}) == {"found": ["from-graph", "from-http"]}
    assert ranking(dee, "dog") == ["from-http", "from-graph"]


def test_a_failing_model_or_a_bad_label_fails_the_put_or_the_run_and_stores_nothing(server):
    body = {"namespace": ["n"], "key": "k", "value": {"text": "poison"}}
    reply = server.http.put("/store/items", json=body, headers={"authorization": "eve"})
    assert (reply.status_code, "embedding model" in reply.json()["detail"]) == (503, True)
    eve = as_user(server, "eve")
    for given, error in (
        ({"text": "poison"}, "EmbeddingFailed"),
        ({"namespace": ["a.b"]}, "InvalidNamespace"),
    ):
        output = eve.runs.wait(None, "agent", input={"text": "cat"} | given, raise_error=False)
        assert output["__error__"]["error"].startswith(error)
    assert eve.store.search_items([])["items"] == []


def test_bad_input_is_a_422_that_names_the_field(server):
    item = {"namespace": ["n"], "key": "k", "value": {}}
    for method, path, body, field in (
        ("PUT", "items", item | {"namespace": ["a", ""]}, "namespace"),
        ("PUT", "items", item | {"namespace": ["a\0"]}, "namespace"),
        ("PUT", "items", item | {"key": "k" * 3000}, "key"),
        ("PUT", "items", item | {"value": None}, "value"),
        ("PUT", "items", item | {"ttl": -1}, "ttl"),
        ("PUT", "items", item | {"ttl": 1e300}, "ttl"),
        ("PUT", "items", item | {"index": "text"}, "index"),
        ("GET", "items?namespace=a..b&key=k", None, "namespace"),
        ("GET", "items?namespace=a", None, "key"),
        ("DELETE", "items", {"namespace": ["n"]}, "key"),
        ("POST", "items/search", {"namespace_prefix": ["a.b"]}, "namespace_prefix"),
        ("POST", "items/search", {"filter": {"n": {"$like": 1}}}, "filter.n"),
        ("POST", "items/search", {"limit": 1001}, "limit"),
        ("POST", "namespaces", {"suffix": [""]}, "suffix"),
        ("POST", "namespaces", {"max_depth": 0}, "max_depth"),
    ):
        reply = server.http.request(method, f"/store/{path}", json=body, headers={"authorization": "fay"})
        assert (reply.status_code, field in reply.json()["detail"]) == (422, True), (path, body)


def test_the_sweep_deletes_expired_items_with_their_vectors(server):
    gus = as_user(server, "gus")
    gus.store.put_item(["n"], "brief", {"text": "cat"}, ttl=0.001)
    gus.store.put_item(["n"], "lasting", {"text": "cat"}, ttl=60)
    keys = "SELECT key FROM graphdock.{} WHERE namespace = 'users.gus.n.'"
    for table in ("store", "store_vectors"):
        eventually(lambda t=table: query(server.database_url, keys.format(t)) == [("lasting",)])


def test_a_changed_model_stops_the_start_until_the_command_has_embedded_again(serve):
    server = serve(PROJECT, files={"aegra.json": config(PETS)})
    for key in ("ant", "bee"):
        server.client.store.put_item(["n"], key, {"text": key})
    server.stop()
    insects = PETS | {"dims": 3, "embed": "words:insects"}
    (server.folder / "aegra.json").write_text(json.dumps(config(insects)))
    server.start(wait=False)
    assert server.wait() != 0 and "graphdock store reindex" in server.log and "Traceback" not in server.log

    done = run_graphdock("store", "reindex", cwd=server.folder)
    assert (done.returncode, "2/2" in done.stdout, "Indexed 2 items" in done.stdout) == (0, True, True)
    server.start()
    assert ranking(server.client, "bee") == ["bee", "ant"]


def test_only_an_index_needs_pgvector(serve, postgres, postgres_database):
    name = postgres_database.url.rpartition("/")[2]
    query(postgres.url(), f"CREATE ROLE {name} LOGIN PASSWORD 'plain'")
    query(postgres.url(), f"ALTER DATABASE {name} OWNER TO {name}")
    unprivileged = Database(postgres_database.url.replace("postgres@", f"{name}:plain@"))

    refused = serve(PROJECT, files={"aegra.json": config(PETS)}, database=unprivileged, wait=False)
    assert refused.wait() != 0 and "store.index needs pgvector" in refused.log

    server = serve(
        PROJECT, files={"aegra.json": config() | config_examples("store.md")[0]}, database=unprivileged
    )
    exec(examples("store.md")[0], {"client": server.client})
    reply = server.http.post("/store/items/search", json={"query": "tea"})
    assert (reply.status_code, "store.index" in reply.json()["detail"]) == (422, True)


def test_a_real_model_finds_a_paraphrase(serve):
    try:
        from tests.store.project import minilm  # noqa: F401
    except (OSError, httpx.HTTPError):
        unavailable("The model all-MiniLM-L6-v2")
    index = {"dims": 384, "embed": "./minilm.py:embed", "fields": ["text"]}
    cache = {name: value for name, value in os.environ.items() if name == "XDG_CACHE_HOME"}
    client = serve(PROJECT, files={"aegra.json": config(index)}, env=cache | {"HF_HUB_OFFLINE": "1"}).client
    for example in examples("store.md"):
        exec(example, {"client": client})

    facts = {"flying": "Is scared of airplanes", "job": "Works as a dentist", "home": "Lives in Lisbon"}
    for key, text in facts.items():
        client.store.put_item(["notes", "ana"], key, {"text": text})
    questions = ("a fear about taking flights", "someone who fixes teeth", "resides within Portugal")
    assert [ranking(client, question)[0] for question in questions] == list(facts)


@pytest.mark.anyio
async def test_a_providers_model_is_loaded_by_name(monkeypatch):
    requests = []

    class Provider(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"data": [{"index": 0, "embedding": [3, 4]}]}).encode())

    with HTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.handle_request, daemon=True).start()
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setenv("OPENAI_API_BASE", f"http://127.0.0.1:{provider.server_port}")
        named = config_examples("store.md")[1]["store"]["index"]
        embedder = load_embedder(StoreIndex(**named | {"dims": 2}), PROJECT)
        embedder._model.check_embedding_ctx_length = False  # which would download a tokenizer
        assert list(await embedder.query("tea")) == pytest.approx([0.6, 0.8])
    assert requests[0]["model"] == "text-embedding-3-small"


def test_a_model_that_cannot_be_loaded_stops_the_start_and_names_the_key(tmp_path):
    for spec in ("nobody:model", "./absent.py:embed", "os.path:sep"):
        with pytest.raises(ConfigError, match="store.index.embed"):
            load_embedder(StoreIndex(dims=2, embed=spec), tmp_path)
