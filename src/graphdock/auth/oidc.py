"""Bearer tokens of an OpenID Connect issuer. One counts only under a public key that the issuer publishes."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import httpx
import jwt
import structlog

from graphdock.auth.caller import User
from graphdock.auth.handler import unauthenticated
from graphdock.errors import Refused, Unavailable

log = structlog.get_logger(__name__)

_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
_KEYS_GOOD_FOR = 600.0
_FETCH_AT_MOST_EVERY = 5.0  # so that made-up key ids cannot make the server flood the issuer
_CLOCK_SKEW = 30


class IssuerKeys:
    """The issuer's signing keys. They are fetched again when old, or when a token names a new one."""

    def __init__(self, issuer: str, clock: Callable[[], float]) -> None:
        self._discovery_url = issuer.rstrip("/") + "/.well-known/openid-configuration"
        self._clock = clock
        self._keys: list[jwt.PyJWK] | None = None
        self._fetched_at = self._tried_at = -math.inf
        self._fetching = asyncio.Lock()

    async def matching(self, key_id: str | None) -> list[jwt.PyJWK]:
        known = self._named(key_id)
        # While one request renews old keys, the others go on with them.
        if not known or (self._clock() - self._fetched_at > _KEYS_GOOD_FOR and not self._fetching.locked()):
            async with self._fetching:
                if self._clock() - self._tried_at >= _FETCH_AT_MOST_EVERY:
                    await self._fetch()
            known = self._named(key_id)
        if self._keys is None:
            raise Unavailable("The sign-in provider's keys cannot be fetched. auth.oidc.issuer names it.")
        return known

    def _named(self, key_id: str | None) -> list[jwt.PyJWK]:
        return [key for key in self._keys or () if key_id is None or key.key_id == key_id]

    async def _fetch(self) -> None:
        try:
            async with httpx.AsyncClient(timeout=5, follow_redirects=True) as client:
                discovered = (await client.get(self._discovery_url)).raise_for_status().json()
                published = (await client.get(discovered["jwks_uri"])).raise_for_status().json()
            keys = jwt.PyJWKSet.from_dict(published).keys
            self._keys = [key for key in keys if key.key_type != "oct" and key.public_key_use != "enc"]
            self._fetched_at = self._clock()
        except Exception as error:  # whatever a failing issuer sends, the keys held so far stay in use
            log.warning("Cannot fetch the signing keys through %s: %r", self._discovery_url, error)
        self._tried_at = self._clock()


class OidcVerifier:
    def __init__(
        self,
        issuer: str,
        audiences: Sequence[str],
        allowed_domains: Sequence[str] = (),
        allowed_emails: Sequence[str] = (),
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._issuers = [issuer.rstrip("/"), issuer.rstrip("/") + "/"]
        self._audiences = list(audiences)
        self._domains = {domain.lower().removeprefix("@") for domain in allowed_domains}
        self._emails = {email.lower() for email in allowed_emails}
        self._keys = IssuerKeys(issuer, clock)

    def is_from_issuer(self, token: str) -> bool:
        """Whether the token says so. That is a reason to verify it, and no more."""
        try:
            return jwt.decode(token, options={"verify_signature": False}).get("iss") in self._issuers
        except jwt.PyJWTError:
            return False

    async def verify(self, token: str) -> User:
        try:
            claims = await self._claims_of(token)
        except jwt.ExpiredSignatureError:
            raise unauthenticated("The token has expired.") from None
        except jwt.InvalidAudienceError:
            raise unauthenticated(
                "The token is for another audience. auth.oidc.audience sets ours."
            ) from None
        except jwt.PyJWTError:
            raise unauthenticated("The token is not valid.") from None
        if not claims["sub"] or "\x00" in claims["sub"]:
            raise unauthenticated("The token names no subject.")
        email = _text(claims.get("email"))
        if (self._domains or self._emails) and not self._is_listed(email, claims):
            raise Refused(
                "This account has no verified email address that is allowed here. "
                "auth.oidc.allowed_domains and auth.oidc.allowed_emails list those."
            )
        fields = {
            "identity": claims["sub"],
            "display_name": _text(claims.get("name")) or email or claims["sub"],
            "is_authenticated": True,
            "permissions": _permissions_in(claims),
            "email": email,
            "org_id": _text(claims.get("org_id")),
        }
        return User.model_validate(claims | fields)

    async def _claims_of(self, token: str) -> dict[str, Any]:
        header = jwt.get_unverified_header(token)
        algorithm = header.get("alg")
        if algorithm in _ALGORITHMS:
            for key in await self._keys.matching(header.get("kid")):
                try:
                    return jwt.decode(
                        token,
                        key.key,
                        [algorithm],
                        audience=self._audiences,
                        issuer=self._issuers,
                        leeway=_CLOCK_SKEW,
                        options={"require": ["exp", "sub"]},
                    )
                except (jwt.InvalidSignatureError, jwt.InvalidKeyError, TypeError):
                    continue  # TypeError: the key is of another kind than the algorithm
        raise jwt.InvalidSignatureError

    def _is_listed(self, email: str | None, claims: dict[str, Any]) -> bool:
        # Some issuers send the flag as text, and those that issue the addresses themselves leave it out.
        if not email or "@" not in email or claims.get("email_verified", True) not in (True, "true"):
            return False
        return email.lower() in self._emails or email.lower().rpartition("@")[2] in self._domains


def _text(claim: object) -> str | None:
    return str(claim) if isinstance(claim, str | int) else None


def _permissions_in(claims: dict[str, Any]) -> list[str]:
    granted = claims.get("permissions") or claims.get("scope") or claims.get("scp")
    if isinstance(granted, str):
        return granted.split()
    return [name for name in granted if isinstance(name, str)] if isinstance(granted, list) else []
