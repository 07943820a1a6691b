"""Pruning on request, and what `keep_latest` must not break."""

import os

import pytest

from tests.support import eventually
from tests.support.pages import examples


@pytest.fixture(scope="module")
def server(module_serve, module_database, project):
    return module_serve(project, database=module_database)


def keep_latest(client, thread):
    assert client.threads.prune([thread], strategy="keep_latest") == {"pruned_count": 1}


def history(client, thread, **options):
    return client.threads.get_history(thread, limit=1000, **options)


def test_the_manuals_examples_run(client):
    exec("\n".join(examples("retention.md")), {"client": client})


def test_the_state_the_runs_and_the_next_turn_survive(client, thread):
    lines = [os.urandom(600).hex() for _ in range(3)]
    for line in lines:
        values = client.runs.wait(thread, "agent", input={"log": [line]})
    keep_latest(client, thread)
    [only] = history(client, thread)
    assert (only["values"], only["parent_checkpoint"]) == (values, None)
    assert client.threads.get(thread)["values"] == values
    assert client.runs.join(thread, client.runs.list(thread)[-1]["run_id"]) == {"log": [lines[0], "worked"]}
    assert client.runs.wait(thread, "agent", input={"log": []}) == {"log": [*values["log"], "worked"]}


@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.parametrize("early", [[], ["early"]])
def test_delta_channels_read_as_in_a_thread_that_was_never_pruned(client, durability, early):
    pruned, whole = (client.threads.create()["thread_id"] for _ in range(2))
    for turn in range(6):
        for thread in (pruned, whole):
            if turn == 3:
                client.threads.update_state(thread, {"often": ["edit"]})
            else:
                given = {"never": early} if early and not turn else {"often": ["in"]}
                client.runs.wait(thread, "deltas", input=given, durability=durability)
        keep_latest(client, pruned)
        assert client.threads.get_state(pruned)["values"] == client.threads.get_state(whole)["values"]
    assert client.threads.get_state(pruned)["values"]["never"] == early
    # Writes that no snapshot covers yet hold on to their checkpoints.
    assert early or len(history(client, pruned)) < len(history(client, whole)) / 2


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_a_paused_subgraph_resumes_and_a_finished_one_is_dropped(client, thread, durability):
    def subgraph_history(checkpoint):
        return client.threads.get_history(thread, checkpoint={"checkpoint_ns": checkpoint["checkpoint_ns"]})

    client.runs.wait(thread, "nested", input={"answers": []}, durability=durability)
    paused = client.threads.get_state(thread)["tasks"][0]["checkpoint"]
    for answer in ("one", "two"):
        before = client.threads.get_state(thread, subgraphs=True)["interrupts"]
        keep_latest(client, thread)
        assert client.threads.get_state(thread, subgraphs=True)["interrupts"] == before != []
        assert len(subgraph_history(paused)) == 1
        values = client.runs.wait(thread, "nested", command={"resume": answer}, durability=durability)
    assert values == {"answers": ["before", "one", "two"]}
    keep_latest(client, thread)
    assert subgraph_history(paused) == []


def test_a_subgraph_with_its_own_memory_keeps_it(client, thread):
    for calls in range(3):
        assert client.runs.wait(thread, "remembering", input={"answers": []}) == {"answers": [calls]}
        keep_latest(client, thread)


def test_a_busy_thread_keeps_its_history_but_can_be_deleted(client, thread):
    client.runs.create(thread, "agent", input={"sleep": 600})
    assert client.threads.prune([thread, "unknown"], strategy="keep_latest") == {"pruned_count": 0}
    assert client.threads.prune([thread, thread, "unknown"]) == {"pruned_count": 1}


def test_expiry_waits_for_a_busy_thread_and_restarts_the_time_of_a_kept_one(serve, database, project):
    # A new server, whose own first sweep is yet to come.
    server = serve(project, database=database)
    client = server.client
    ttls = ({"ttl": 1e-6}, {"ttl": 1e-6}, {"ttl": 1e-6, "strategy": "keep_latest"})
    busy, idle, kept = (client.threads.create(ttl=ttl)["thread_id"] for ttl in ttls)
    run = client.runs.create(busy, "agent", input={"sleep": 600})
    client.crons.create_for_thread(idle, "agent", schedule="@yearly")
    expiry = client.threads.get(kept, include=["ttl"])["ttl"]["expires_at"]

    assert server.http.post("/threads/prune").json() == {"deleted": 1, "pruned": 1}
    assert client.threads.get(kept, include=["ttl"])["ttl"]["expires_at"] > expiry
    assert client.crons.count() == 0
    client.threads.delete(kept)
    client.runs.cancel(busy, run["run_id"])
    eventually(lambda: server.http.post("/threads/prune").json() == {"deleted": 1, "pruned": 0})


def test_bad_input_is_a_422_that_names_the_field(server):
    for path, body, field in (
        ("/threads/prune", {"thread_ids": "all"}, "thread_ids"),
        ("/threads/prune", {"thread_ids": [], "strategy": "shred"}, "strategy"),
        ("/threads/prune", {"strategy": "delete"}, "strategy"),
        ("/threads", {"ttl": {"ttl": 0}}, "ttl"),
        ("/threads", {"ttl": {"ttl": 1, "strategy": "shred"}}, "ttl.strategy"),
    ):
        reply = server.http.post(path, json=body)
        assert (reply.status_code, field in reply.json()["detail"]) == (422, True), body


def test_a_longer_life_does_not_turn_keep_latest_into_delete(client):
    thread = client.threads.create(ttl={"ttl": 60, "strategy": "keep_latest"})["thread_id"]

    def after(ttl):
        client.threads.update(thread, metadata={}, ttl=ttl)
        shown = client.threads.get(thread, include=["ttl"])["ttl"]
        return shown["ttl_minutes"], shown["strategy"]

    assert after({"ttl": 1440}) == (1440, "keep_latest")
    assert after({"ttl": 30, "strategy": "delete"}) == (30, "delete")
