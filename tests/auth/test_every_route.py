"""Walks the server's own table of routes, so that a route which is added later is tested too."""

import json
import re
import subprocess
import sys
import uuid
from contextlib import suppress

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.auth.attempts import ABOUT_THE_PROJECT, ATTEMPTS, NEVER_404, PUBLIC, STOPPING, rpc
from tests.auth.kit import PLAIN, bearer, start
from tests.support import clean_environment

MARK = "ALICES"
"""In every resource of the victim's, and in no request of the stranger's."""
EVE = "red-eve"
SILENCE_S = 0.3
"""How long the stranger listens to a stream that stays open."""
ENV = {"ENABLE_PROMETHEUS_METRICS": "true", "LOG_LEVEL": "WARNING", "KEEPALIVE_INTERVAL_SECS": str(SILENCE_S)}
LIST_ROUTES = """
from graphdock.config.load import load_settings
from graphdock.server import Server
for route in Server(load_settings(None)).api.router.routes:
    print("route", route.method, route.path)
"""
PARAMETER = re.compile(r"\{(\w+)(?::path)?\}")
SAME_AS = {"agent": "assistant_id", "session_id": "thread_id"}
RESOURCES = {"assistant_id", "thread_id", "cron_id", "run_id", *SAME_AS}


@pytest.fixture(scope="module")
def control(module_serve):
    return start(module_serve, {"auth": PLAIN}, env=ENV)


@pytest.fixture(scope="module")
def routes(control):
    command = [sys.executable, "-c", LIST_ROUTES]
    printed = subprocess.check_output(command, cwd=control.folder, env=clean_environment(ENV), text=True)
    found = re.findall("^route (.*)", printed, re.MULTILINE)
    assert "POST /threads" in found
    return found


class Victim:
    """A new user, with one resource of every kind."""

    def __init__(self, http):
        self._http = http
        team = uuid.uuid4().hex
        self.identity = f"{team}-alice"
        marked = {"metadata": {"note": MARK, "of": self.identity, "team": team}}
        assistant = {"graph_id": "tell", "name": team, "description": MARK, "context": {"note": MARK}}
        assistant_id = self.call("POST", "/assistants", {**assistant, **marked})["assistant_id"]
        thread_id, busy_id = (self.call("POST", "/threads", marked)["thread_id"] for _ in range(2))
        run = {"assistant_id": assistant_id, "input": {"messages": [MARK]}, **marked}
        path = f"/threads/{thread_id}"
        run_id = self.call("POST", f"{path}/runs", run)["run_id"]
        self.call("GET", f"{path}/runs/{run_id}/join")
        later = run | {"assistant_id": "chat", "after_seconds": 3600}
        pending = self.call("POST", f"/threads/{busy_id}/runs", later)
        message = {"messageId": "first", "role": "ROLE_USER", "parts": [{"text": MARK}]}
        task = self.call("POST", "/a2a/approval", rpc("SendMessage", message=message))["result"]["task"]
        for namespace in (["notes"], [MARK]):
            self.call("PUT", "/store/items", {"namespace": namespace, "key": "k", "value": {"note": MARK}})
        self.ids = {
            "identity": self.identity,
            "team": team,
            "assistant_id": assistant_id,
            "thread_id": thread_id,
            "run_id": run_id,
            "task_id": task["id"],
            "checkpoint_id": self.call("GET", f"{path}/state")["checkpoint_id"],
            "busy_thread_id": busy_id,
            "pending_run_id": pending["run_id"],
            "cron_id": self.call("POST", f"{path}/runs/crons", run | {"schedule": "0 0 1 1 *"})["cron_id"],
        }

    def call(self, method, path, body=None):
        reply = self._http.request(method, path, json=body, headers=bearer(self.identity))
        return reply.raise_for_status().json() if reply.content else None

    def belongings(self):
        threads = self.call("POST", "/threads/search", {})
        return [
            threads,
            [
                self.call("GET", f"/threads/{t['thread_id']}/{part}")
                for t in threads
                for part in ("runs", "history")
            ],
            [
                self.call("POST", f"/{kind}/search", {})
                for kind in ("assistants", "runs/crons", "store/items")
            ],
        ]


def attempts_at(route):
    return ATTEMPTS.get(route, [None] if names_a_resource(route) else [])


def names_a_resource(route):
    return bool(RESOURCES & set(PARAMETER.findall(route)))


