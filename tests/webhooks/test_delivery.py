"""Webhooks through real servers, to receivers on loopback."""

import base64
import os
from pathlib import Path

import httpx
import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.support import eventually, query
from tests.support.pages import config_examples, examples
from tests.webhooks.receiver import Receiver

PROJECT = Path(__file__).with_name("project")
SECRET = f"whsec_{base64.b64encode(b'k' * 32).decode()}"
LOOPBACK = {"require_https": False, "disable_loopback": False, "allowed_domains": ["127.0.0.1"]}
OPTIONS = {
    "files": {
        "aegra.json": {
            "graphs": {"agent": "./graphs.py:agent"},
            "http": {"app": "./graphs.py:app"},
            "webhooks": config_examples("webhooks.md")[0]["webhooks"] | {"url": LOOPBACK},
        }
    },
    "env": {"WEBHOOK_SECRET": SECRET, "LG_WEBHOOK_TOKEN": "t0ken", "LANGGRAPH_AES_KEY": "k" * 32},
}


@pytest.fixture(scope="module")
def server(module_serve, module_database):
    return module_serve(PROJECT, database=module_database, **OPTIONS)


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def start(client, webhook, line="hello", thread=None, **options):
    return client.runs.create(thread, "agent", input={"log": [line]}, webhook=webhook, **options)


def test_a_delivery_is_signed_and_has_the_configured_headers(client, receiver):
    send, verify = examples("webhooks.md")
    exec(send.replace("https://example.com", receiver.url), {"client": client})
    post = receiver.next("/hooks/runs")
    exec(verify, names := {"secret": SECRET, "body": post.body, "headers": post.headers})
    run = names["run"]
    assert (run["status"], run["values"], "error" in run) == ("success", {"log": ["hello", "worked"]}, False)
    assert run["run_started_at"] <= run["run_ended_at"] <= run["webhook_sent_at"]
    assert (post.headers["webhook-id"], post.headers["authorization"]) == (run["run_id"], "Bearer t0ken")
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(post.body.replace(b"hello", b"howdy"), post.headers)


def test_every_way_to_end_is_reported_and_without_secrets(client, receiver):
    start(client, f"{receiver.url}/fail", "fail", context={"api_key": "hidden"})
    failed = receiver.next("/fail")
    assert (failed.json["status"], failed.json["error"]) == (
        "error",
        {"error": "ValueError", "message": "no luck"},
    )
    assert b"hidden" not in failed.body

    thread = client.threads.create()["thread_id"]
    start(client, f"{receiver.url}/ask", "ask", thread)
    assert receiver.next("/ask").json["values"]["__interrupt__"][0]["value"] == "sure?"

    for options, started in (({"after_seconds": 600}, False), ({}, True)):
        run = start(client, f"{receiver.url}/cancel", "sleep", thread, **options)
        client.runs.cancel(thread, run["run_id"], wait=True)
        body = receiver.next("/cancel").json
        assert (body["status"], body["values"]["log"][0]) == ("interrupted", "ask")
        assert bool(body["run_started_at"]) == started


def test_a_failed_delivery_is_tried_again_after_its_thread_has_gone(client, receiver):
    receiver.statuses["/in"] = [307]
    thread, long_line = client.threads.create()["thread_id"], os.urandom(2000).hex()
    client.runs.wait(thread, "agent", input={"log": [long_line]}, webhook=f"{receiver.url}/in")
    client.threads.delete(thread)
    first, second = receiver.next("/in"), receiver.next("/in")
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    assert second.json["values"] == {"log": [long_line, "worked"]}
    assert receiver.at("/elsewhere").empty()


def test_a_receiver_that_hangs_holds_up_no_other_and_one_that_is_gone_is_given_up(server, client, receiver):
    start(client, f"{receiver.url}/hang")
    receiver.next("/hang")
    receiver.statuses["/gone?token=abc123"] = [410]
    run = start(client, f"{receiver.url}/gone?token=abc123")
    eventually(
        lambda: [line for line in server.log.splitlines() if "given up" in line and run["run_id"] in line]
    )
    assert "abc123" not in server.log


def test_a_path_calls_the_projects_own_route(server, client):
    run = start(client, "/inbox")
    eventually(lambda: server.http.get("/inbox").json() == [run["run_id"]])


def test_a_refused_url_stores_no_run_even_in_a_batch(client, receiver):
    thread = client.threads.create()["thread_id"]
    fine = {"thread_id": thread, "assistant_id": "agent", "input": {"log": ["hello"]}}
    with pytest.raises(httpx.HTTPStatusError, match="webhook: .*allowed_domains"):
        client.runs.create_batch([fine, fine | {"webhook": f"http://localhost:{receiver.server_port}/"}])
    assert client.runs.list(thread) == []


def test_deliveries_survive_a_kill_and_two_instances_send_each_once(serve, postgres_database, receiver):
    first = serve(PROJECT, database=postgres_database, **OPTIONS)
    receiver.statuses["/in"] = [503] * 1000
    owed = sorted(start(first.client, f"{receiver.url}/in")["run_id"] for _ in range(20))

    def sql(text):
        return query(postgres_database.url, text)

    eventually(lambda: len(sql("SELECT 1 FROM graphdock.webhooks WHERE tries > 0")) == 20)
    first.kill()
    sql("UPDATE graphdock.webhooks SET due_at = 4e15")
    first.start(wait=False)
    serve(PROJECT, database=postgres_database, **OPTIONS)
    first.wait_ready()
    receiver.statuses.clear()
    receiver.posts.clear()
    sql("UPDATE graphdock.webhooks SET due_at = 0")  # the backoff is over
    eventually(lambda: not sql("SELECT 1 FROM graphdock.webhooks"))
    assert sorted(post.json["run_id"] for post in receiver.at("/in").queue) == owed
