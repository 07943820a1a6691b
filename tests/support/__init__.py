"""Real servers and services for the tests. `tests/conftest.py` hands them out as fixtures."""

from tests.support.database import Database
from tests.support.pgbouncer import PgBouncer
from tests.support.ports import free_port
from tests.support.postgres import Postgres, query
from tests.support.process import PATIENCE, eventually
from tests.support.programs import ROOT, require, unavailable
from tests.support.proxy import alternating
from tests.support.redis import Redis
from tests.support.server import Server, Servers, clean_environment, run_graphdock

__all__ = [
    "PATIENCE",
    "ROOT",
    "Database",
    "PgBouncer",
    "Postgres",
    "Redis",
    "Server",
    "Servers",
    "alternating",
    "clean_environment",
    "eventually",
    "free_port",
    "query",
    "require",
    "run_graphdock",
    "unavailable",
]
