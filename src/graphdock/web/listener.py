"""Runs the app under uvicorn, but keeps the signals: uvicorn would wait for open streams before any drain.

The port answers from the first moment, so `/live` is up while the database is awaited, and until the last run
has been handed over.
"""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from typing import Any

import uvicorn

from graphdock.config.settings import Settings
from graphdock.web.asgi import App
from graphdock.web.connection import HttpConnection

Running = Callable[[asyncio.Event], AbstractAsyncContextManager[None]]

_ACCEPTS_A_TURN = 1 if sys.platform == "win32" else 8
_LAST_REPLIES_S = 3
_IDLE_CONNECTION_S = 75  # longer than the 60 s of common load balancers, so that they close first


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def listen(
    app: App, running: Running, settings: Settings, sockets: list[socket.socket], on_ready: Callable[[], None]
) -> None:
    config = uvicorn.Config(
        app,
        http=HttpConnection,
        lifespan="off",
        interface="asgi3",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=_IDLE_CONNECTION_S,
        timeout_graceful_shutdown=_LAST_REPLIES_S,
        ws_max_size=settings.limits.body_bytes,
        ssl_certfile=settings.ssl_certfile,
        ssl_keyfile=settings.ssl_keyfile,
    )
    # Cutting off a stream is how a client is told to reconnect.
    logging.getLogger("uvicorn.error").addFilter(
        lambda record: "without completing response" not in str(record.msg)
    )
    loop = _new_loop()
    main = loop.create_task(_serve(_Uvicorn(config), running, sockets, on_ready))
    while not main.done():
        # A node that raises one of these stops the loop. It should only fail that node's run.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_until_complete(main)
    main.result()
    _exit_despite_threads()


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


async def _serve(
    http: _Uvicorn, running: Running, sockets: list[socket.socket], on_ready: Callable[[], None]
) -> None:
    loop, stop, hurry = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()
    main: Any = asyncio.current_task()
    started, interrupts = False, 0

    def on_signal(number: int) -> None:
        nonlocal interrupts
        interrupts += number == signal.SIGINT
        if interrupts > 1:
            hurry.set()
        if not started and not stop.is_set():
            main.cancel()
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: loop.call_soon_threadsafe(on_signal, number))
    serving = asyncio.create_task(http.serve(multiplied(sockets)))
    try:
        with suppress(asyncio.CancelledError):
            async with running(hurry):
                started = True
                _settle_garbage_collection()
                on_ready()
                await stop.wait()
    finally:
        http.should_exit = True
        await serving


def multiplied(sockets: list[socket.socket]) -> list[socket.socket]:
    """libuv accepts one connection from a socket in each turn of the loop, which under load keeps a crowd waiting."""
    for each in sockets:
        # A copy takes the mode that Python believes, and sets it for every worker that shares the socket.
        each.setblocking(False)
    return sockets + [each.dup() for each in sockets for _ in range(_ACCEPTS_A_TURN - 1)]


def _settle_garbage_collection() -> None:
    """What start-up made lives for ever, and a run makes thousands of objects that die by themselves."""
    gc.freeze()
    gc.set_threshold(20_000, 12, 1)


def _exit_despite_threads() -> None:
    """Nothing can stop a sync node, and Python would wait for its thread. Its run has been handed over."""
    timer = threading.Timer(_LAST_REPLIES_S, os._exit, [0])
    timer.daemon = True
    timer.start()
