import pytest

from tests.agui.kit import PROJECT, Chat
from tests.agui.serving import start
from tests.conftest import DATABASES
from tests.support import Database


@pytest.fixture(scope="package", params=DATABASES)
def served(request, make_servers):
    """served(config) gives the running server for that config file. Each has a database of its own."""
    postgres = request.getfixturevalue("postgres") if request.param == "postgres" else None
    with make_servers() as serve:
        servers = {
            path.name: start(serve, path.name, Database(postgres and postgres.create_database()), wait=False)
            for path in PROJECT.glob("*.yaml")
        }

        def get(config):
            servers[config].wait_ready()
            return servers[config]

        yield get


@pytest.fixture
def url(served):
    return served("config.yaml").url


@pytest.fixture
def chat(url):
    return Chat(url)
