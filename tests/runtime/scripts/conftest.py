import pytest

from support.scripts import Sandbox


@pytest.fixture
async def make_sandbox():
    made = []

    def make(*args, **limits):
        made.append(Sandbox(*args, **limits))
        return made[-1]

    yield make
    for sandbox in made:
        await sandbox.pool.close()


@pytest.fixture
async def sandbox(make_sandbox):
    return make_sandbox()
