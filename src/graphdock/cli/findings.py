"""What `graphdock check` finds. One fault hides no other, and nothing is created or migrated."""

import asyncio
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from graphdock.cli.launch import Launch
from graphdock.config.settings import Settings
from graphdock.errors import GraphdockError
from graphdock.project.aliases import install_aliases
from graphdock.project.current import make_current
from graphdock.project.graphs import load_graphs
from graphdock.project.modules import prepare_imports
from graphdock.storage import migrations
from graphdock.storage.setup import make_database, refuse_wrong_key
from graphdock.storage.snapshot import Snapshot, open_snapshot
from graphdock.storage.store.index import make_index
from graphdock.storage.store.vectors import contents, has_pgvector
from graphdock.telemetry.logs import configure_logs


class Finding(NamedTuple):
    subject: str
    result: Literal["ok", "warning", "failed"]
    detail: str


def findings(launch: Launch) -> Iterator[Finding]:
    try:
        settings = launch.settings()
    except GraphdockError as error:
        yield Finding("Config", "failed", str(error))
        return
    configure_logs(
        settings.model_copy(update={"logs": settings.logs.model_copy(update={"level": "WARNING"})})
    )
    yield Finding("Config", "ok", str(settings.config_path))
    yield from (Finding("Config", "warning", warning) for warning in settings.warnings)
    yield from _project(settings)
    yield from asyncio.run(_database(settings))
    if settings.redis:
        yield asyncio.run(_redis(settings))
    risks = [Finding("Safety", "warning", risk) for risk in _risks(settings)]
    yield from risks or [Finding("Safety", "ok", "")]


def _attempt(subject: str, detail: str, load: Callable[[], object]) -> Finding:
    try:
        load()
    except GraphdockError as error:
        return Finding(subject, "failed", str(error))
    return Finding(subject, "ok", detail)


def _project(settings: Settings) -> list[Finding]:
    from graphdock.auth.authenticator import load_auth
    from graphdock.project.app import load_app
    from graphdock.project.guards.checks import load_guards
    from graphdock.server import Server

    prepare_imports(settings)
    install_aliases()
    make_current(settings)
    found = []
    for graph_id, entry in settings.graphs.items():
        alone = settings.model_copy(update={"graphs": {graph_id: entry}})
        found.append(_attempt(f"Graph {graph_id}", entry.path, partial(load_graphs, alone)))
    if settings.auth.enabled:
        found.append(_attempt("Auth", settings.auth.path or "", lambda: load_auth(settings)))
    if app := settings.http.app:
        found.append(_attempt("App", app, lambda: load_app(app, settings)))
    if index := settings.store.index:
        found.append(
            _attempt("Embeddings", index.embed, lambda: make_index(make_database(settings), settings))
        )
    if settings.guardrails.input or settings.guardrails.output:
        found.append(_attempt("Guardrails", "", lambda: load_guards(settings)))
    if all(finding.result == "ok" for finding in found):
        found.append(_attempt("Server", "", lambda: Server(settings)))
    return found


async def _database(settings: Settings) -> list[Finding]:
    options = settings.database
    path = options.sqlite_path
    try:
        if not options.url and not path.exists():
            folder = next(parent for parent in path.parents if parent.exists())
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                return [Finding("Database", "failed", f"{path} cannot be made in {folder}.")]
            return [Finding("Database", "ok", f"SQLite, to be made at {path}"), _migrations(settings, [])]
        async with open_snapshot(options.url or path, options.schema) as database:
            if "settings" in database.tables:
                await refuse_wrong_key(database, make_database(settings).blobs.cipher)
            name = f"PostgreSQL, schema {options.schema}" if options.url else f"SQLite at {path}"
            applied = await migrations.applied_on(database, options.schema)
            index = [await _index(settings, database)] if settings.store.index else []
            return [Finding("Database", "ok", name), _migrations(settings, applied), *index]
    except GraphdockError as error:
        return [Finding("Database", "failed", str(error))]


def _migrations(settings: Settings, applied: list[int]) -> Finding:
    known = [step.number for step in migrations.history()]
    if missing := ", ".join(str(number) for number in known if number not in applied):
        if settings.database.migrate_on_startup:
            return Finding("Migrations", "ok", f"The next start applies {missing}")
        return Finding("Migrations", "failed", f"The database lacks {missing}. Run `graphdock db upgrade`.")
    if later := [number for number in applied if number not in known]:
        return Finding("Migrations", "warning", f"Migration {later[-1]} is from a later release.")
    return Finding("Migrations", "ok", "Up to date")


async def _index(settings: Settings, database: Snapshot) -> Finding:
    assert settings.store.index
    if database.dialect == "postgres" and not await has_pgvector(database):
        return Finding("Store index", "failed", "store.index needs pgvector, which PostgreSQL does not have.")
    wanted = (settings.store.index.embed, settings.store.index.dims)
    if "store_vectors" in database.tables and (found := await contents(database)) and found[:2] != wanted:
        detail = f"It was made with {found.embed} ({found.dims}). Run `graphdock store reindex`."
        return Finding("Store index", "failed", detail)
    return Finding("Store index", "ok", "")


async def _redis(settings: Settings) -> Finding:
    from redis.exceptions import RedisError

    from graphdock.events.redis_wakeups import RedisWakeups

    assert settings.redis
    try:
        await RedisWakeups(settings.redis, "check").ping()
    except (GraphdockError, RedisError, OSError) as error:
        return Finding("Redis", "failed", str(error) or type(error).__name__)
    return Finding("Redis", "ok", "")


def _risks(settings: Settings) -> Iterator[str]:
    http, auth, cors = settings.http, settings.auth, settings.http.cors
    if not auth.enabled:
        yield "There is no auth: whoever reaches the port can run graphs and read every thread."
    if cors and "*" in cors.origins and (cors.credentials or not auth.enabled):
        means = "with its visitors' cookies" if auth.enabled else "from a visitor's browser"
        yield f"http.cors lets any web page call the server {means}. List the origins."
    if auth.enabled and http.app and not http.enable_custom_route_auth:
        yield "Routes of http.app are public unless they ask for sign-in. Set http.enable_custom_route_auth."
    if auth.oidc and auth.oidc.issuer.startswith("http://"):
        yield "auth.oidc.issuer is not HTTPS, so its keys can be replaced on the way."
    if short := [key.env for key in auth.api_keys if len(key.key.get_secret_value()) < 20]:
        yield f"The API key in {', '.join(short)} is short. `openssl rand -hex 24` makes a good one."
    if not http.disable_webhooks and not settings.webhooks.url.disable_loopback:
        yield "webhooks.url.disable_loopback is false, so a caller can make the server post to private addresses."
    if settings.database.temporary:
        yield "The `memory` checkpointer loses every thread when the server stops."
