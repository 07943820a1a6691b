from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def project():
    return Path(__file__).with_name("project")
