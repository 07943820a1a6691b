"""An open, migrated database in this process."""

import pytest

from graphdock.config.load import load_settings
from graphdock.storage.setup import make_database, prepare


@pytest.fixture(scope="module")
def settings(module_database, tmp_path_factory):
    folder = tmp_path_factory.mktemp("storage")
    (folder / "aegra.json").write_text("{}")
    return load_settings(folder / "aegra.json", command="db", environ=dict(module_database.env))


@pytest.fixture(scope="module")
async def db(settings, anyio_backend):
    database = make_database(settings)
    await database.open()
    await prepare(database, migrate=True)
    yield database
    await database.close()
