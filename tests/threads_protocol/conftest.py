import pytest

from tests.threads_protocol.clients import client, http, user
from tests.threads_protocol.served import deployed

__all__ = ["client", "http", "user"]


@pytest.fixture(scope="module")
def url(make_servers, module_database):
    with (
        make_servers() as serve,
        deployed(serve, module_database, env={"KEEPALIVE_INTERVAL_SECS": 0.3}) as url,
    ):
        yield url
