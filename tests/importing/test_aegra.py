"""A database that the real Aegra has filled, imported and then served."""

from types import SimpleNamespace

import httpx
import pytest

from tests.importing import aegra
from tests.importing.support import PROJECT, Imported, as_user, copy_of_project, say, texts
from tests.support import query

pytestmark = pytest.mark.timeout(400)


@pytest.fixture(scope="module")
def source(postgres, pgvector, module_serve):
    """A role that can only read is proof that the import does."""
    url = postgres.create_database()
    tutor = aegra.fill(module_serve, url)
    role = f"reader_{url[-8:]}"
    query(url, f"CREATE ROLE {role} LOGIN PASSWORD 'reader'")
    query(url, f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
    return SimpleNamespace(url=url.replace("//postgres@", f"//{role}:reader@"), admin_url=url, tutor=tutor)


@pytest.fixture(scope="module")
def moved(source, module_database, module_serve, tmp_path_factory):
    project = copy_of_project(tmp_path_factory.mktemp("moved"))
    imported = Imported(project, source.url, env=module_database.env)
    server = module_serve(command="serve", config=project / "aegra.json", database=module_database)
    return SimpleNamespace(imported=imported, ada=as_user(server, "ada"), bob=as_user(server, "bob"))


@pytest.fixture
def editable(source, postgres):
    """The URL of a copy of the source."""
    name = f"copy_{source.url[-8:]}"
    query(postgres.url(), f"CREATE DATABASE {name} TEMPLATE {source.url.rpartition('/')[2]}")
    yield postgres.url(name)
    postgres.drop_database(postgres.url(name))


def test_everything_is_imported(source, moved):
    [(checkpoints,)] = query(source.url, "SELECT count(*) FROM checkpoints JOIN thread USING (thread_id)")

    assert {kind: counts[0] for kind, counts in moved.imported.counts.items()} == {
        "Threads": 5,
        "Runs": 6,
        "Checkpoints": checkpoints,
        "Assistants": 1,
        "Assistant versions": 2,
        "Crons": 1,
        "Store items": 3,
        "Vectors": 3,
    }


def test_each_user_sees_only_their_own(source, moved):
    def statuses(client):
        return {thread["thread_id"]: thread["status"] for thread in client.threads.search()}

    assert statuses(moved.ada).keys() == {"ada-chat", "ada-paused", "ada-empty"}
    assert statuses(moved.bob) == {"bob-chat": "idle", "bob-failed": "error"}
    assert moved.bob.crons.search() == []
    assert source.tutor not in [assistant["assistant_id"] for assistant in moved.bob.assistants.search()]
    with pytest.raises(httpx.HTTPStatusError, match="not found"):
        moved.bob.threads.get_state("ada-chat")


def test_the_run_paused_in_a_subgraph_resumes_with_its_own_classes(moved):
    thread = moved.ada.threads.get("ada-paused")
    [[interrupt]] = thread["interrupts"].values()
    [run] = moved.ada.runs.list("ada-paused")
    assert (thread["status"], run["status"]) == ("interrupted", "success")
    assert interrupt["value"] == {"approve": "kettles"}

    values = moved.ada.runs.wait("ada-paused", "approval", command={"resume": {interrupt["id"]: "yes"}})

    assert texts(values) == ["kettles", "2 kettles: yes"]


def test_a_conversation_keeps_its_history_and_goes_on(source, moved):
    [thread] = moved.ada.threads.search(metadata={"topic": "tea"})
    [(created_at,)] = query(source.url, "SELECT created_at FROM thread WHERE thread_id = 'ada-chat'")
    ids = query(
        source.url, "SELECT checkpoint_id FROM checkpoints WHERE thread_id = 'ada-chat' ORDER BY 1 DESC"
    )
    assert thread["created_at"] == created_at.isoformat(timespec="microseconds")
    assert texts(thread["values"])[-1] == "reply 3 to three ✓"
    assert [(state["checkpoint_id"],) for state in moved.ada.threads.get_history("ada-chat", limit=99)] == ids
    assert moved.ada.threads.get("ada-chat", include=["ttl"])["ttl"]["ttl_minutes"] == 90000
    first = moved.ada.runs.list("ada-chat")[-1]
    assert first["metadata"]["via"] == "web"
    assert texts(moved.ada.runs.join("ada-chat", first["run_id"])) == ["one", "reply 1 to one"]

    values = moved.ada.runs.wait("ada-chat", source.tutor, input=say("four"))

    assert texts(values)[-3:] == ["reply 3 to three ✓", "four", "reply 4 to four"]


def test_a_failed_run_keeps_its_error_and_a_credential_is_left_behind(moved):
    [failed], [chat] = moved.bob.runs.list("bob-failed"), moved.bob.runs.list("bob-chat")

    assert (failed["status"], failed["error_message"]) == ("error", "out of stock")
    assert "secret-of" not in str([chat, moved.bob.threads.get_history("bob-chat")])


def test_an_assistant_keeps_its_versions(source, moved):
    versions = moved.ada.assistants.get_versions(source.tutor)

    assert [(v["version"], v["name"], v["context"]) for v in versions] == [
        (2, "Tutor 2", {"tone": "warm"}),
        (1, "Tutor", {"tone": "dry"}),
    ]
    assert moved.ada.assistants.get(source.tutor)["version"] == 2


def test_a_cron_keeps_its_schedule_in_its_time_zone(moved):
    [cron] = moved.ada.crons.search()

    assert cron["next_run_date"][4:16] == "-02-29T08:00"
    assert (cron["payload"]["input"], cron["metadata"]["kind"]) == (say("leap day"), "digest")


def test_store_items_are_found_by_meaning_and_only_by_their_owner(moved):
    def best(client, text):
        return [item["value"]["text"] for item in client.store.search_items(["notes"], query=text)["items"]]

    assert best(moved.ada, "bike") == ["a red bike", "green tea"]
    assert best(moved.ada, "tea") == ["green tea", "a red bike"]
    assert best(moved.bob, "tea") == ["black coffee"]
    assert moved.ada.store.search_items(["notes"], query="tea")["items"][0]["score"] == pytest.approx(
        1, abs=1e-4
    )


def test_a_dry_run_counts_the_same_and_writes_nothing(source, tmp_path, postgres_database):
    project = copy_of_project(tmp_path)

    for env in ({}, postgres_database.env):
        assert Imported(project, source.url, "--dry-run", env=env).counts["Threads"] == (5, 0, 0)

    assert not (project / ".graphdock").exists()
    assert query(postgres_database.url, "SELECT 1 FROM pg_namespace WHERE nspname = 'graphdock'") == []


def test_a_second_import_brings_what_changed_and_spares_what_was_used_here(editable, tmp_path, serve):
    # Into Aegra's own database, where the two schemas stand side by side.
    project, env = copy_of_project(tmp_path), {"DATABASE_URL": editable}
    Imported(project, editable, env=env)
    server = serve(PROJECT, env=env)
    ada, bob = as_user(server, "ada"), as_user(server, "bob")
    ada.runs.wait("ada-chat", "chat", input=say("new"))
    bob.threads.delete("bob-failed")
    ada.store.put_item(["notes"], "drink", {"text": "white tea"})
    edit = """metadata_json = metadata_json || '{"starred": true}' WHERE thread_id LIKE '%-chat'"""
    query(editable, f"UPDATE thread SET {edit}")
    query(editable, "UPDATE runs SET status = 'running' WHERE thread_id = 'bob-chat'")
    query(editable, """UPDATE store SET value = '{"text": "x"}', updated_at = now() WHERE key = 'ride'""")

    again = Imported(project, editable, env=env, code=1)

    assert (again.counts["Threads"], again.counts["Store items"]) == ((1, 3, 1), (1, 2, 0))
    assert "thread 'ada-chat': it is kept as it is here" in again.output
    assert texts(ada.threads.get("ada-chat")["values"])[-1] == "reply 4 to new"
    assert [(t["thread_id"], t["metadata"]["starred"]) for t in bob.threads.search()] == [("bob-chat", True)]
    assert [run["status"] for run in bob.runs.list("bob-chat")] == ["interrupted"]
    values = {item["key"]: item["value"]["text"] for item in ada.store.search_items(["notes"])["items"]}
    assert values == {"drink": "white tea", "ride": "x"}


def test_what_cannot_be_imported_is_named_and_the_rest_arrives(editable, tmp_path, serve):
    project = copy_of_project(tmp_path)
    (project / "aegra.json").write_text('{"graphs": {"chat": "./graphs.py:chat"}}')
    query(
        editable,
        "UPDATE checkpoint_blobs SET type = 'pickle' WHERE thread_id = 'bob-chat' AND type = 'msgpack'",
    )
    query(editable, "UPDATE crons SET schedule = 'never'")
    query(editable, "UPDATE thread SET user_id = 'anonymous'")
    query(
        editable, "INSERT INTO store (prefix, key, value) VALUES ('users.anonymous.notes', 'k', '{\"a\": 1}')"
    )

    assert "import with --unprefix-store" in Imported(project, editable, "--dry-run", code=1).output
    done = Imported(project, editable, "--unprefix-store", code=1)

    assert (done.counts["Threads"], done.counts["Crons"]) == ((4, 0, 1), (0, 0, 1))
    assert "thread 'bob-chat': it holds a value stored as 'pickle'" in done.output
    assert "graph 'approval' is not in the config: 1" in done.output
    assert "aegra_graphs.approval.Order" in done.output
    assert "Vectors left out because the config has no store.index: 3" in done.output
    client = serve(config=project / "aegra.json").client
    assert client.threads.get("ada-paused")["status"] == "interrupted"
    assert client.store.get_item(["notes"], "k")["value"] == {"a": 1}
