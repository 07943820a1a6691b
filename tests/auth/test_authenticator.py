import json
import textwrap
import uuid

import pytest
from structlog.testing import capture_logs

from graphdock.auth.authenticator import CALLER, REQUEST_ID, load_auth
from graphdock.auth.body import replaying
from graphdock.auth.credentials import UserCache
from graphdock.auth.rate import RequestRate
from graphdock.config.load import load_settings
from graphdock.errors import ConfigError, Refused, TooLarge
from tests.auth.issuer import AUDIENCE, Issuer
from tests.support.pages import config_examples

pytestmark = pytest.mark.anyio

BEARER = {"authorization": "Bearer s3cret"}
STUDIO = {"origin": "https://smith.langchain.com", "x-auth-scheme": "langsmith"}
KEYS = {"api_keys": [{"env": "CI_KEY", "identity": "ci", "permissions": ["deploy"]}]}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """`load(handler's source, auth=..., http=...)` gives what a project with them would get."""
    monkeypatch.syspath_prepend(tmp_path)

    def load(source=None, auth=None, name="aegra.json", environ=None, command="serve", host=None, **config):
        if source is not None:
            file = tmp_path / f"auth_{uuid.uuid4().hex}.py"
            file.write_text("from langgraph_sdk import Auth\nauth = Auth()\n" + textwrap.dedent(source))
            auth = {"path": f"./{file.name}:auth"} | (auth or {})
        (tmp_path / name).write_text(json.dumps(config | ({"auth": auth} if auth else {})))
        environ = {"CI_KEY": "s3cret"} | (environ or {})
        return load_auth(load_settings(tmp_path / name, command=command, host=host, environ=environ))

    return load


def handler(parameters, body, kind="async def"):
    return f"@auth.authenticate\n{kind} check({parameters}):\n    {body}\n"


def request(headers, kind="http"):
    raw = [(name.encode(), value.encode()) for name, value in headers.items()]
    scope = {"type": kind, "path": "/threads/t", "query_string": b"a=1", "path_params": {"thread_id": "t"}}
    return scope | {"headers": raw} | ({"method": "POST"} if kind == "http" else {})


async def sign_in(loaded, headers=BEARER, kind="http"):
    return await loaded[0].authenticate(request(headers, kind), None)


async def outcome(loaded, headers=BEARER):
    try:
        return (await sign_in(loaded, headers)).user.identity
    except Refused as refusal:
        return refusal.status


async def test_without_auth_everyone_is_anonymous(load):
    scope = request(BEARER | {"traceparent": "00-1-2-01"}, "http") | {REQUEST_ID: "r1"}
    caller = await load()[0].authenticate(scope, None)
    assert (caller.user.identity, caller.signed_in, caller.headers) == ("anonymous", False, {})
    assert (caller.request_id, caller.trace) == ("r1", {"traceparent": "00-1-2-01"})


@pytest.mark.parametrize("kind", ["http", "websocket"])
@pytest.mark.parametrize(
    "source",
    [
        handler("headers", "return {'identity': headers.get('Authorization')[7:]}"),
        handler("headers", "return headers[b'AUTHORIZATION'].decode()[7:]"),
        handler("anything", "return b'authorization' in anything and dict(anything)['authorization'][7:]"),
        handler("authorization", "return authorization[7:]"),
        handler("authorization, leeway=5", "return authorization[7:]", "def"),
        handler("*, request", "return request.headers['authorization'][7:]"),
        handler("headers", "import types; return types.SimpleNamespace(identity='s3cret')"),
    ],
)
async def test_handlers_of_either_server_work_as_written(load, source, kind):
    assert (await sign_in(load(source), kind=kind)).user.identity == "s3cret"


async def test_a_handler_gets_the_request_by_name_and_its_extra_fields_are_kept(load):
    body = "return {'identity': 7, 'seen': [method, path, path_params, query_params]}"
    user = (await sign_in(load(handler("method, path, path_params, query_params", body)))).user
    assert user.identity == user.display_name == "7"
    assert (
        user.seen
        == user["seen"]
        == user.get("seen")
        == ["POST", "/threads/t", {"thread_id": "t"}, {"a": "1"}]
    )
    assert dict(user)["seen"] == user.seen
    assert "POST" not in f"{user} {user!r}"


