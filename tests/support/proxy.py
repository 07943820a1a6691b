"""What stands between a client and its server: a load balancer, and a line that fails."""

import asyncio
import itertools
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from urllib.parse import urlsplit


async def pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()


@contextmanager
def alternating(*ports: int) -> Iterator[str]:
    """Yields the URL of a balancer that sends each request to the next instance, even on one connection."""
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


@asynccontextmanager
async def losing_commit_replies(url, is_lost, meanwhile=None):
    """Yields a URL for the same database. Where `is_lost(transaction)`, it is committed and its connection cut.

    `transaction` is the bytes that were sent for it. `meanwhile()` is awaited before the cut.
    """
    place = urlsplit(url)

    async def relay(client_reader, client_writer):
        reader, writer = await asyncio.open_connection(place.hostname, place.port)
        replies = asyncio.create_task(pipe(reader, client_writer))
        with closing(writer), suppress(OSError):
            transaction = b""
            while data := await client_reader.read(65536):
                writer.write(data)
                transaction = data if b"BEGIN;" in data else transaction + data
                if b"COMMIT\0" in data and is_lost(transaction):
                    if meanwhile:
                        writer.transport.pause_reading()
                        await meanwhile()
                    break
        replies.cancel()
        client_writer.close()

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as proxy:
        yield url.replace(f":{place.port}/", f":{proxy.sockets[0].getsockname()[1]}/")
