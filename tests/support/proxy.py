"""A load balancer with no stickiness: each request goes to the next instance, even on one connection."""

import asyncio
import itertools
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress


async def pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()


@contextmanager
def alternating(*ports: int) -> Iterator[str]:
    """Yields the balancer's URL."""
    turns = itertools.cycle(ports)

    async def relay(client_reader, client_writer):
        with closing(client_writer), suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            head = await client_reader.readuntil(b"\r\n\r\n")
            # The instance then closes the connection after its reply, so the next request is balanced anew.
            if not re.search(rb"(?im)^upgrade:", head):
                head = re.sub(rb"(?im)^connection:.*\n", b"", head)[:-2] + b"Connection: close\r\n\r\n"
            reader, writer = await asyncio.open_connection("127.0.0.1", next(turns))
            writer.write(head)
            await asyncio.gather(pipe(client_reader, writer), pipe(reader, client_writer))

    async def serve():
        async with await asyncio.start_server(relay, sock=listener):
            await asyncio.to_thread(done.wait)

    done = threading.Event()
    listener = socket.create_server(("127.0.0.1", 0))
    thread = threading.Thread(target=lambda: asyncio.run(serve()), daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        done.set()
        thread.join(5)
