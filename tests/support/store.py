"""A store by itself, on the virtual clock."""

from itertools import count

from support import eventually
from tagwright.runtime.store import Retention, Store, segments
from tagwright.runtime.virtual_clock import VirtualClock

DAY_S = 86400
ROOMY = Retention(90 * DAY_S, 1_000_000, 1 << 30)


class Rig:
    def __init__(self, tmp_path):
        self.clock = VirtualClock()
        self._folders = (tmp_path / str(number) for number in count())
        self.folder = next(self._folders)
        self.store = None

    def open(self, retention=ROOMY):
        self.retention = retention
        classes = {"a": retention, "b": retention}
        self.store = Store(self.folder, self.clock, classes, lambda record: (*record[:4], record[4][:5]))
        return self.store

    async def close(self):
        store, self.store = self.store, None
        if store is not None:
            await store.close()

    async def reopen(self, *, crash=False, retention=None):
        """A crash keeps the transactions that are complete at this very moment."""
        if crash:
            self.folder = next(self._folders)
            (self.folder / "store").mkdir(parents=True)
            self.store._database.env.copy(str(self.folder / "store"))
        await self.close()
        self.open(retention or self.retention)

    def add(self, owner, content="", flag=1):
        self.store.add(record := (owner, self.store.next_id(), self.clock.now(), flag, content))
        return record

    async def records(self, owner):
        return (await self.store.search.newest([owner], 1_000_000))[::-1]

    async def checkpoint(self):
        self.store._checkpoint_at = float("-inf")
        await self.store.commit()
        await eventually(lambda: self.store._checkpoint is None)

    def on_disk(self):
        """Records and bytes in each owner's segments."""
        database = self.store._database
        with database.env.begin(db=database.segments) as txn:
            return segments.read_shelves(txn.cursor())