async def test_a_body_that_the_handler_read_is_still_there_for_the_route_and_is_limited(load):
    source = handler("body, request", "return body['who'] + (await request.json())['who']")

    async def call(loaded):
        chunks = [{"body": b'{"who":', "more_body": True}, {"body": b'"al"}'}]

        async def receive():
            return {"type": "http.request"} | chunks.pop(0)

        scope = request({})
        caller = await loaded[0].authenticate(scope, receive)
        again = replaying(scope, receive)
        return caller.user.identity, (await again())["body"] + (await again())["body"]

    assert await call(load(source)) == ("alal", b'{"who":"al"}')
    with pytest.raises(TooLarge, match="MAX_BODY_BYTES"):
        await call(load(source, environ={"MAX_BODY_BYTES": "10"}))


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("raise ValueError(authorization)", 401),
        ("assert not authorization, authorization", 401),
        ("return {'identity': 'a', 'is_authenticated': False}", 401),
        ("return None", 401),
        ("return True", 401),
        ("return {'identity': ''}", 401),
        ("return {'identity': 'a', 'permissions': authorization}", 401),
        ("raise Auth.exceptions.HTTPException(403)", 403),
        ("import fastapi; raise fastapi.HTTPException(429, {'a': 1})", 429),
    ],
)
async def test_whatever_is_not_a_user_is_refused_and_the_token_is_not_shown(load, body, status):
    with capture_logs() as logs, pytest.raises(Refused) as caught:
        await sign_in(load(handler("authorization", body)))
    assert caught.value.status == status
    assert "s3cret" not in f"{caught.value} {logs}"


@pytest.mark.parametrize(
    ("source", "auth", "message"),
    [
        (None, {"path": "./missing.py:auth"}, "no file"),
        ("import not_installed_anywhere", {}, "not_installed_anywhere"),
        ("auth = {}", {}, "not a langgraph_sdk.Auth"),
        ("", {}, "no @auth.authenticate"),
        (handler("headers, session", "pass"), {}, "'session'"),
        ("@auth.on(resources='thread')\nasync def guard(ctx, value): pass", KEYS, "guard .* never run"),
        (None, KEYS | {"cache": {"cache_keys": ["a"]}}, "auth.cache"),
        (None, {"api_keys": [{"env": "CI_KEY", "identity": name} for name in "ab"]}, "same key"),
        (None, {"api_keys": [{"env": "UNSET", "identity": "a"}]}, "not set"),
    ],
)
def test_auth_that_cannot_work_stops_the_start(load, source, auth, message):
    with pytest.raises(ConfigError, match=message):
        load(source, auth)


@pytest.mark.parametrize("config", config_examples("auth.md"))
def test_each_config_in_the_docs_turns_auth_on_and_has_no_unknown_key(tmp_path, config):
    (tmp_path / "aegra.json").write_text(json.dumps({"graphs": {"a": "./a.py:a"}} | config))
    settings = load_settings(tmp_path / "aegra.json", environ={"BACKEND_KEY": "s3cret"})
    assert (settings.auth.enabled, settings.warnings) == (True, ())


async def test_an_api_key_signs_in_by_either_header(load):
    loaded = load(auth=KEYS)
    good = [BEARER, {"x-api-key": "s3cret"}, {"authorization": "bearer s3cret", "x-api-key": "lsv2"}]
    bad = [
        {},
        {"x-api-key": ""},
        {"x-api-key": "s3cre"},
        {"x-api-key": "é"},
        {"authorization": "Basic s3cret"},
    ]
    assert [await outcome(loaded, headers) for headers in good + bad] == ["ci"] * 3 + [401] * 5
    assert (await sign_in(loaded)).user.permissions == ["deploy"]


async def test_keys_tokens_and_a_handler_work_side_by_side(load):
    with Issuer() as issuer:
        auth = KEYS | {"oidc": {"issuer": issuer.url, "audience": AUDIENCE}}
        loaded = load(handler("headers", "return 'by-handler'"), auth)
        tokens = ["s3cret", issuer.token("ann"), issuer.token("ann", exp=1), "other"]
        seen = [await outcome(loaded, {"authorization": f"Bearer {token}"}) for token in tokens]
    assert seen == ["ci", "ann", 401, "by-handler"]


