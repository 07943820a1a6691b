"""Builds the object graph from `Settings`, and starts and stops it in order."""

import asyncio
import contextvars
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import structlog

from graphdock import console
from graphdock.auth.authenticator import Authenticator, load_auth
from graphdock.background.courier import Courier
from graphdock.background.crons import Scheduler
from graphdock.background.expiry import expire_events
from graphdock.background.retention import sweep_store, sweep_threads
from graphdock.background.webhooks import Deliverer
from graphdock.config.load import load_settings
from graphdock.config.settings import Settings
from graphdock.engine.dispatcher import Dispatcher
from graphdock.engine.heartbeat import Heartbeat
from graphdock.engine.node_threads import NodeThreads
from graphdock.engine.observer import load_observer, prepare_tracing
from graphdock.engine.resources import Resources
from graphdock.engine.watchdog import Watchdog
from graphdock.events.hub import Hub
from graphdock.events.wakeups import QUEUE, Wakeups
from graphdock.operations import Operations
from graphdock.project.aliases import install_aliases
from graphdock.project.current import make_current
from graphdock.project.graphs import load_graphs
from graphdock.project.guards.checks import load_guards
from graphdock.project.mcp_tools import reach_mcp_servers
from graphdock.project.modules import prepare_imports
from graphdock.project.prompts import prompt_warnings
from graphdock.protocols import a2a, agui, mcp, sdk
from graphdock.protocols.sdk import v2
from graphdock.protocols.sdk.own_client import install_loopback
from graphdock.protocols.sdk.webhooks import webhook_body
from graphdock.records import new_id
from graphdock.storage import idun_tables
from graphdock.storage.serde import make_serde
from graphdock.storage.setup import make_database, prepare
from graphdock.storage.store.store import make_store
from graphdock.web import metrics, openapi, probes
from graphdock.web.api import Api
from graphdock.web.asgi import App, Receive, Scope, Send
from graphdock.web.embedded import Embedded
from graphdock.web.listener import listen
from graphdock.web.openapi_merge import with_project
from graphdock.web.origins import Origins
from graphdock.web.request_log import RequestLog
from graphdock.wire import Json

if TYPE_CHECKING:
    from graphdock.web.custom_app import CustomApp

log = structlog.get_logger(__name__)


