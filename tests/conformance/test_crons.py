"""Cron jobs: records, search and firing."""

from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.conformance.support import EMPTY, all_refused, column, fails_with, log_of, new_id, pick
from tests.support import eventually

YEARLY = {"schedule": "0 0 1 1 *", "input": EMPTY}
EVERY_SECOND = {"schedule": "* * * * * *", "input": EMPTY}


@pytest.fixture
def assistant(client, make_assistant):
    """The id of a new assistant. Its crons are deleted afterwards."""
    assistant_id = make_assistant()["assistant_id"]
    yield assistant_id
    for cron in client.crons.search(assistant_id=assistant_id):
        client.crons.delete(cron["cron_id"])


@pytest.fixture
def add(client, assistant):
    """Creates a yearly cron and returns its record as search reports it."""

    def add(**fields) -> dict:
        client.crons.create(assistant, **YEARLY | fields)
        newest = {"sort_by": "created_at", "sort_order": "desc"}
        return client.crons.search(assistant_id=assistant, **newest)[0]

    return add


def next_run(cron: dict) -> datetime:
    return datetime.fromisoformat(cron["next_run_date"]).astimezone(UTC)


def test_info_announces_crons(http):
    assert http.get("/info").json()["flags"]["crons"] is True


def test_create_returns_the_cron_and_its_id_fetches_it(client, http, assistant, label):
    cron = client.crons.create(assistant, **YEARLY, metadata=label)
    assert pick(cron, "schedule", "assistant_id") == (YEARLY["schedule"], assistant)
    assert pick(cron, "thread_id", "enabled", "metadata") == (None, True, label)
    assert cron["payload"]["input"] == EMPTY
    assert http.get(f"/runs/crons/{cron['cron_id']}").json()["schedule"] == cron["schedule"]


def test_a_thread_cron_does_not_run_before_its_time(client, assistant, thread):
    client.crons.create_for_thread(thread, assistant, **YEARLY)
    assert column(client.crons.search(thread_id=thread), "assistant_id") == [assistant]
    assert client.runs.list(thread) == []


def test_next_run_date_follows_the_schedule_in_its_timezone(add):
    assert f"{next_run(add()):%m-%d %H:%M}" == "01-01 00:00"
    assert f"{next_run(add(timezone='Asia/Tokyo')):%m-%d %H:%M}" == "12-31 15:00"


def test_a_bad_schedule_or_an_unknown_id_is_refused(client, assistant):
    with fails_with(422):
        client.crons.create(assistant, schedule="whenever", input=EMPTY)
    with fails_with(404):
        client.crons.create(new_id(), **YEARLY)
    with fails_with(404):
        client.crons.create_for_thread(new_id(), assistant, **YEARLY)
    with fails_with(404):
        client.crons.update(new_id(), enabled=False)


def test_update_reschedules_and_keeps_the_payload(client, add):
    updated = client.crons.update(add()["cron_id"], schedule="30 6 1 7 *")
    assert f"{next_run(updated):%m-%d %H:%M}" == "07-01 06:30"
    assert updated["payload"]["input"] == EMPTY


def test_end_time_is_kept_until_it_is_cleared(client, add):
    end = datetime.now(UTC).replace(microsecond=0) + timedelta(days=800)
    cron_id = add(end_time=end)["cron_id"]
    assert datetime.fromisoformat(client.crons.update(cron_id, enabled=False)["end_time"]) == end
    assert client.crons.update(cron_id, end_time=None)["end_time"] is None


def test_search_filters_sorts_and_paginates(client, assistant, add):
    on, off = add()["cron_id"], add(enabled=False)["cron_id"]
    assert column(client.crons.search(assistant_id=assistant, enabled=False), "cron_id") == [off]
    page = client.crons.search(
        assistant_id=assistant, sort_by="created_at", sort_order="desc", limit=1, offset=1
    )
    assert column(page, "cron_id") == [on]


def test_search_and_count_filter_by_metadata(client, assistant, add, label):
    add()
    labelled = add(metadata=label)["cron_id"]
    assert column(client.crons.search(metadata=label), "cron_id") == [labelled]
    assert client.crons.count(metadata=label) == 1


def test_search_returns_only_selected_fields(client, assistant, add):
    add()
    rows = client.crons.search(assistant_id=assistant, select=["schedule"])
    assert rows == [{"schedule": YEARLY["schedule"]}]


def test_delete_removes_the_cron(client, assistant, add):
    cron_id = add()["cron_id"]
    assert client.crons.count(assistant_id=assistant) == 1
    client.crons.delete(cron_id)
    assert client.crons.count(assistant_id=assistant) == 0


def test_deleting_a_thread_deletes_its_crons(client, assistant, thread):
    client.crons.create_for_thread(thread, assistant, **YEARLY, enabled=False)
    assert client.crons.count(thread_id=thread) == 1
    client.threads.delete(thread)
    assert client.crons.count(assistant_id=assistant) == 0


def test_a_thread_cron_fires_repeatedly_on_its_thread(client, assistant, thread):
    client.crons.create_for_thread(thread, assistant, **EVERY_SECOND)
    eventually(lambda: log_of(client, thread)[:6] == list("abcabc"))


def test_a_stateless_cron_fires_on_a_new_thread_that_can_be_kept(client, assistant):
    client.crons.create(assistant, **EVERY_SECOND, on_run_completed="keep")
    query = {"metadata": {"assistant_id": assistant}, "status": "idle"}
    kept = eventually(lambda: client.threads.search(**query))[0]
    eventually(lambda: log_of(client, kept["thread_id"]) == list("abc"))


def test_crons_need_credentials(auth_url):
    assert httpx.post(f"{auth_url}/runs/crons/search", json={}).status_code == 401


def test_a_stranger_cannot_see_or_change_a_cron(alice, bob, hers):
    alice.crons.create("steps", **YEARLY, enabled=False)
    [cron_id] = column(alice.crons.search(), "cron_id")
    assert (bob.crons.search(), bob.crons.count()) == ([], 0)
    all_refused(
        {
            "create": lambda: bob.crons.create_for_thread(hers, "steps", **YEARLY, enabled=False),
            "update": lambda: bob.crons.update(cron_id, enabled=True),
            "delete": lambda: bob.crons.delete(cron_id),
        }
    )
    alice.crons.delete(cron_id)
