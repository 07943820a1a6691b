"""A conversation whose runs are handed over at every node goes exactly as an undisturbed one."""

import pytest

from tests.engine.test_edges import PROJECT
from tests.support import eventually

GRAPHS = ["flat", "delta", "nested", "remembering", "deep", "stopping", "fanned", "functional"]


@pytest.fixture(scope="module")
def client(module_serve):
    graphs = {name: f"./handed_over.py:{name}" for name in GRAPHS}
    return module_serve(PROJECT, files={"aegra.json": {"graphs": graphs, "dependencies": ["."]}}).client


def converse(client, graph, durability, by):
    thread, seen = client.threads.create()["thread_id"], []

    def run(**options):
        output = client.runs.wait(thread, graph, durability=durability, context={"by": by}, **options)
        state = client.threads.get_state(thread)
        asked = [interrupt["value"] for interrupt in state["interrupts"]]
        seen.append((output.get("log"), state["values"], state["next"], asked))
        return state

    def answer(state, word, **more):
        return run(**({"command": {"resume": word, **more}} if state["interrupts"] else {}))

    note = {} if graph == "functional" else {"update": {"log": ["note"]}}
    ended = answer(answer(run(input={"log": ["1"]}), "yes", **note), "no")
    answer(answer(run(input={"log": ["2"]}), "up"), "down")
    answer(answer(run(input={"log": ["fork"]}, checkpoint=ended["checkpoint"]), "left"), "right")
    return seen


@pytest.mark.parametrize("graph", GRAPHS)
def test_hand_overs_change_nothing(client, graph):
    undisturbed = converse(client, graph, "async", None)

    for durability, by in [("async", "drain"), ("exit", "drain"), ("async", "outage")]:
        assert converse(client, graph, durability, by) == undisturbed, (durability, by)


@pytest.mark.parametrize("graph", ["remembering", "deep"])
@pytest.mark.parametrize("edited", [False, True], ids=["as it was", "edited"])
def test_a_replay_that_is_handed_over_rewinds_the_memory_of_a_subgraph(client, graph, edited):
    def replay(by):
        thread = client.threads.create()["thread_id"]

        def finish(by=None, **start):
            for options in (start, {"command": {"resume": "yes"}}, {"command": {"resume": "no"}}):
                output = client.runs.wait(thread, graph, context={"by": by}, **options)
            return output["log"]

        finish(input={"log": ["kept"]})
        finish(input={"log": ["abandoned"]})
        history = client.threads.get_history(thread)
        checkpoint = next(state for state in history if state["next"] == ["a"])["checkpoint"]
        if edited:
            edit = client.threads.update_state(thread, {"log": ["edit"]}, checkpoint=checkpoint)
            checkpoint = edit["checkpoint"]
        return finish(by, checkpoint=checkpoint)

    assert replay("drain") == replay(None)


def test_a_crash_under_exit_durability_does_not_feed_a_subgraphs_memory_twice(serve):
    graphs = {"flooding": "./handed_over.py:flooding"}
    server = serve(PROJECT, files={"aegra.json": {"graphs": graphs, "dependencies": ["."]}})
    thread = server.client.threads.create()["thread_id"]
    run = server.client.runs.create(
        thread, "flooding", input={"log": ["1"]}, durability="exit", stream_mode=["custom", "updates"]
    )
    eventually((server.folder / "held").exists)

    server.kill()
    server.start()

    assert server.client.runs.join(thread, run["run_id"])["log"] == ["1", "1", "inner"]
