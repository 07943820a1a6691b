"""Which web pages may call. Nothing here depends on a route, so a stand-in answers for the API."""

import httpx
import pytest

from graphdock.config.settings import Settings
from graphdock.web.origins import Origins
from graphdock.web.responses import Response

pytestmark = pytest.mark.anyio

AUTH = {"path": "./auth.py:auth"}
PAGE, OTHER = "https://app.example", "https://other.example"
PREFLIGHT = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}


async def call(origin=None, headers=None, *, cors=None, host="127.0.0.1:2026", **settings):
    app = Origins(Response(b"{}"), Settings(http={"cors": cors}, **settings), lambda scope: set())
    headers = (headers or {}) | ({"origin": origin} if origin else {})
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url=f"http://{host}") as client:
        method = "OPTIONS" if "access-control-request-method" in headers else "POST"
        return await client.request(method, "/threads", headers=headers)


def grant(reply):
    return tuple(reply.headers.get(f"access-control-allow-{name}") for name in ("origin", "credentials"))


@pytest.mark.parametrize(
    "origin",
    [
        "http://localhost:3000",
        "http://[::1]:5173",
        "https://smith.langchain.com",
        "https://agentchat.vercel.app",
    ],
)
async def test_without_auth_local_pages_and_hosted_clients_may_call(origin):
    reply = await call(origin, PREFLIGHT | {"access-control-request-private-network": "true"})
    assert (reply.status_code, grant(reply)) == (200, (origin, None))
    assert reply.headers["access-control-allow-private-network"] == "true"
    exposed = (await call(origin)).headers["access-control-expose-headers"].split(", ")
    assert {"Content-Location", "Location", "X-Pagination-Next", "X-Pagination-Total"} <= set(exposed)


@pytest.mark.parametrize(
    "origin", [PAGE, "null", "http://localhost.example", "http://127.0.0.1.example", "http://[", "localhost"]
)
async def test_without_auth_any_other_page_is_refused_and_told_the_setting(origin):
    for headers in ({}, PREFLIGHT):
        reply = await call(origin, headers)
        assert (reply.status_code, grant(reply)) == (403, (None, None))
        assert "http.cors" in reply.json()["detail"]


async def test_the_servers_own_page_and_callers_that_are_no_page_pass():
    assert (await call()).status_code == 200
    assert (await call("http://box.example:2026", host="box.example:2026")).status_code == 200
    assert (await call(PAGE, public_url=f"{PAGE}/api")).status_code == 200


async def test_dev_on_loopback_refuses_a_foreign_host():
    refused = await call(host="rebound.example:2026", command="dev")
    assert (refused.status_code, "SERVER_URL" in refused.text) == (403, True)
    assert (await call(host="localhost:2026", command="dev")).status_code == 200
    assert (await call(host="app.example", command="dev", public_url=PAGE)).status_code == 200


@pytest.mark.parametrize(
    ("cors", "for_page", "for_other"),
    [
        (None, ("*", None), ("*", None)),
        ({"allow_origins": [PAGE]}, (PAGE, "true"), (None, None)),
        ({"allow_origins": ["https://App.example/"]}, (PAGE, "true"), (None, None)),
        ({"allow_origins": [PAGE], "allow_credentials": False}, (PAGE, None), (None, None)),
        ({"allow_origins": ["*", PAGE]}, ("*", None), ("*", None)),
        ({"allow_origin_regex": r"https://app\.\w+"}, (PAGE, None), (None, None)),
        ({"allow_origin_regex": "https://app"}, (None, None), (None, None)),
        ({"allow_origin_regex": ".*app.*", "allow_credentials": True}, (PAGE, "true"), (None, None)),
    ],
)
async def test_with_auth_cors_grants_what_is_configured_and_credentials_only_to_a_list(
    cors, for_page, for_other
):
    for headers in ({}, PREFLIGHT):
        replies = [await call(origin, headers, cors=cors, auth=AUTH) for origin in (PAGE, OTHER)]
        assert [grant(reply) for reply in replies] == [for_page, for_other]


async def test_methods_headers_and_age_are_as_configured():
    cors = {
        "allow_methods": ["post"],
        "allow_headers": ["Authorization"],
        "max_age": 5,
        "expose_headers": ["X-A"],
    }
    assert (await call(PAGE, PREFLIGHT, cors=cors)).headers["access-control-max-age"] == "5"
    assert "X-A" in (await call(PAGE, cors=cors)).headers["access-control-expose-headers"]
    for name, value, setting in (("method", "DELETE", "allow_methods"), ("headers", "x-b", "allow_headers")):
        refused = await call(PAGE, PREFLIGHT | {f"access-control-request-{name}": value}, cors=cors)
        assert (refused.status_code, setting in refused.text) == (400, True)
