"""Failures that users of LangGraph servers report, where no suite of a single feature covers them."""

import asyncio
import json
import re
import secrets
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.agui.kit import Chat
from tests.support import eventually, query

PROJECT = Path(__file__).with_name("project")
EMPTY = {"log": []}


@pytest.fixture(scope="module")
def server(module_serve, module_database):
    return module_serve(PROJECT, database=module_database, env={"KEEPALIVE_INTERVAL_SECS": 0.2})


def sql(server, statement):
    if url := server.env.get("DATABASE_URL"):
        return query(url, statement.replace("gd.", "graphdock."))
    with closing(sqlite3.connect(server.folder / ".graphdock/graphdock.db")) as database, database:
        return database.execute(statement.replace("gd.", "")).fetchall()


@contextmanager
def held(server, thread):
    (server.folder / thread).touch()
    try:
        yield
    finally:
        (server.folder / thread).unlink()


def finished(client, thread, graph, **options):
    run_id = client.runs.create(thread, graph, input=EMPTY, **options)["run_id"]
    client.runs.join(thread, run_id)
    return run_id


def replay(client, thread, run_id, last_event_id="-1", **options):
    return list(client.runs.join_stream(thread, run_id, last_event_id=last_event_id, **options))


def log_of(client, thread):
    return client.threads.get_state(thread)["values"].get("log")


def test_events_that_cannot_be_read_end_the_stream_with_an_error(server, client, thread):
    run_id = finished(client, thread, "steps")
    sql(server, f"UPDATE gd.events SET data = substr(data, 1, 9) WHERE thread_id = '{thread}'")

    assert [part.event for part in replay(client, thread, run_id)] == ["error"]


def test_a_reconnect_with_other_modes_skips_nothing(client, thread):
    run_id = finished(client, thread, "steps", stream_mode=["custom", "updates"])
    custom = replay(client, thread, run_id, stream_mode="custom")
    rest = replay(client, thread, run_id, custom[25].id)

    assert [part.data for part in rest if part.event == "custom"] == list(range(25, 50))
    assert [list(part.data) for part in rest if part.event == "updates"] == [["speak"], ["hold"]]


def test_a_mode_filter_on_a_rejoin_keeps_the_events_of_subgraphs(client, thread):
    run_id = finished(client, thread, "nested", stream_mode=["custom", "updates"], stream_subgraphs=True)
    names = [part.event.partition(":")[0] for part in replay(client, thread, run_id, stream_mode="updates")]

    assert names == ["metadata", "updates|child", "updates", "end"]


def test_wait_and_join_send_bytes_while_a_node_is_silent(server, thread):
    body = {"assistant_id": "steps", "input": EMPTY}
    with (
        held(server, thread),
        server.http.stream("POST", f"/threads/{thread}/runs/wait", json=body) as waiting,
        server.http.stream("GET", waiting.headers["location"]) as joined,
    ):
        assert next(waiting.iter_raw()).isspace()
        assert next(joined.iter_raw()).isspace()


def test_a_page_that_knows_only_the_thread_joins_its_active_run(server, client, thread):
    (server.folder / thread).touch()
    run = client.runs.create(thread, "steps", input=EMPTY)
    eventually(lambda: log_of(client, thread))
    with server.http.stream("GET", f"/threads/{thread}/stream") as stream:
        (server.folder / thread).unlink()
        lines = (line for line in stream.iter_lines() if line.startswith("data:"))
        seen = "".join(iter(lambda: "" if "run_done" in (line := next(lines)) else line, ""))

    assert '"held"' in seen
    assert client.runs.get(thread, run["run_id"])["status"] == "success"


def test_a_chat_client_that_sends_fewer_messages_than_the_thread_holds_gets_a_normal_turn(server):
    first = Chat(server.url, path="/agents/chat/run")
    first.say("one")
    reloaded = Chat(server.url, first.thread, path="/agents/chat/run")

    assert reloaded.say("two").ok
    assert [m["content"] for m in server.client.threads.get(first.thread)["values"]["messages"]][::2] == [
        "one",
        "two",
    ]


def test_a_chat_with_a_graph_whose_schema_cannot_be_derived_is_a_valid_stream(server):
    run = Chat(server.url, path="/agents/opaque/run").say("hi")

    assert run.ok
    assert run.of("MESSAGES_SNAPSHOT")[-1]["messages"][-1]["content"] == "hello"