async def test_the_cache_reuses_a_result_only_for_the_same_credentials(load):
    counting = "calls = []\n" + handler("headers", "calls.append(1); return str(len(calls))")
    loaded = load(counting, {"cache": {"cache_keys": ["X-Team"]}})
    blue, red = {"x-team": "blue"}, {"x-team": "red"}
    sent = [blue, blue, red, blue | BEARER, {}, {}, blue]
    assert [await outcome(loaded, headers) for headers in sent] == list("1123451")


def test_the_cache_forgets_by_age_and_by_size():
    now = [0]
    cache = UserCache(["a"], ttl=10, max_size=2, clock=lambda: now[0])
    for name in "xyz":
        cache.put((name,), name)
    assert [cache.get((name,)) for name in "xyz"] == [None, "y", "z"]
    now[0] = 10
    assert cache.get(("z",)) is None


@pytest.mark.parametrize(
    ("options", "headers", "expected"),
    [
        ({"command": "dev"}, STUDIO, "langgraph-studio-user"),
        ({"command": "serve", "host": "127.0.0.1"}, STUDIO, 401),
        ({"command": "dev", "host": "0.0.0.0"}, STUDIO, 401),
        ({"command": "dev", "auth": KEYS | {"disable_studio_auth": True}}, STUDIO, 401),
        ({"command": "dev"}, {"x-auth-scheme": "langsmith"}, 401),
        ({"command": "dev"}, STUDIO | {"origin": "https://smith.langchain.com.example"}, 401),
    ],
)
async def test_studio_skips_sign_in_only_under_dev_on_loopback_from_its_origin(
    load, options, headers, expected
):
    assert await outcome(load(**{"auth": KEYS} | options), headers) == expected


async def test_handlers_see_studio_as_a_studio_user(load):
    source = "@auth.on\nasync def only(ctx, value): return isinstance(ctx.user, Auth.types.StudioUser)"
    loaded = load(source, KEYS, command="dev")
    await loaded[1].authorize(await sign_in(loaded, STUDIO), "threads", "read", {})
    with pytest.raises(Refused):
        await loaded[1].authorize(await sign_in(loaded), "threads", "read", {})


@pytest.mark.parametrize(
    ("name", "scope", "owner"), [("aegra.json", "owner", "ci"), ("langgraph.json", "handlers", None)]
)
async def test_the_default_scope_follows_the_files_name_and_is_logged(load, name, scope, owner):
    with capture_logs() as logs:
        loaded = load("@auth.on\nasync def yes(ctx, value): pass", KEYS, name)
    assert (await loaded[1].authorize(await sign_in(loaded), "threads", "read", {})).owner == owner
    assert any(f'auth.scope is "{scope}"' in line["event"] for line in logs)


async def test_only_the_chosen_headers_are_copied(load):
    loaded = load(http={"configurable_headers": {"includes": ["X-*"], "excludes": ["x-private-*"]}})
    headers = {"x-team": "blue", "x-private-a": "1", "x-api-key": "2"} | BEARER
    assert (await sign_in(loaded, headers)).headers == {"x-team": "blue"}


async def test_each_user_has_a_request_rate_which_calls_in_process_do_not_spend(load):
    loaded = load(handler("authorization", "return authorization"), {"limits": {"requests_per_minute": 2}})
    assert [await outcome(loaded, {"authorization": name}) for name in "aaab"] == ["a", "a", 429, "b"]
    caller = await sign_in(loaded, {"authorization": "b"})
    assert await loaded[0].authenticate(request({}) | {CALLER: caller}, None) is caller


@pytest.mark.parametrize("per_minute", [1, 7, 60, 1000])
def test_a_refused_request_passes_after_the_time_that_it_was_told(per_minute):
    now = [123456.789]
    rate = RequestRate(per_minute, lambda: now[0])
    for _ in range(per_minute):
        rate.spend("a")
    with pytest.raises(Refused, match="auth.limits.requests_per_minute") as caught:
        rate.spend("a")
    now[0] += int(caught.value.headers["Retry-After"])
    rate.spend("a")
