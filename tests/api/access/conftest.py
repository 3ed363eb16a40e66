import pytest

from support.access import Visitors


@pytest.fixture
async def visitors(plant):
    made = Visitors(plant)
    yield made
    await made.close()
