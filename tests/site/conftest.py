import pytest

from testbed.postgres import Postgres, sql
from testbed.site import Site


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def database(postgres):
    return postgres.new_database()


@pytest.fixture
def site(database, tmp_path):
    with Site(database, tmp_path) as made:
        yield made
    sql(database, "DROP SCHEMA treadid CASCADE")
