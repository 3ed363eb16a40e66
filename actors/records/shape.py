"""A run record as it is stored, and as users see it.

Stored, it is a flat tuple: owner, id, start time, outcome, duration in seconds, trigger, packed input, trail
and, only if there are any, a map of further fields. `docs/storage.md` describes each.
"""

from collections.abc import Mapping
from typing import Any

from tagwright.actors.causes import Cause, described
from tagwright.runtime.clock import rfc3339
from tagwright.runtime.messages import EMPTY, FrozenMap, pack, thaw, unpack
from tagwright.runtime.store import Record

SUCCEEDED, FAILED, SKIPPED, MISSED, RUNNING = 1, 2, 4, 8, 16
OUTCOMES = {
    "succeeded": SUCCEEDED,
    "failed": FAILED,
    "skipped": SKIPPED,
    "missed": MISSED,
    "running": RUNNING,
}
OUTCOME_NAMES = {flag: name for name, flag in OUTCOMES.items()}
OWNER, ID, STARTED, OUTCOME, DURATION, TRIGGER, INPUT, TRAIL, EXTRA = range(9)

MAX_KEPT_BYTES = 64 << 10
MAX_TRAIL = 2000


def clipped(value: Any) -> Any:
    """A value as a record keeps it."""
    if isinstance(value, (str, tuple, dict)) and (size := len(pack(value))) > MAX_KEPT_BYTES:
        return f"(not kept: {size:,} bytes, and a record keeps values of up to {MAX_KEPT_BYTES:,})"
    return value


def pack_input(variables: Mapping[str, Any], cause: Cause, **fields: Any) -> bytes:
    """Packed once for all the runs that one event starts. `fields` go to the top level of their records."""
    return pack({"input": clipped(variables), "cause": cause, **fields})


def sample_variables(
    value: Any, previous: Any, quality: str, timestamp: float, path: str, device: str | None, initial: bool
) -> FrozenMap:
    return FrozenMap(
        value=value,
        previous=previous,
        quality=quality,
        timestamp=rfc3339(timestamp),
        path=path,
        device=device,
        initial=initial,
    )


def pack_sample(sample: tuple[Any, ...], cause: Cause) -> bytes:
    """The commonest input, without field names: what `sample_variables` takes."""
    packed = pack((cause, *sample))
    return packed if len(packed) <= MAX_KEPT_BYTES else pack((cause, *map(clipped, sample)))


def input_of(record: Record) -> Mapping[str, Any]:
    given = unpack(record[INPUT]) if record[INPUT] else EMPTY
    if isinstance(given, dict):
        return given
    return {"input": sample_variables(*given[1:]), "cause": given[0]}


def extra_of(record: Record) -> Mapping[str, Any]:
    extra: Mapping[str, Any] = record[EXTRA] if len(record) > EXTRA else EMPTY
    return extra


def amended(record: Record, outcome: int, **extra: Any) -> Record:
    """With another outcome and further fields. A field given as None is taken out."""
    fields = {name: value for name, value in {**extra_of(record), **extra}.items() if value is not None}
    return (*record[:OUTCOME], outcome, *record[DURATION:EXTRA], fields)


def shrunk(record: Record) -> Record:
    """For a record that is too large to store."""
    note = (" log", "(the steps were not kept: the record was too large)")
    extra = {name: clipped(value) for name, value in extra_of(record).items()}
    return (*record[:TRAIL], [note], extra)


def shown_record(record: Record, *, detail: bool = False) -> dict[str, Any]:
    owner, run_id, started, outcome, duration_s, trigger = record[:INPUT]
    kind, _, name = owner.partition("/")
    given, extra = dict(input_of(record)), dict(extra_of(record))
    variables, cause, value = given.pop("input", None), given.pop("cause", None), extra.pop("value", None)
    if extra.pop("finally", None) and outcome != RUNNING:
        extra["finallyOwed"] = True
    shown = {
        "id": run_id,
        kind: name,
        "trigger": trigger,
        "requestedBy": None,
        "scheduledFor": None,
        "startedAt": rfc3339(started),
        "finishedAt": None if duration_s is None else rfc3339(started + max(duration_s, 0)),
        "durationMs": None if duration_s is None else round(max(duration_s, 0) * 1000, 3),
        "outcome": OUTCOME_NAMES[outcome],
        "error": None,
        **({"count": 1} if outcome == SKIPPED else {}),
        **given,
        **extra,
    }
    if detail:
        found = {"value": value, "input": variables, "cause": described(cause)}
        shown["detail"] = thaw(_trail_detail(record[TRAIL]) | found)
    return shown


def _trail_detail(trail: Any) -> dict[str, Any]:
    """Each entry is a site, "ADDRESS KIND SUBJECT", alone or with data. One with no address is no step."""
    detail: dict[str, list[Any]] = {"logs": [], "writes": [], "steps": []}
    newest_at: dict[str, dict[str, Any]] = {}
    for entry in trail:
        site, *data = (entry,) if isinstance(entry, str) else entry
        address, kind, subject = [*site.split(" ", 2), ""][:3]
        if kind in ("=", "!"):
            newest_at.get(address, {})["result" if kind == "=" else "error"] = data[0]
            continue
        if address:
            newest_at[address] = {"step": address, "kind": kind}
            detail["steps"].append(newest_at[address])
        if kind == "log" and data:
            detail["logs"].append(data[0])
        elif kind == "write" and data:
            error = data[1] if len(data) > 1 else None
            detail["writes"].append(
                {"path": subject, "value": data[0], "applied": len(data) == 1, "error": error}
            )
        elif data:
            detail.setdefault(f"{kind}s", []).append(data[0])
    return detail
