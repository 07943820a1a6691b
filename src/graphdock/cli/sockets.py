"""Binding the port. It happens before anything slow, so a busy port is reported at once."""

import errno
import socket
import sys

from graphdock.errors import ConfigError

_BACKLOG = 2048  # as uvicorn, which sets it again


def listen(host: str, port: int) -> list[socket.socket]:
    """A listening socket for each address of `host`, all on one port."""
    try:
        addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
    except (OSError, UnicodeError):
        raise ConfigError(f"The host {host!r} is not known. Correct --host or HOST.") from None
    sockets: list[socket.socket] = []
    for family, kind, protocol, _, address in dict.fromkeys(addresses):
        try:
            sockets.append(_listening(family, kind, protocol, (address[0], port, *address[2:])))
        except OSError as error:
            # `localhost` names ::1 even on a machine that has no IPv6.
            if error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                close(sockets)
                raise ConfigError(_explain(error, host, port)) from None
        else:
            port = port_of(sockets)
    if not sockets:
        raise ConfigError(f"{host} is not an address of this machine. Correct --host or HOST.")
    return sockets


def port_of(sockets: list[socket.socket]) -> int:
    return int(sockets[0].getsockname()[1])


def close(sockets: list[socket.socket]) -> None:
    for listener in sockets:
        listener.close()


def _listening(family: int, kind: int, protocol: int, address: tuple[object, ...]) -> socket.socket:
    # Not `socket.create_server`: it leaves the protocol unnamed, and asyncio then does not set TCP_NODELAY.
    listener = socket.socket(family, kind, protocol)
    try:
        if sys.platform != "win32":  # there it would let two servers share the port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if family == socket.AF_INET6:
            listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, address[0] != "::")
        listener.bind(address)
        listener.listen(_BACKLOG)
        listener.setblocking(False)
    except OSError:
        listener.close()
        raise
    return listener


def _explain(error: OSError, host: str, port: int) -> str:
    if error.errno == errno.EADDRINUSE:
        return f"Port {port} on {host} is already in use. Stop what has it, or choose another with --port."
    return f"Port {port} on {host} cannot be bound: {error.strerror}. Choose another with --port."
