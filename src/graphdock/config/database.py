"""Which database the settings name. One that is named is never silently replaced by another."""

import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from graphdock.config.document import validated
from graphdock.config.idun import IdunCheckpointer
from graphdock.config.runtime import Database, PostgresParts
from graphdock.errors import ConfigError

_POSTGRES = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_SQLITE = re.compile(r"sqlite(?:\+\w+)?:///(?!:memory:)([^?]+)", re.IGNORECASE)


def choose_database(
    variables: Mapping[str, str], root: Path, idun: IdunCheckpointer | None, *, use_parts: bool
) -> Database:
    """`use_parts` lets `POSTGRES_*` stand for a URL."""
    database = validated(Database, variables, variables)
    data_dir = root / database.data_dir.expanduser()
    url, path, temporary = database.url, data_dir / "graphdock.db", False
    if url and is_postgres_url(url):
        pass
    elif idun and idun.type == "postgres":
        url = idun.db_url
    elif idun and idun.type == "sqlite" and (not database.required or idun.db_url.startswith("sqlite:////")):
        theirs = sqlite_file(idun.db_url, root, "agent.config.checkpointer.db_url")
        url, path = None, theirs.with_name(f"{theirs.stem}.graphdock{theirs.suffix}")
    elif url and (not idun or database.required):
        path, url = sqlite_file(url, root, "DATABASE_URL"), None
    else:
        url = postgres_url_of_parts(variables) if use_parts else None
        if url is None and database.required:
            raise ConfigError(
                "No database is set, and REQUIRE_DATABASE_URL forbids a file that goes with the container. "
                "Set DATABASE_URL to a PostgreSQL URL, or to sqlite:////path/on/a/volume.db."
            )
        temporary = idun is not None and url is None
    return database.model_copy(
        update={"url": url, "sqlite_path": path, "data_dir": data_dir, "temporary": temporary}
    )


def is_postgres_url(text: str) -> bool:
    return bool(_POSTGRES.match(text))


def sqlite_file(url: str, root: Path, key: str) -> Path:
    if match := _SQLITE.match(url):
        return root / match[1]
    raise ConfigError(
        f"{key} is not a database URL that graphdock can use. "
        "Write it as postgresql://user:password@host:5432/name or sqlite:///path/to/file.db."
    )


def has_postgres_parts(variables: Mapping[str, str]) -> bool:
    # POSTGRES_PORT alone does not count: Kubernetes sets it in every pod beside a service named postgres.
    return any(f"POSTGRES_{part}" in variables for part in ("HOST", "USER", "PASSWORD", "DB"))


def postgres_url_of_parts(variables: Mapping[str, str]) -> str | None:
    if not has_postgres_parts(variables):
        return None
    parts = validated(PostgresParts, variables, variables)
    user, password, name = (quote(text, safe="") for text in (parts.user, parts.password, parts.name))
    host = f"[{parts.host.strip('[]')}]" if ":" in parts.host else quote(parts.host, safe="")
    return f"postgresql://{user}:{password}@{host}:{parts.port}/{name}"
