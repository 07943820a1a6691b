from contextlib import ExitStack

import pytest

from tests.agui.kit import Chat
from tests.agui.serving import start
from tests.conftest import DATABASES, empty_database


@pytest.fixture(scope="package", params=DATABASES)
def served(request, make_servers):
    """served(config) gives the running server for that config file. Each has a database of its own."""
    servers = {}
    with ExitStack() as databases, make_servers() as serve:

        def get(config):
            if config not in servers:
                servers[config] = start(
                    serve, config, databases.enter_context(empty_database(request, request.param))
                )
            return servers[config]

        yield get


@pytest.fixture
def url(served):
    return served("config.yaml").url


@pytest.fixture
def chat(url):
    return Chat(url)