def send(http, route, attempt, ids, user):
    """The status, and the reply up to the victim's mark, because some streams never end."""
    if route in STOPPING:
        ids = ids | {"thread_id": ids["busy_thread_id"], "run_id": ids["pending_run_id"]}
    attempt = json.loads(re.sub(r"<(\w+)>", lambda match: ids[match[1]], json.dumps(attempt)))
    ids = ids | (attempt.pop("path", {}) if isinstance(attempt, dict) else {})
    method, path = PARAMETER.sub(lambda m: ids.get(SAME_AS.get(m[1], m[1]), "x"), route).split()
    headers = bearer(user) if user else {}
    if method == "WEBSOCKET":
        try:
            with connect(f"ws://{http.base_url.netloc.decode()}{path}", additional_headers=headers) as socket:
                return 101, converse(socket, attempt, SILENCE_S if user == EVE else 30)
        except InvalidStatus as refusal:
            return refusal.response.status_code, ""
    options = {"params": attempt} if isinstance(attempt, str) else {"json": attempt}
    with http.stream(method, path, headers=headers | {"last-event-id": "-1"}, **options) as reply:
        text = ""
        for piece in reply.iter_text():
            if MARK in (text := text + piece) or (
                user == EVE and route in NEVER_404 and "heartbeat" in piece
            ):
                break
    return reply.status_code, text


def converse(socket, message, patience):
    socket.send(json.dumps(message))
    text = ""
    with suppress(TimeoutError):
        while MARK not in text:
            text += socket.recv(patience)
    return text


def test_every_route_is_public_on_purpose_or_has_its_isolation_tested(routes):
    untested = {route for route in routes if not attempts_at(route)} - PUBLIC - ABOUT_THE_PROJECT
    assert not untested, "Add these to tests/auth/attempts.py"
    assert not {*ATTEMPTS, *PUBLIC, *ABOUT_THE_PROJECT} - set(routes), "These routes no longer exist"


def test_every_route_but_the_public_ones_refuses_a_missing_credential(control, routes):
    with httpx.Client(base_url=control.url, timeout=30) as http:
        ids = Victim(http).ids
        statuses = {route: send(http, route, None, ids, None)[0] for route in routes}
    refusal = {route: 403 if route.startswith("WEBSOCKET") else 401 for route in routes}
    assert {route for route in routes if statuses[route] != refusal[route]} == PUBLIC


@pytest.mark.parametrize(
    "auth", [PLAIN, {"path": "./auth.py:teams", "scope": "handlers"}], ids=["owner", "filter"]
)
def test_no_route_shows_or_changes_another_users_resources(serve, database, routes, auth):
    server = start(serve, {"auth": auth}, database=database, env=ENV)
    faults = []
    with httpx.Client(base_url=server.url, timeout=30) as http:
        victim = Victim(http)
        before = victim.belongings()
        for route in routes:
            for attempt in attempts_at(route):
                status, text = send(http, route, attempt, victim.ids, EVE)
                is_404 = names_a_resource(route) and route not in NEVER_404
                if reveals(text, victim, route, attempt) or status >= 500 or (is_404 and status != 404):
                    faults.append((route, attempt, status, text))
                if is_404 and "if_not_exists" not in (attempt or ()):
                    unused = {name: str(uuid.uuid4()) for name in victim.ids}
                    answer = send(http, route, attempt, unused, EVE)
                    if anonymized(answer, unused) != anonymized((status, text), victim.ids):
                        faults.append((route, "tells her id from an unused one", text, answer))
        assert faults == []
        assert victim.belongings() == before


def reveals(text, victim, route, attempt):
    """Whether a reply has her mark, an id that its request did not name, or a count above zero."""
    request = f"{route} {attempt}"
    unnamed = [victim.ids[name] for name in ("busy_thread_id", "run_id", "cron_id") if name not in request]
    counts = re.search(r'^[1-9]\d*$|"queue":\{[^}]*[1-9]|^\[\{"run_id"', text)
    return bool(counts) or any(word in text for word in (MARK, *unnamed))


def anonymized(answer, ids):
    return answer[0], re.sub("|".join(ids.values()), "<id>", answer[1])


def test_each_of_those_requests_does_reach_the_resource_for_its_owner(control, routes):
    """Or else a malformed request would pass for one that was refused."""
    idle = []
    with httpx.Client(base_url=control.url, timeout=30) as http:
        victim = Victim(http)
        before = victim.belongings()
        for route in routes:
            for attempt in attempts_at(route):
                refused = send(http, route, attempt, victim.ids, EVE)[0] >= 400
                status, text = send(http, route, attempt, victim.ids, victim.identity)
                changed = not route.startswith("GET") and victim.belongings() != before
                if status >= 400 or not (refused or changed or reveals(text, victim, route, attempt)):
                    idle.append((route, attempt, status, text))
                if changed:
                    victim = Victim(http)
                    before = victim.belongings()
    assert idle == []
