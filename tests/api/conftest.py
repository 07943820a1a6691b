import pytest

from tests.api.setup import PROJECT


@pytest.fixture(scope="module")
def server(module_serve, module_database):
    return module_serve(PROJECT, database=module_database, env={"MAX_BODY_BYTES": "1000000"})


@pytest.fixture
def client(server):
    return server.client


@pytest.fixture
def thread(client):
    return client.threads.create()["thread_id"]
