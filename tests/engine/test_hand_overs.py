"""A conversation whose runs are handed over at every node goes exactly as an undisturbed one."""

import pytest

from tests.engine.test_edges import PROJECT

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
