"""How far each trigger has come in its stream. A trigger that is not enabled has no position."""

import asyncio
from collections import Counter
from typing import TYPE_CHECKING

from tagwright.actors.workflow.ticket import Ticket
from tagwright.drivers.pi.position import Position, Seam
from tagwright.drivers.pi.values import Value
from tagwright.runtime.store import Record, Table

if TYPE_CHECKING:
    from tagwright.actors.plant.plant import Plant
    from tagwright.actors.workflow.spec import WorkflowSpec

TABLE = "pi positions"


def rows_of(spec: "WorkflowSpec | None") -> dict[int, str]:
    """For the enabled PI triggers, by index. A row goes by meaning, so that adding a trigger moves none."""
    rows: dict[int, str] = {}
    alike: Counter[str] = Counter()
    for index, trigger in enumerate(spec.triggers if spec and spec.enabled else ()):
        if spec and trigger.kind == "piWebApi":
            fields = vars(trigger)
            name = f"{spec.id}\n{fields['connection']}\n{fields['stream']}"
            alike[name] += 1
            if trigger.enabled:
                rows[index] = f"{name}\n{alike[name]}"
    return rows


class Bookmark(Ticket):
    """It outlives its trigger when a workflow is changed, and so may the run that it waits for."""

    def __init__(self, table: Table, row: str) -> None:
        self.path: str | None = None
        self.position = Position(0)
        self.seam = Seam()
        self.running: Value | None = None
        """The event whose run has not ended. There is only ever one, so runs end in their order."""
        self.was_handled = False
        self._table: Table | None = table
        self._row = row
        self._ended = asyncio.Event()
        if (saved := table.get(row)) is not None:
            self.path, self.position = saved[0], Position(*saved[1:])

    def move(self, position: Position) -> None:
        self.position = position
        if self._table is not None:
            self._table.put(self._row, (self.path, *position))

    def on_end(self, record: Record, handled: bool) -> None:
        """Not a message, so that the position is stored in one commit with the run's record."""
        if handled and self.running is not None:
            self.move(self.position.after(self.running))
        self.running, self.was_handled = None, handled
        self._ended.set()

    async def until_idle(self) -> None:
        if self.running is not None:
            self._ended.clear()
            await self._ended.wait()

    def discard(self) -> None:
        if self._table is not None:
            self._table.delete(self._row)
            self._table = None


class Bookmarks:
    def __init__(self, plant: "Plant") -> None:
        self._table = plant.store.tables[TABLE]
        self._open: dict[str, Bookmark] = {}

    def __len__(self) -> int:
        return len(self._open)

    def open(self, row: str) -> Bookmark:
        if row not in self._open:
            self._open[row] = Bookmark(self._table, row)
        return self._open[row]

    def discard(self, row: str) -> None:
        self._open.pop(row).discard()


def forget_idle_positions(plant: "Plant") -> None:
    """For a start: the plant file may have disabled or removed a trigger while the service was down."""
    table = plant.store.tables[TABLE]
    for row, _ in table.items():
        workflow = plant.workflows.get("workflow/" + row.partition("\n")[0])
        if row not in rows_of(workflow.spec if workflow else None).values():
            table.delete(row)
