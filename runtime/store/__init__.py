"""Everything that outlives the process, in LMDB. `docs/storage.md` describes the format."""

from tagwright.runtime.store.history import Record
from tagwright.runtime.store.segments import Retention
from tagwright.runtime.store.store import Store
from tagwright.runtime.store.table import Table

__all__ = ["Record", "Retention", "Store", "Table"]