@pytest.mark.anyio
async def test_a_cancel_that_races_with_the_end_leaves_one_status_and_one_end(server):
    async def race(client, delay_s):
        thread = (await client.threads.create())["thread_id"]
        run_id = (await client.runs.create(thread, "steps", input=EMPTY))["run_id"]

        async def cancel():
            await asyncio.sleep(delay_s)
            return (await client.http.client.post(f"/threads/{thread}/runs/{run_id}/cancel")).status_code

        cancelling = asyncio.create_task(cancel())
        parts = [part async for part in client.runs.join_stream(thread, run_id, last_event_id="-1")]
        answer, run = await cancelling, await client.runs.get(thread, run_id)
        assert [part.data for part in parts if part.event == "end"] == [{"status": run["status"]}]
        assert (answer, run["status"]) in [(202, "interrupted"), (202, "success"), (404, "success")]

    async with server.async_client() as client:
        for number in range(15):
            await race(client, number / 1000)


def test_a_resume_is_accepted_the_moment_the_interrupt_is_streamed(client, thread):
    for part in client.runs.stream(thread, "asks", input=EMPTY, stream_mode="updates"):
        if "__interrupt__" in part.data:
            assert client.runs.wait(thread, "asks", command={"resume": "yes"}) == {"log": ["yes"]}

    assert log_of(client, thread) == ["yes"]


@pytest.mark.parametrize("graph", ["asks_twice", "asks_twice_in_a_subgraph"])
def test_a_failed_resume_leaves_the_question_open_for_another_answer(client, thread, graph):
    output = client.runs.wait(thread, graph, input=EMPTY)
    for answer in ("yes", "no"):
        failed = client.runs.wait(thread, graph, command={"resume": "wrong"}, raise_error=False)
        assert failed["__error__"]["message"] == "wrong"
        assert client.threads.get_state(thread)["interrupts"] == output["__interrupt__"]
        # With no answer of its own, a run tries the stored one again.
        assert client.runs.wait(thread, graph, raise_error=False) == failed
        output = client.runs.wait(thread, graph, command={"resume": answer})

    assert output == {"log": ["yes", "no"]}


@pytest.mark.anyio
async def test_eight_creates_of_one_assistant_all_get_the_same_one(server):
    async with server.async_client() as client:
        options = {"assistant_id": "contested", "if_exists": "do_nothing"}
        created = await asyncio.gather(*(client.assistants.create("steps", **options) for _ in range(8)))

        assert created == await client.assistants.get_versions("contested") * 8


def test_one_search_gives_a_sidebar_the_values_and_the_interrupts(client, thread):
    asked = client.runs.wait(thread, "asks", input={"log": ["in"]})["__interrupt__"]
    [found] = client.threads.search(ids=[thread])

    assert (found["values"], list(found["interrupts"].values())) == ({"log": ["in"]}, [asked])


def test_filters_are_typed_and_literal_and_come_before_paging(client):
    key = secrets.token_hex(4) + "'\"."
    for name, flag in [("5%_off", True), ("50 off", 1), ("5%xoff", "true"), ("other", False)]:
        client.assistants.create("steps", name=name, metadata={key: flag})
        client.threads.create(metadata={key: flag, "name": name})

    assert [found["name"] for found in client.assistants.search(name="%_", limit=1)] == ["5%_off"]
    assert [found["name"] for found in client.assistants.search(metadata={key: True})] == ["5%_off"]
    assert client.threads.search(metadata={key: True}, limit=1)[0]["metadata"]["name"] == "5%_off"


def test_run_metadata_may_be_nested_and_have_dotted_keys(client, thread):
    metadata = {"a.b": 1, "nested": {"list": [{"c": None}]}}
    run_id = finished(client, thread, "steps", metadata=metadata)

    assert metadata.items() <= client.runs.get(thread, run_id)["metadata"].items()


def test_a_run_inherits_its_assistants_settings_by_every_way_in(server, client):
    def assistant(graph):
        settings = {"config": {"tags": ["mine"]}, "context": {"tone": "dry"}}
        return client.assistants.create(graph, **settings)["assistant_id"]

    def command(thread, method, **params):
        body = {"id": 1, "method": method, "params": params}
        run_id = server.http.post(f"/threads/{thread}/commands", json=body).json()["result"]["run_id"]
        return client.runs.join(thread, run_id)

    asks, tells = assistant("asks_then_tells"), assistant("tells")
    rest, commands, cron = (client.threads.create()["thread_id"] for _ in range(3))
    client.runs.wait(rest, asks, input=EMPTY)
    client.runs.wait(rest, asks, command={"resume": "yes"})
    [asked] = command(commands, "run.start", assistant_id=asks, input=EMPTY)["__interrupt__"]
    command(commands, "input.respond", interrupt_id=asked["id"], namespace=[], response="yes")
    client.crons.create_for_thread(cron, tells, schedule="* * * * * *", input={"log": ["yes"]})
    eventually(lambda: "dry" in (log_of(client, cron) or ()))

    for thread in (rest, commands, cron):
        _, tone, tags = log_of(client, thread)[:3]
        assert (tone, "mine" in tags) == ("dry", True)
    client.threads.delete(cron)


