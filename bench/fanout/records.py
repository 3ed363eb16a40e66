"""Checking what the store holds. This is the only part of the benchmark that knows how records are stored."""

from pathlib import Path
from typing import Any

from bench.fanout.workload import INPUT, Case, Wrong, output, workflow_id
from tagwright.actors import Appliance
from tagwright.actors.plant.settings import RetentionSettings
from tagwright.actors.records import shape
from tagwright.runtime.store import Record, Store

KEPT_RUNS = RetentionSettings().runs


def oldest_on_disk(store: Store) -> dict[str, float]:
    """When each workflow's oldest segment was filed. Only a deletion moves that on."""
    shelves = store._shelves.items()
    return {owner: shelf.oldest_filed_at for owner, shelf in shelves if owner.startswith("workflow/")}


async def check(case: Case, data: Path, rounds: int) -> int:
    """Check every record that retention keeps, and give their number.

    The store is opened anew, so all that is found comes from the disk. Turning millions of records into
    what users see would take minutes. So that is done for all of the first workflow's and for the newest of
    each other's, and the rest are compared with those as they are stored.
    """
    values = range(rounds, max(rounds - KEPT_RUNS, 0), -1)
    async with Appliance(data=data) as appliance:
        inputs: list[bytes] = []
        for branch in range(case.branches):
            name = workflow_id(branch)
            stored = await appliance.plant.store.search.newest([f"workflow/{name}"], KEPT_RUNS + 1)
            if len(stored) != len(values):
                raise Wrong(f"{name} has {len(stored):,} records, and should have {len(values):,}")
            shown = await appliance.runs(workflow=name, limit=1 if branch else KEPT_RUNS)
            for run, value in zip(shown, values if branch == 0 else values[:1], strict=True):
                _check_shown(case, branch, run, value)
            inputs = inputs or [record[shape.INPUT] for record in stored]
            _check_stored(case, branch, stored, values, inputs)
    return case.branches * len(values)


def _check_shown(case: Case, branch: int, run: dict[str, Any], value: int) -> None:
    detail = run["detail"]
    write = {"path": output(branch), "value": case.written(value), "applied": True, "error": None}
    found = (run["outcome"], run["error"], run["trigger"], detail["writes"])
    given = {"path": INPUT, "value": value, "previous": value - 1, "quality": "good"}
    if found != ("succeeded", None, "tagValue", [write]) or not given.items() <= detail["input"].items():
        raise Wrong(f"the record of {workflow_id(branch)} for the input {value} is {run}")


def _check_stored(case: Case, branch: int, stored: list[Record], values: range, inputs: list[bytes]) -> None:
    """Each must be as the newest is, but for its own round's input and written value."""
    newest = stored[0]
    trail, trigger, extra = newest[shape.TRAIL], newest[shape.TRIGGER], newest[shape.EXTRA :]
    at = next(at for at, entry in enumerate(trail) if entry[0].endswith(f" write {output(branch)}"))
    before, site, after = trail[:at], trail[at][0], trail[at + 1 :]
    for record, value, given in zip(stored, values, inputs, strict=True):
        expected = (trigger, given, (*before, (site, case.written(value)), *after), *extra)
        if record[shape.OUTCOME] != shape.SUCCEEDED or record[shape.TRIGGER :] != expected:
            shown = shape.shown_record(record, detail=True)
            raise Wrong(f"the record of {workflow_id(branch)} for the input {value} is {shown}")
