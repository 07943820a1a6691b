"""Thread TTL and prune."""

from contextlib import suppress

import httpx
import pytest

from tests.conformance.support import EMPTY, is_gone, log_of
from tests.support import eventually


def test_prune_deletes_exactly_the_named_threads(client, thread):
    doomed = client.threads.create()["thread_id"]
    assert client.threads.prune([doomed]) == {"pruned_count": 1}
    assert is_gone(lambda: client.threads.get(doomed))
    assert client.threads.get(thread)["status"] == "idle"


def test_a_thread_with_an_unexpired_ttl_stays_readable(client):
    thread_id = client.threads.create(ttl=60)["thread_id"]
    client.threads.update(thread_id, metadata={"a": 1}, ttl=120)
    assert client.threads.get(thread_id, include=["ttl"])["metadata"]["a"] == 1


@pytest.mark.aegra
def test_prune_without_ids_deletes_expired_threads_only(client, http):
    expiring, lasting = (client.threads.create(ttl=ttl)["thread_id"] for ttl in (0.005, 60))

    def pruned():
        http.post("/threads/prune").raise_for_status()
        return is_gone(lambda: client.threads.get(expiring))

    eventually(pruned)
    assert client.threads.get(lasting)["status"] == "idle"


@pytest.mark.aegra
def test_expiry_with_keep_latest_drops_history_and_keeps_the_state(client, http):
    thread_id = client.threads.create(ttl={"ttl": 0.005, "strategy": "keep_latest"})["thread_id"]
    client.runs.wait(thread_id, "steps", input=EMPTY)

    def compacted():
        http.post("/threads/prune").raise_for_status()
        return len(client.threads.get_history(thread_id)) == 1

    eventually(compacted)
    assert log_of(client, thread_id) == ["a", "b", "c"]


def test_a_stranger_cannot_prune_a_thread(alice, bob, hers):
    with suppress(httpx.HTTPStatusError):
        bob.threads.prune([hers])
    assert alice.threads.prune([hers]) == {"pruned_count": 1}