@pytest.mark.anyio
async def test_many_runs_that_checkpoint_at_every_step_all_finish(server):
    async with server.async_client() as client:
        options = {"input": EMPTY, "durability": "sync"}
        outputs = await asyncio.gather(*(client.runs.wait(None, "steps", **options) for _ in range(100)))

    assert outputs == [{"log": ["spoke", "held"]}] * 100


def test_a_delta_channel_keeps_its_ancestors_through_a_rollback_and_a_copy(server, client, thread):
    def turn(thread_id, word):
        return client.runs.wait(thread_id, "deltas", input={"log": [word]})["log"]

    before = [turn(thread, word) for word in "abc"][-1]
    with held(server, thread):
        run = client.runs.create(thread, "deltas", input={"log": ["undone"]})
        eventually(lambda: log_of(client, thread) == [*before, "undone", "spoke"])
        client.runs.cancel(thread, run["run_id"], action="rollback", wait=True)
    copy = client.threads.copy(thread)["thread_id"]

    assert turn(thread, "d") == log_of(client, thread) == [*before, "d", "spoke", "held"]
    client.threads.delete(thread)
    assert turn(copy, "e") == log_of(client, copy) == [*before, "e", "spoke", "held"]


def test_a_graph_with_its_own_checkpointer_and_store_gets_the_servers(client, thread):
    client.runs.wait(thread, "self_contained", input=EMPTY)

    assert log_of(client, client.threads.copy(thread)["thread_id"]) == ["stored"]
    assert client.store.get_item(["seen"], thread)["value"] == {}


def test_a_large_context_is_not_stored_with_every_checkpoint(server, client, thread):
    finished(client, thread, "steps", context={"prompt": secrets.token_hex(50_000)})
    query_size = "SELECT COALESCE(sum(length(data)), 0) FROM gd.{} WHERE thread_id = '{}'"

    assert (
        0
        < sum(sql(server, query_size.format(table, thread))[0][0] for table in ("checkpoints", "items"))
        < 20_000
    )


def test_search_goes_by_the_index_and_loads_no_values_that_it_does_not_show(server, client):
    label = {"label": secrets.token_hex(4)}
    thread = client.threads.create(metadata=label)["thread_id"]
    client.runs.wait(thread, "steps", input={"value": "x" * 10_000})
    sql(server, f"DELETE FROM gd.items WHERE thread_id = '{thread}'")

    assert client.threads.search(metadata=label, select=["error"])[0]["error"] is None
    assert client.threads.search(metadata=label)[0]["error"]["error"] == "Unreadable"
    sql(server, f"DELETE FROM gd.thread_labels WHERE thread_id = '{thread}'")
    assert client.threads.search(metadata=label) == []


@pytest.mark.parametrize("page", ["/docs", "/console/"])
def test_pages_load_nothing_from_another_host(server, page):
    reply = server.http.get(page, follow_redirects=True)
    links = re.findall(r'(?:src|href)="([^"]+)"', reply.text)
    urls = [reply.url.join(link) for link in links if not link.startswith(("data:", "#"))]

    assert {url.host for url in urls} == {"127.0.0.1"}
    assert {server.http.get(url).status_code for url in urls} == {200}


def test_this_release_serves_what_a_later_one_has_added_to(server, client, thread):
    run = client.runs.create(thread, "steps", input=EMPTY, after_seconds=600)
    where = f"WHERE thread_id = '{thread}'"
    [[spec]] = sql(server, f"SELECT spec FROM gd.runs {where}")
    later = (spec[:1] + json.dumps(json.loads(spec[1:]) | {"added": None}).encode()).hex()
    for table in (
        "threads",
        "runs",
        "checkpoints",
        "writes",
        "items",
        "events",
        "instances",
        "thread_labels",
    ):
        sql(server, f"ALTER TABLE gd.{table} ADD COLUMN added TEXT")
    sql(server, "INSERT INTO gd.migrations VALUES (9999, 0)")
    blob = f"decode('{later}', 'hex')" if "DATABASE_URL" in server.env else f"x'{later}'"
    sql(server, f"UPDATE gd.runs SET spec = {blob}, ready_at = 0 {where}")
    server.restart()

    assert client.runs.get(thread, run["run_id"])["run_id"] == run["run_id"]
    assert client.runs.join(thread, run["run_id"]) == {"log": ["spoke", "held"]}


def test_a_restart_keeps_a_finished_runs_events_and_a_state_whose_class_has_moved(server, client, thread):
    run_id = finished(client, thread, "draws")
    events, source = replay(client, thread, run_id), server.folder / "shapes.py"
    source.write_text("")
    server.restart()

    assert replay(client, thread, run_id) == events
    # LangGraph gives such a value back as its plain data.
    assert client.runs.wait(thread, "steps", input=EMPTY)["value"] == {"x": 1}
    assert "shapes.Point" in server.log
