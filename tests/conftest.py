import logging
import os

import pytest
from hypothesis import settings

from support import standin
from support.plants import Bench

os.environ["TAGWRIGHT_STRICT"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
async def plant(tmp_path):
    standin.machines.clear()
    bench = Bench(tmp_path)
    yield bench
    await bench.stop()


@pytest.fixture
def plc(plant):
    return standin.machines["plc"]


@pytest.fixture(autouse=True)
def no_internal_errors(request, caplog):
    """The runtime survives its own bugs and only logs them, so a test would not notice otherwise."""
    yield
    logged = [
        record.getMessage()
        for phase in ("setup", "call", "teardown")
        for record in caplog.get_records(phase)
        if record.levelno >= logging.ERROR
        and record.exc_info
        and record.name.startswith(("tagwright", "asyncio"))
    ]
    assert not logged or request.node.get_closest_marker("has_bugs"), logged


@pytest.fixture(autouse=True)
def log_level_of_its_own():
    """A command sets the level for its process, which here is that of all tests."""
    yield
    logging.getLogger("tagwright").setLevel(logging.NOTSET)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as failed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped: {report.longrepr[2]}"
    return report
