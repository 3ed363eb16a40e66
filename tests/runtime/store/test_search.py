import random

import pytest

from tagwright.runtime.store import id_index


@pytest.mark.parametrize("room", [id_index.MAX_BYTES, 5000])
async def test_once_the_past_was_searched_only_the_owners_of_what_is_wanted_are_read(rig, monkeypatch, room):
    search, chance, records, unpacked = rig.open().search, random.Random(1), [], []
    monkeypatch.setattr(id_index, "MAX_BYTES", room)
    decode = id_index._decode_heads
    monkeypatch.setattr(id_index, "_decode_heads", lambda data: unpacked.append(data) or decode(data))
    for _ in range(3):
        await rig.checkpoint()
        records += [rig.add(f"a/{chance.randrange(40)}", flag=chance.choice([1, 1, 2])) for _ in range(1500)]

    for middle in (700, 2200, 4000):
        await search.newest(search.owners("a"), 100, before=records[middle][1])
        unpacked.clear()
        earlier = [record for record in records[: middle - 9] if record[3] == 2]
        wanted = {"before": records[middle - 9][1], "flags": 2}
        assert await search.newest(search.owners("a"), 3, **wanted) == earlier[:-4:-1]
        assert (len(unpacked) < 20) == (room > 5000 or middle == 4000)
