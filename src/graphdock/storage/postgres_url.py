"""From the URLs that hosts hand out to what asyncpg takes."""

import re
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

from graphdock.errors import ConfigError

_URL = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://(?:(?P<user>[^:@/?]*)(?::(?P<password>.*))?@)?(?P<place>[^?@]*)(?:\?(?P<query>.*))?",
    re.IGNORECASE | re.DOTALL,
)
# asyncpg would send these to the server as settings, which refuses them. They tune libpq's own socket, or
# are hints to other clients.
_CLIENT_ONLY = re.compile(
    r"keepalives.*|tcp_user_timeout|gssencmode|sslsni|pgbouncer|supa|schema|connection_limit"
)


def connect_arguments(url: str) -> dict[str, Any]:
    if not (parts := _URL.fullmatch(url.strip())):
        raise ConfigError(
            "DATABASE_URL is not a PostgreSQL URL. Write postgresql://user:password@host/database."
        )
    options = {
        name: value for name, value in parse_qsl(parts["query"] or "") if not _CLIENT_ONLY.fullmatch(name)
    }
    if ssl := options.pop("ssl", None):
        options.setdefault("sslmode", {"true": "require", "false": "disable"}.get(ssl.lower(), ssl))
    # asyncpg has no channel binding; the nearest that it can promise is TLS.
    if options.pop("channel_binding", None) == "require" and not options.get("sslmode", "").startswith(
        "verify"
    ):
        options["sslmode"] = "require"
    options.setdefault("application_name", "graphdock")
    arguments: dict[str, Any] = {"timeout": _seconds(options.pop("connect_timeout", "5"))}
    if options.get("sslrootcert") == "system":
        del options["sslrootcert"]
        arguments["ssl"] = True
    hosts, slash, database = parts["place"].partition("/")
    if "," in hosts:
        options.setdefault("target_session_attrs", "read-write")
    arguments["dsn"] = f"postgresql://{hosts}{slash}{database}?{urlencode(options, quote_via=quote)}"
    return arguments | {name: unquote(parts[name]) for name in ("user", "password") if parts[name]}


def _seconds(text: str) -> float:
    if not text.isdecimal():
        raise ConfigError(f"DATABASE_URL: connect_timeout must be a number of seconds, not {text!r}.")
    return int(text) or 60
