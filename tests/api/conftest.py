import pytest

from tests.api.setup import PROJECT


@pytest.fixture(scope="module")
def server(module_serve, module_database):
    return module_serve(PROJECT, database=module_database, env={"MAX_BODY_BYTES": "1000000"})