class Server:
    """One instance, and its ASGI app. Build it outside an event loop: it imports the project."""

    def __init__(self, settings: Settings) -> None:
        destinations = prepare_tracing(settings)
        prepare_imports(settings)
        install_aliases()
        self._loopback = install_loopback(settings)
        make_current(settings)
        for warning in (*prompt_warnings(settings), *reach_mcp_servers()):
            log.warning(warning)
        guards = load_guards(settings)
        authenticator, authorizer = load_auth(settings)
        graphs = load_graphs(settings)

        instance_id = f"{socket.gethostname()[:60]}-{new_id()[-8:]}"
        database = make_database(settings)
        self.store = make_store(database, settings)
        wakeups = _wakeups(settings, instance_id)
        hub = Hub(
            database, wakeups, instance_id, poll_s=settings.engine.poll_s, keepalive_s=settings.keepalive_s
        )
        observer, serde = load_observer(settings, destinations, instance_id, graphs.ids), make_serde(settings)
        self.resources = Resources(
            settings, instance_id, database, serde, self.store, graphs, hub, wakeups, guards, observer
        )
        self.heartbeat = Heartbeat(settings, database, instance_id)
        self.dispatcher = Dispatcher(self.resources, self.heartbeat)
        self.watchdog = Watchdog(observer.ticked)
        self.ops = Operations(self.resources, authorizer, self.dispatcher)

        self.api = Api(
            [
                *probes.routes,
                *metrics.routes(observer.metrics),
                *openapi.routes,
                *sdk.routes,
                *v2.served(settings),
                *agui.routes,
                *console.served(authenticator),
                *mcp.routes,
                *a2a.routes,
            ],
            settings,
            self.ops,
            authenticator,
        )
        self._custom_app = _custom_app(settings, self.api, authenticator, self.ops)
        self._document = cache(self._describe)
        self._app: App = Origins(self._custom_app or self.api, settings, self.api.find)
        if observer.metrics:
            self._app = metrics.CountRequests(self._app, self.api, observer.metrics)
        self._app = RequestLog(self._app, settings)
        self._loops: list[Callable[[], Awaitable[None]]] = [
            partial(wakeups.run, self._on_wake),
            hub.keep_alive,
            hub.poll,
            self.dispatcher.run,
            self.watchdog.run,
            partial(expire_events, database, settings.engine.event_retention_s),
            *self._chores(),
        ]

    def _chores(self) -> Iterator[Callable[[], Awaitable[None]]]:
        settings, database = self.resources.settings, self.resources.database
        yield partial(sweep_threads, database, self.ops.retention)
        yield partial(sweep_store, self.store, settings.store.ttl.sweep_interval_minutes)
        if settings.crons.enabled:
            yield Scheduler(self.resources, self.ops.crons).run
        if not settings.http.disable_webhooks:
            courier = Courier(settings.webhooks, self.ops.runs.webhooks, self)
            yield Deliverer(self.resources, courier, webhook_body, self.dispatcher.webhook_owed).run

    def _describe(self) -> Json:
        custom = self._custom_app.document() if self._custom_app else {}
        return with_project(openapi.document(self.api.router.routes), custom, self.resources.settings.auth)

    def _on_wake(self, topic: str) -> None:
        if topic == QUEUE:
            self.dispatcher.wake()
        else:
            self.resources.hub.changed(topic)

    @asynccontextmanager
    async def running(self, hurry: asyncio.Event) -> AsyncIterator[None]:
        """Leaving it drains the instance, sooner if `hurry` is set."""
        settings, database = self.resources.settings, self.resources.database
        # Sync nodes mostly wait on models, as async ones do, so each run may have a thread.
        asyncio.get_running_loop().set_default_executor(NodeThreads(settings.engine.max_runs + 32))
        async with AsyncExitStack() as stack:
            await database.open()
            stack.push_async_callback(database.close)
            await prepare(database, migrate=settings.database.migrate_on_startup)
            await self.store.open()
            await self.ops.assistants.register_defaults()
            if place := await idun_tables.awaiting_import(settings, database):
                log.warning(
                    f"{place} holds conversations of Idun, which are left as they are. "
                    "To continue them here, stop the server and run `graphdock import`."
                )
            await stack.enter_async_context(self.heartbeat.running())
            await self.dispatcher.recover_own()
            stack.enter_context(self._loopback.serving(self))
            if self._custom_app:  # around the queue, because graphs use what its lifespan opens
                await stack.enter_async_context(self._custom_app.running())
            await stack.enter_async_context(self.resources.observer.running())
            await stack.enter_async_context(_in_background(self._loops))
            stack.callback(self.resources.hub.close)
            stack.push_async_callback(self.dispatcher.drain, hurry)
            self.ops.health.started.set()
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope[openapi.DOCUMENT] = self._document
        await self._app(scope, receive, send)


class _TemporaryServer(Server):
    """An embedded instance whose database goes when it stops. A command's lasts across reloads instead."""

    def __init__(self, settings: Settings) -> None:
        self._scratch = TemporaryDirectory(prefix="graphdock-")
        super().__init__(settings.stored_in(Path(self._scratch.name)))

    @asynccontextmanager
    async def running(self, hurry: asyncio.Event) -> AsyncIterator[None]:
        with self._scratch:
            async with super().running(hurry):
                yield


def _custom_app(
    settings: Settings, api: Api, authenticator: Authenticator, ops: Operations
) -> "CustomApp | None":
    if settings.http.app is None:
        return None
    from graphdock.project.app import load_app
    from graphdock.web.custom_app import CustomApp

    return CustomApp(load_app(settings.http.app, settings), api, settings, authenticator, ops.health)


def _wakeups(settings: Settings, instance_id: str) -> Wakeups:
    if settings.redis is None:
        return Wakeups()
    from graphdock.events.redis_wakeups import RedisWakeups

    return RedisWakeups(settings.redis, instance_id)


@asynccontextmanager
async def _in_background(loops: list[Callable[[], Awaitable[None]]]) -> AsyncIterator[None]:
    async def keep_running(loop: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                return await loop()
            except Exception:
                log.exception("A background task failed, and starts again")
                await asyncio.sleep(1)

    tasks = [asyncio.create_task(keep_running(loop), context=contextvars.Context()) for loop in loops]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=5)


def create_app(config: str | Path | None = None) -> Embedded:
    """The server as an ASGI app, for the config file given or found. Its lifespan starts and stops it."""
    settings = load_settings(Path(config) if config else None)
    for warning in settings.warnings:
        log.warning(warning)
    return Embedded(partial(_TemporaryServer if settings.database.temporary else Server, settings))


def serve(settings: Settings, sockets: list[socket.socket], on_ready: Callable[[], None]) -> None:
    """Serve until SIGTERM or SIGINT, then drain."""
    server = Server(settings)
    listen(server, server.running, settings, sockets, on_ready)
