from contextlib import ExitStack
from functools import cache

import pytest
from servers import Db, server


@pytest.fixture(scope="session")
def servers():
    """Each family's server, started when first asked for."""
    with ExitStack() as stack:
        yield cache(lambda family: stack.enter_context(server(family)))


@pytest.fixture
def database(servers, tmp_path, monkeypatch):
    """Makes a database of a family, and puts its address in a variable."""

    def make(family, variable="DB_URL"):
        if family == "sqlite":
            made = Db(f"sqlite:///{tmp_path}/{variable}.db")
            made.run("vacuum")
        else:
            made = servers(family).new_database()
        monkeypatch.setenv(variable, made.url)
        return made

    return make


@pytest.fixture(params=["sqlite", "postgresql", "mysql"])
def db(request, database):
    return database(request.param)
