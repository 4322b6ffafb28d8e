import pytest
from helpers import DAY, ZONE, Bench, day, load_business
from hypothesis import HealthCheck, settings

import scoring
from scoring.synthetic import data
from scoring.synthetic.business import Business

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest files start first, so that no worker is left to finish one alone."""
    items.sort(key=lambda item: item.path.name not in ("test_year.py", "test_faults.py"))


@pytest.fixture(scope="session")
def empty(tmp_path_factory):
    return Bench(scoring.init(tmp_path_factory.mktemp("empty") / "ws", ZONE).path)


@pytest.fixture
def ws(empty, tmp_path):
    return empty.copy(tmp_path / "ws")


@pytest.fixture(scope="session")
def customers():
    return data.customers(1200)


@pytest.fixture(scope="session")
def events():
    return data.events(150, 10, day(2))


@pytest.fixture(scope="session")
def rates():
    return data.mortality(8, 16, 2024)


@pytest.fixture(scope="session")
def scored_once(empty, tmp_path_factory, customers, events, rates):
    bench = empty.copy(tmp_path_factory.mktemp("scored") / "ws")
    bench.load("customers", bench.file(customers, "customers.csv"), date=day(-1))
    bench.load("events", bench.file(events, "events.csv"))
    bench.load("mortality", bench.file(rates.replace("North", "北京市"), "rates.csv"))
    assert {outcome.status for outcome in scoring.backfill(bench.workspace, [], day(-1), DAY)} == {"succeeded"}
    return bench


@pytest.fixture
def scored(scored_once, tmp_path):
    """All three jobs, scored on DAY and the day before."""
    bench = scored_once.copy(tmp_path / "scored")
    scoring.publish(bench.workspace)
    return bench


@pytest.fixture(scope="session")
def business():
    return Business(2000, day(60), 60)


@pytest.fixture(scope="session")
def subscribed_once(empty, tmp_path_factory, business):
    bench = empty.copy(tmp_path_factory.mktemp("subscribed") / "ws")
    load_business(bench, business.export(DAY), DAY)
    bench.run("churn")
    return bench


@pytest.fixture
def subscribed(subscribed_once, tmp_path):
    """A business's subscriptions and related tables, scored on DAY."""
    bench = subscribed_once.copy(tmp_path / "subscribed")
    scoring.publish(bench.workspace)
    return bench
