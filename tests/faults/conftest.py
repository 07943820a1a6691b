import pytest

from tests.faults.cluster import Cluster


@pytest.fixture
def make_cluster(serve, tmp_path):
    return lambda env: Cluster(serve, tmp_path, env)


@pytest.fixture
def cluster(make_cluster, postgres_database):
    """On PostgreSQL without Redis."""
    return make_cluster(postgres_database.env)


@pytest.fixture
def either(make_cluster, database):
    """On SQLite, and again on PostgreSQL."""
    return make_cluster(database.env)
