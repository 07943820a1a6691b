"""Runs in the corners that the conformance suite leaves out."""

import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from tests.api.setup import EMPTY, PROJECT
from tests.support import eventually, query


def start_at_gate(server, thread, graph="waits", **options):
    run = server.client.runs.create(thread, graph, **options)
    eventually((server.folder / run["thread_id"]).exists)
    return run["run_id"]


def error_of(client, thread, graph, **options):
    return client.runs.wait(thread, graph, raise_error=False, **options)["__error__"]


def test_rolling_back_a_resume_brings_back_the_question_and_forgets_its_answer(server, client, thread):
    asked = client.runs.wait(thread, "asks_twice", input=EMPTY)["__interrupt__"]
    before = client.threads.get(thread)
    client.runs.cancel(
        thread,
        start_at_gate(server, thread, "asks_twice", command={"resume": "no"}),
        action="rollback",
        wait=True,
    )

    assert client.threads.get(thread) | {"updated_at": None} == before | {"updated_at": None}
    assert client.threads.get_state(thread)["interrupts"] == asked
    options = {"command": {"resume": "yes"}, "interrupt_before": ["wait"]}
    assert client.runs.wait(thread, "asks_twice", **options) == {"log": ["yes"]}


def test_a_cancelled_resume_leaves_the_question_open_for_another_answer(server, client, thread):
    asked = client.runs.wait(thread, "asks_and_waits", input=EMPTY)["__interrupt__"]
    client.runs.cancel(
        thread, start_at_gate(server, thread, "asks_and_waits", command={"resume": "no"}), wait=True
    )

    assert client.threads.get_state(thread)["interrupts"] == asked
    assert list(client.threads.get(thread)["interrupts"].values()) == [asked]
    gate = server.folder / "gate"
    gate.touch()
    try:
        assert client.runs.wait(thread, "asks_and_waits", command={"resume": "yes"})["log"] == ["yes"]
    finally:
        gate.unlink()


def test_a_resume_may_queue_behind_the_run_that_will_ask(client, thread):
    client.runs.create(thread, "asks_twice", input=EMPTY, after_seconds=1)
    options = {"command": {"resume": False}, "interrupt_before": ["wait"]}

    assert client.runs.wait(thread, "asks_twice", **options) == {"log": [False]}


def test_a_strict_resume_of_an_unknown_interrupt_fails_and_leaves_the_question(client, thread):
    asked = client.runs.wait(thread, "asks_twice", input=EMPTY)["__interrupt__"]
    error = error_of(client, thread, "asks_twice", command={"resume": {"0" * 32: 1}}, strict_resume=True)

    assert error["error"] == "UnknownInterruptError"
    assert client.threads.get_state(thread)["interrupts"] == asked
    assert client.threads.get(thread)["status"] == "interrupted"


def test_an_unknown_checkpoint_never_buries_the_threads_state(client, thread):
    client.runs.wait(thread, "steps", input=EMPTY)

    assert "not found" in error_of(client, thread, "steps", input=EMPTY, checkpoint_id="nowhere")["message"]
    with pytest.raises(httpx.HTTPStatusError, match="not found"):
        client.threads.update_state(thread, EMPTY, checkpoint_id="nowhere")
    assert client.threads.get_state(thread)["values"] == {"log": ["first", "last"]}


def test_the_output_schema_filters_a_runs_output_but_not_the_threads_values(client, thread):
    assert client.runs.wait(thread, "filtered", input=EMPTY) == {"log": ["shown"]}
    values = {"log": ["shown"], "value": "hidden"}
    assert client.threads.get(thread)["values"] == client.threads.get_state(thread)["values"] == values


def test_joining_an_older_run_gives_that_runs_output(client, thread):
    runs = [client.runs.create(thread, "steps", input=EMPTY)["run_id"] for _ in range(2)]

    assert [len(client.runs.join(thread, run)["log"]) for run in reversed(runs)] == [4, 2]


def test_an_entrypoint_pauses_and_returns_a_plain_value(client, thread):
    assert client.runs.wait(thread, "functional", input=4)["__interrupt__"][0]["value"] == "add?"
    assert client.runs.wait(thread, "functional", command={"resume": 1}) == 9


def test_a_sync_node_can_call_a_subgraph_that_pauses(client, thread):
    client.runs.wait(thread, "sync_parent", input=EMPTY)

    assert client.runs.wait(thread, "sync_parent", command={"resume": "yes"}) == {"log": ["first", "yes"]}


