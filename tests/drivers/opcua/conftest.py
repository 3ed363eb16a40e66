import pytest

from support.opcua import connected, faulty_server
from tagwright.drivers.driver import Offline


@pytest.fixture
async def server():
    async with faulty_server() as server:
        yield server


@pytest.fixture
def connect(tmp_path):
    return lambda server, tags=(), **fields: connected(server, tags, tmp_path, **fields)


@pytest.fixture
def why_offline(connect):
    async def attempt(server, **fields):
        with pytest.raises(Offline) as offline:
            async with connect(server, **fields):
                pass
        return offline.value

    return attempt
