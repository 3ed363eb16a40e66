import pytest

from support.store import Rig
from tagwright.runtime.store import checkpoint, history, segments


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    # Small units, so that a few records go through everything that millions do.
    monkeypatch.setattr(history, "PAGE_BYTES", 300)
    monkeypatch.setattr(segments, "SMALL_COUNT", 4)
    monkeypatch.setattr(segments, "SWEEP_DELETIONS", 3)
    monkeypatch.setattr(checkpoint, "OWNERS_PER_COMMIT", 1)
    monkeypatch.setattr(checkpoint, "ROWS_PER_COMMIT", 2)
    rig = Rig(tmp_path)
    yield rig
    await rig.close()
