"""What start-up tells the user: where the server is, and what to look out for."""

from urllib.parse import quote

import click
import structlog

from graphdock.cli.version import installed
from graphdock.config.settings import Settings

log = structlog.get_logger(__name__)


def warn(settings: Settings) -> None:
    for warning in settings.warnings:
        log.warning(warning)


def url_of(settings: Settings, port: int) -> str:
    prefix = settings.http.mount_prefix
    return settings.model_copy(update={"port": port}).server_url.removesuffix(prefix) + prefix


def reloaded() -> None:
    log.info("Reloaded")


def announce(settings: Settings, port: int) -> None:
    url = url_of(settings, port)
    if settings.command == "dev":
        _show_urls(settings, url)
    else:
        facts = {"role": settings.role, "workers": settings.workers, "database": _database(settings)}
        log.info("Serving", url=url, version=installed(), config=str(settings.config_path), **facts)
    if settings.binds_loopback and not settings.host_is_chosen:
        why = "`dev` is for development" if settings.auth.enabled else "there is no auth"
        log.info(f"Only this machine can connect, because {why}. --host or HOST changes that.")


def _show_urls(settings: Settings, url: str) -> None:
    rows = {
        "API": url,
        "Console": None if settings.http.disable_ui else f"{url}/console",
        "API docs": None if settings.http.disable_meta else f"{url}/docs",
        "Studio": f"{settings.studio_url}/studio/?baseUrl={quote(url, safe=':/')}",
        "Graphs": ", ".join(settings.graphs),
        "Database": _database(settings),
    }
    lines = (f"  {name:<10}{click.style(text, fg='cyan')}" for name, text in rows.items() if text)
    click.echo("\n".join(["", click.style(f"graphdock {installed()} is ready", bold=True), "", *lines, ""]))


def _database(settings: Settings) -> str:
    if settings.database.url:
        return "PostgreSQL"
    return (
        "temporary (checkpointer: memory)"
        if settings.database.temporary
        else str(settings.database.sqlite_path)
    )
