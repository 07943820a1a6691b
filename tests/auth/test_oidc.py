import asyncio
import time

import jwt
import pytest

from graphdock.auth.oidc import OidcVerifier
from graphdock.errors import Refused, Unavailable
from tests.auth.issuer import AUDIENCE, Issuer, new_key

pytestmark = pytest.mark.anyio


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def issuer():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def verifier(issuer, clock):
    return OidcVerifier(issuer.url + "/", [AUDIENCE], clock=clock)


async def status_of(verifier, token):
    try:
        await verifier.verify(token)
    except Refused as refusal:
        assert token not in str(refusal)
        return refusal.status
    return 200


async def test_a_token_becomes_a_user_with_its_claims(issuer, verifier):
    token = issuer.token(
        name="Alice", email="a@example.com", scope="read write", team="blue", identity="root"
    )
    user = await verifier.verify(token)
    assert (user.identity, user.display_name, user.email) == ("alice", "Alice", "a@example.com")
    assert (user.permissions, user.team) == (["read", "write"], "blue")


async def test_a_token_that_is_wrong_in_any_way_is_refused(issuer, verifier):
    claims = {"iss": issuer.url, "aud": AUDIENCE, "sub": "alice", "exp": time.time() + 600}
    tokens = {
        "expired": issuer.token(exp=time.time() - 120),
        "no expiry": issuer.token(exp=None),
        "not yet valid": issuer.token(nbf=time.time() + 120),
        "other audience": issuer.token(aud="another"),
        "no audience": issuer.token(aud=None),
        "other issuer": issuer.token(iss=issuer.url + "2"),
        "no subject": issuer.token(sub=None),
        "empty subject": issuer.token(sub=""),
        "other key": issuer.token(key=new_key()),
        "other kind of key": jwt.encode(claims, new_key("ES256"), "ES256", {"kid": "first"}),
        "unsigned": jwt.encode(claims, None, "none", {"kid": "first"}),
        "shared secret": jwt.encode(claims, "s" * 32, "HS256", {"kid": "first"}),
        "not a token": "gibberish",
        "not ascii": "é.é.é",
    }
    assert {name: await status_of(verifier, token) for name, token in tokens.items()} == dict.fromkeys(
        tokens, 401
    )


@pytest.mark.parametrize(
    ("claims", "status"),
    [
        ({"email": "Ann@Example.COM", "email_verified": True}, 200),
        ({"email": "guest@other.org"}, 200),
        ({"email": "ann@example.com", "email_verified": False}, 403),
        ({"email": "ann@example.com", "email_verified": "false"}, 403),
        ({"email": "ann@notexample.com"}, 403),
        ({"email": "example.com@other.org"}, 403),
        ({"email": "example.com"}, 403),
        ({}, 403),
    ],
)
async def test_the_lists_admit_only_their_verified_addresses(issuer, claims, status):
    verifier = OidcVerifier(issuer.url, [AUDIENCE], ["example.com"], ["guest@other.org"])
    assert await status_of(verifier, issuer.token(**claims)) == status


async def test_keys_are_fetched_once_even_when_tokens_name_unknown_ones(issuer, verifier):
    tokens = [issuer.token(), issuer.token(key_id="unknown")] * 10
    assert await asyncio.gather(*(status_of(verifier, token) for token in tokens)) == [200, 401] * 10
    assert issuer.key_fetches == 1


async def test_a_new_key_is_picked_up_and_the_withdrawn_one_stops_counting(issuer, verifier, clock):
    old = issuer.token()
    assert await status_of(verifier, old) == 200
    issuer.rotate("second", "ES256")
    clock.now += 6
    assert [await status_of(verifier, token) for token in (issuer.token(), old)] == [200, 401]


async def test_a_withdrawn_key_expires_though_no_token_names_its_successor(issuer, verifier, clock):
    old = issuer.token()
    assert await status_of(verifier, old) == 200
    issuer.rotate("second")
    clock.now += 601
    assert await status_of(verifier, old) == 401


async def test_an_outage_of_the_issuer_matters_only_before_its_keys_are_known(issuer, verifier, clock):
    issuer.failing = True
    with pytest.raises(Unavailable, match="auth.oidc.issuer"):
        await verifier.verify(issuer.token())
    for issuer.failing in (False, True):
        clock.now += 601
        assert await status_of(verifier, issuer.token()) == 200
