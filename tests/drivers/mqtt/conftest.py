import pytest

from support.mqtt import Mosquitto


@pytest.fixture
async def broker(plant, tmp_path):
    async with Mosquitto(tmp_path) as running:
        yield running
        await plant.stop()