def test_a_transcript_survives_turns_forks_and_copies(client, thread):
    def say(thread_id, text, **options):
        result = client.runs.wait(thread_id, "transcript", input={"messages": [["user", text]]}, **options)
        return "".join(message["content"] for message in result["messages"])

    say(thread, "a")
    past = client.threads.get_state(thread)["checkpoint"]
    assert (say(thread, "b"), say(thread, "c", checkpoint=past)) == ("a1b3", "a1c3")
    assert say(client.threads.copy(thread)["thread_id"], "d") == "a1c3d5"


@pytest.mark.parametrize(
    ("graph", "cause"), [("cannot_be_stored", "not msgpack serializable"), ("calls_exit", "3")]
)
def test_a_node_that_breaks_the_rules_fails_only_its_own_run(client, thread, graph, cause):
    assert cause in error_of(client, thread, graph, input=EMPTY)["message"]
    assert client.runs.wait(thread, "steps", input=EMPTY)["log"][-1] == "last"


def test_a_node_that_ignores_a_cancel_does_not_hold_its_thread(client, thread):
    run = client.runs.create(thread, "ignores_cancel", input=EMPTY)
    eventually(lambda: client.threads.get_state(thread)["next"] == ["stubborn"])
    client.runs.cancel(thread, run["run_id"], wait=True)

    assert (
        client.threads.get(thread)["values"] == client.runs.join(thread, run["run_id"]) == {"log": ["first"]}
    )
    assert client.runs.wait(thread, "steps", input=EMPTY)["log"] == ["first", "first", "last"]


@pytest.mark.anyio
async def test_concurrent_creates_and_edits_of_one_thread_lose_nothing(server):
    async with server.async_client() as client:
        options = {"thread_id": "contested", "graph_id": "steps", "if_exists": "do_nothing"}
        created = await asyncio.gather(*(client.threads.create(**options) for _ in range(8)))
        await asyncio.gather(
            *(client.threads.update_state("contested", {"log": [n]}, as_node="last") for n in range(8)),
            *(client.threads.update("contested", metadata={str(n): n}) for n in range(8)),
        )
        thread = await client.threads.get("contested")

    assert len({record["created_at"] for record in created}) == 1
    assert sorted(thread["values"]["log"]) == list(range(8))
    assert len(thread["metadata"]) == 9


def test_deadlines_expiry_and_the_watchdog(serve, database):
    env = {"BG_JOB_TIMEOUT_SECS": "4", "EVENT_RETENTION_SECONDS": "1"}
    server = serve(PROJECT, database=database, env=env)
    client = server.client
    late, done = (client.threads.create()["thread_id"] for _ in range(2))
    waiting = start_at_gate(server, late, input=EMPTY)
    finished = next(client.runs.stream(done, "steps", input=EMPTY)).data["run_id"]
    with ThreadPoolExecutor(1) as caller:
        caller.submit(client.runs.create, None, "blocks_the_loop", input=EMPTY)
        server.wait_for_log("time.sleep(0.2)")
        (server.folder / "unblock").touch()

    assert "BG_JOB_TIMEOUT_SECS" in client.runs.join(late, waiting)["__error__"]["message"]
    assert (client.runs.get(late, waiting)["status"], client.threads.get(late)["status"]) == (
        "timeout",
        "error",
    )
    eventually(
        lambda: (
            [part.event for part in client.runs.join_stream(done, finished, last_event_id="-1")]
            == ["gap", "end"]
        )
    )
    place = database.url or server.folder / ".graphdock/graphdock.db"
    eventually(
        lambda: rows_in(place, "events") == 0 and rows_in(place, "runs") == rows_in(place, "threads") == 2
    )


def rows_in(place, table):
    if isinstance(place, str):
        return query(place, f"SELECT count(*) FROM graphdock.{table}")[0][0]
    with closing(sqlite3.connect(place)) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.mark.parametrize("options", [{}, {"after_seconds": 60}], ids=["rolled back", "never started"])
def test_a_run_that_left_no_trace_does_not_leave_its_graph_on_the_thread(client, thread, options):
    client.runs.wait(thread, "asks_twice", input=EMPTY)
    run = client.runs.create(thread, "waits", input=EMPTY, **options)["run_id"]
    client.runs.cancel(thread, run, action="interrupt" if options else "rollback", wait=True)

    assert client.threads.get_state(thread)["next"] == ["ask"]
    assert client.threads.search(ids=[thread], metadata={"graph_id": "waits"}) == []
