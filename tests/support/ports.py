"""Ports that no other test is given, in this process or in another, even while their server is stopped."""

import random
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress

# Below the ephemeral range, so that no outgoing connection takes the port of a stopped server.
_BLOCKS = range(10_000, 32_000, 200)


def _can_bind(probe: socket.socket, port: int) -> bool:
    with suppress(OSError):
        probe.bind(("127.0.0.1", port))
        return True
    return False


def _own_ports() -> Iterator[int]:
    """A block belongs to the process that holds its first port for UDP, which the kernel frees at exit."""
    with ExitStack() as claims:
        for first in random.SystemRandom().sample(_BLOCKS, len(_BLOCKS)):
            if _can_bind(claims.enter_context(socket.socket(type=socket.SOCK_DGRAM)), first):
                yield from range(first, first + _BLOCKS.step)


_ports, _lock = _own_ports(), threading.Lock()


def free_port() -> int:
    with _lock:
        for port in _ports:
            with socket.socket() as probe:
                if _can_bind(probe, port):
                    return port
    raise OSError("The tests have used up their ports.")
