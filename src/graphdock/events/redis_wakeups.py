"""Wake-ups over one Redis channel. Redis stores nothing, so it may restart empty at any time."""

import asyncio
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import structlog
from redis.asyncio import Redis, Sentinel
from redis.exceptions import RedisError

from graphdock import wire
from graphdock.config import runtime
from graphdock.errors import ConfigError
from graphdock.events.wakeups import Wakeups

log = structlog.get_logger(__name__)

_TIMEOUT_S = 3


class RedisWakeups(Wakeups):
    def __init__(self, settings: runtime.Redis, instance_id: str) -> None:
        try:
            self._client = _client(settings.url)
        except (ValueError, TypeError) as error:
            raise ConfigError(f"REDIS_URL is not a Redis URL: {error}") from None
        self._channel = f"{settings.prefix}wakeups"
        self._ping_s = settings.health_check_s or None
        self._instance_id = instance_id
        self._outbox: set[str] = set()
        self._has_mail = asyncio.Event()

    def send(self, topic: str) -> None:
        if self.connected:
            self._outbox.add(topic)
            self._has_mail.set()

    async def ping(self) -> None:
        """For `graphdock check`: raises if Redis cannot be reached."""
        async with self._client:
            await self._client.ping()

    async def run(self, on_wake: Callable[[str], None]) -> None:
        reported = False
        async with self._client:
            while True:
                try:
                    async with asyncio.TaskGroup() as group:
                        group.create_task(self._publish())
                        group.create_task(self._listen(on_wake))
                except* (RedisError, OSError, TypeError) as errors:
                    if self.connected or not reported:
                        log.warning(
                            "Redis cannot be reached; polling instead", cause=str(errors.exceptions[0])
                        )
                    self.connected, reported = False, True
                await asyncio.sleep(0.5)

    async def _publish(self) -> None:
        while await self._has_mail.wait():
            self._has_mail.clear()
            topics, self._outbox = self._outbox, set()
            await self._client.publish(self._channel, wire.dumps([self._instance_id, *topics]))

    async def _listen(self, on_wake: Callable[[str], None]) -> None:
        async with self._client.pubsub() as subscription:
            await subscription.subscribe(self._channel)
            pinged = False
            while True:
                wait_s = _TIMEOUT_S if pinged or not self.connected else self._ping_s
                message = await subscription.get_message(timeout=wait_s)
                if message is None and pinged:
                    raise TimeoutError("Redis does not answer")
                if pinged := message is None:
                    await subscription.ping()
                    continue
                self.connected = True
                if message["type"] == "message" and message["data"].startswith(b'["'):
                    sender, *topics = wire.loads(message["data"])
                    for topic in topics if sender != self._instance_id else ():
                        on_wake(topic)


def _client(url: str) -> Any:
    """Sentinel is `redis+sentinel://[:password@]host:port,host:port/service[/db]`, or `rediss+sentinel`."""
    timeouts: dict[str, Any] = {"socket_timeout": _TIMEOUT_S, "socket_connect_timeout": _TIMEOUT_S}
    parts = urlsplit(url)
    if not parts.scheme.endswith("+sentinel"):
        return Redis.from_url(url, **timeouts)
    service, _, database = parts.path.strip("/").partition("/")
    if not service:
        raise ValueError("it names no Sentinel service. Write redis+sentinel://host:26379/mymaster")
    places = [urlsplit(f"//{place}") for place in parts.netloc.rpartition("@")[2].split(",")]
    options: dict[str, Any] = (
        timeouts | dict(parse_qsl(parts.query)) | ({"ssl": True} if parts.scheme.startswith("rediss") else {})
    )
    sentinel_login = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    login: dict[str, Any] = {
        name: unquote(value) for name in ("username", "password") if (value := getattr(parts, name))
    }
    sentinel = Sentinel(
        [(place.hostname or "localhost", place.port or 26379) for place in places],
        sentinel_kwargs=options | sentinel_login,
    )
    return sentinel.master_for(service, db=int(database or 0), **options, **login)
