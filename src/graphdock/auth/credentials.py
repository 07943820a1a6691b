"""Credentials that are checked by comparing: API keys, and those that a handler accepted a moment ago."""

import hashlib
import hmac
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence

from graphdock.auth.caller import User
from graphdock.auth.headers import Headers


class ApiKeys:
    """All keys are compared, as digests, so that timing shows neither a key nor its length."""

    def __init__(self, keys: Iterable[tuple[str, User]]) -> None:
        self._keys = [(hashlib.sha256(key.encode()).digest(), user) for key, user in keys]

    def user_of(self, headers: Headers) -> User | None:
        # The SDK fills `x-api-key` from LANGSMITH_API_KEY by itself, so both headers are tried.
        for offered in (headers.bearer_token(), headers.get("x-api-key")):
            if offered:
                digest = hashlib.sha256(offered.encode("latin-1")).digest()
                if users := [user for known, user in self._keys if hmac.compare_digest(known, digest)]:
                    return users[0].model_copy(deep=True)
        return None


CacheKey = tuple[str | None, ...]


class UserCache:
    """`auth.cache`. Only a success is kept, and only for a request that has one of the named headers."""

    def __init__(
        self,
        header_names: Sequence[str],
        ttl: float,
        max_size: int,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._header_names = header_names
        self._ttl, self._max_size, self._clock = ttl, max_size, clock
        self._users: OrderedDict[CacheKey, tuple[float, User]] = OrderedDict()

    def key_of(self, headers: Headers) -> CacheKey | None:
        named = [headers.get(name) for name in self._header_names]
        # Were these two left out of `cache_keys`, one user's entry would sign in another.
        return (*named, headers.get("authorization"), headers.get("x-api-key")) if any(named) else None

    def get(self, key: CacheKey) -> User | None:
        expires_at, user = self._users.get(key, (0.0, None))
        if user is None or expires_at <= self._clock():
            return None
        self._users.move_to_end(key)
        return user

    def put(self, key: CacheKey, user: User) -> None:
        self._users[key] = (self._clock() + self._ttl, user)
        self._users.move_to_end(key)
        if len(self._users) > self._max_size:
            self._users.popitem(last=False)
