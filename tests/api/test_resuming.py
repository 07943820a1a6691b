"""However a run was started, killing the server in the middle of it applies its input exactly once."""

import pytest

from tests.api.setup import EMPTY, PROJECT
from tests.support import eventually

QUICK = {"LEASE_DURATION_SECONDS": "4", "POSTGRES_POLL_INTERVAL_SECONDS": "0.2"}

# The graph, whether it runs once beforehand, the run that is killed, and the log and next nodes that it must leave.
CASES = {
    "input": ("waits", False, {"input": {"log": ["in"]}}, ["in", "first", "waited", "last"], []),
    "input under exit": (
        "waits",
        False,
        {"input": {"log": ["in"]}, "durability": "exit"},
        ["in", "first", "waited", "last"],
        [],
    ),
    "resume": ("asks_twice", True, {"command": {"resume": "yes"}}, ["yes", "waited"], ["ask_again"]),
    "resume in the node": ("asks_and_waits", True, {"command": {"resume": "yes"}}, ["yes"], ["ask_again"]),
    "resume in a subgraph": ("asks_in_a_subgraph", True, {"command": {"resume": "yes"}}, [], ["child"]),
    "update": (
        "asks_and_waits",
        True,
        {"command": {"resume": "yes", "update": {"log": ["note"]}}},
        ["note", "yes"],
        ["ask_again"],
    ),
    "breakpoint before": (
        "lingers",
        False,
        {"input": EMPTY, "interrupt_before": ["last"]},
        ["first"],
        ["last"],
    ),
    "breakpoint after": (
        "lingers",
        False,
        {"input": EMPTY, "interrupt_after": ["first"]},
        ["first"],
        ["last"],
    ),
    "breakpoint in a subgraph": ("lingers_in_a_subgraph", False, {"input": EMPTY}, [], ["child"]),
    "next breakpoint in a subgraph": ("lingers_at_two_breakpoints", True, {}, [], ["child"]),
    "two questions in a node": ("asks_both", True, {"command": {"resume": "yes"}}, [], ["ask_both"]),
    "two in a subgraph": ("asks_both_in_a_subgraph", True, {"command": {"resume": "yes"}}, [], ["child"]),
    "finished": ("lingers", False, {"input": EMPTY}, ["first", "last"], []),
}


@pytest.fixture(scope="module")
def after_a_kill(module_serve, module_database):
    server = module_serve(PROJECT, database=module_database, env=QUICK)
    client, runs = server.client, {}

    def start(name, thread, graph, **options):
        runs[name] = client.runs.create(thread, graph, **options)

    for name, (graph, paused, options, _, _) in CASES.items():
        thread = client.threads.create()["thread_id"]
        if paused:
            client.runs.wait(thread, graph, input=EMPTY, context={"hurry": True})
        start(name, thread, graph, **options)
    thread = client.threads.create(graph_id="waits")["thread_id"]
    past = client.threads.update_state(thread, {"log": ["kept"]}, as_node="__start__")["checkpoint"]
    client.threads.update_state(thread, {"log": ["other branch"]}, as_node="last")
    start("fork", thread, "waits", checkpoint=past)
    thread = client.threads.create()["thread_id"]
    client.runs.wait(thread, "asks_both", input=EMPTY, context={"hurry": True})
    head = client.threads.get_state(thread)["checkpoint"]
    start("at a checkpoint", thread, "asks_both", command={"resume": "yes"}, checkpoint=head)
    start("stateless", None, "waits", input=EMPTY)

    eventually(lambda: all((server.folder / run["thread_id"]).exists() for run in runs.values()))
    server.kill()
    (server.folder / "gate").touch()
    server.restart()
    return server.client, runs


def finish(client, run):
    client.runs.join(run["thread_id"], run["run_id"])
    assert client.runs.get(run["thread_id"], run["run_id"])["status"] == "success"
    return client.threads.get_state(run["thread_id"])


@pytest.mark.parametrize("name", CASES)
def test_a_killed_run_ends_where_an_undisturbed_one_would(after_a_kill, name):
    client, runs = after_a_kill
    state, (*_, log, waiting) = finish(client, runs[name]), CASES[name]

    assert (state["values"]["log"], state["next"]) == (log, waiting)
    assert client.threads.get(runs[name]["thread_id"])["status"] == ("interrupted" if waiting else "idle")
    asked = ["two?"] if "resume" in CASES[name][2].get("command", {}) else []
    assert [interrupt["value"] for interrupt in state["interrupts"]] == asked


def test_a_killed_resume_that_names_its_checkpoint_keeps_its_answer_and_gives_no_other(after_a_kill):
    client, runs = after_a_kill
    run = runs["at a checkpoint"]

    assert [interrupt["value"] for interrupt in finish(client, run)["interrupts"]] == ["two?"]
    assert client.runs.wait(run["thread_id"], "asks_both", command={"resume": "no"}) == {"log": ["yes", "no"]}


def test_a_killed_fork_does_not_fork_again(after_a_kill):
    client, runs = after_a_kill

    assert finish(client, runs["fork"])["values"]["log"] == ["kept", "first", "waited", "last"]
    history = client.threads.get_history(runs["fork"]["thread_id"], limit=99)
    assert [state["next"] for state in history].count(["wait"]) == 1


def test_the_output_of_a_killed_stateless_run_can_be_collected(after_a_kill):
    client, runs = after_a_kill
    run = runs["stateless"]

    assert client.runs.join(run["thread_id"], run["run_id"]) == {"log": ["first", "waited", "last"]}
