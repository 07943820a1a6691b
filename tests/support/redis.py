"""A Redis of the tests' own, on loopback. It stores nothing, so every start is an empty one."""

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support.certificate import Certificate
from tests.support.process import Service, is_listening
from tests.support.programs import require


class Redis(Service):
    def __init__(self, *lines: str, certificate: Certificate | None = None, sentinel: bool = False):
        """`lines` are added to its config file."""
        self._program = require("redis-server")
        super().__init__()
        self._lines, self._certificate, self._sentinel = lines, certificate, sentinel

    @property
    def url(self) -> str:
        return f"{'rediss' if self._certificate else 'redis'}://127.0.0.1:{self.port}/0"

    @property
    def env(self) -> dict[str, str]:
        return {"REDIS_BROKER_ENABLED": "true", "REDIS_URL": self.url}

    def subscribers(self, url: str | None = None) -> int:
        """How many clients are subscribed, not counting a Sentinel."""
        # A Sentinel that promotes a replica closes all of its connections, this one too.
        with redis.from_url(url or self.url, retry=Retry(NoBackoff(), 3)) as client:
            return sum(not entry["name"].startswith("sentinel") for entry in client.client_list("pubsub"))

    def start(self) -> None:
        lines = ["bind 127.0.0.1", 'save ""', "repl-diskless-sync-delay 0", *self._lines]
        if self._certificate:
            lines += [
                "port 0",
                f"tls-port {self.port}",
                f"tls-cert-file {self.write('server.crt', self._certificate.pem)}",
                f"tls-key-file {self.write('server.key', self._certificate.key)}",
                "tls-auth-clients no",
            ]
        else:
            lines.append(f"port {self.port}")
        config = self.write("redis.conf", "\n".join(lines))
        self.spawn([self._program, config, *(["--sentinel"] if self._sentinel else [])], **self.account)
        self.wait_until(lambda: is_listening(self.port))
