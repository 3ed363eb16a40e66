"""Names in the expressions of a workflow or an alarm that none of its triggers or steps gives."""

from collections.abc import Iterator, Sequence
from typing import Any

from tagwright.actors.expressions import variables_needed
from tagwright.actors.plant.effects import At

_SAMPLE = ("value", "previous", "quality", "timestamp", "path", "device", "initial")
# Any other kind may bring variables of any name.
GIVEN_BY = {
    "tagValue": _SAMPLE,
    "tagChange": _SAMPLE,
    "tagEdge": _SAMPLE,
    "alarm": (*_SAMPLE, "alarm", "reminder"),
    "tagStale": ("path", "reason"),
    "machineOnline": ("device", "reason"),
    "machineOffline": ("device", "reason"),
    "schedule": ("scheduledFor",),
    "startup": (),
    "shutdown": (),
    "userLogin": ("userId", "email"),
    "userLogout": ("userId", "email"),
    "networkEvent": ("connected", "state"),
    "runFailed": ("workflow", "job", "handler", "alarm", "runId", "error"),
}
_NO_EXPRESSIONS = ("kind", "script", "label", "description")

Parts = Sequence[tuple[At, Any]]


def set_by_steps(parts: Parts) -> set[str]:
    names: set[str] = set()
    for _, part in parts:
        fields = part.__dict__
        names.update(fields.get("variables", ()))
        if name := fields.get("as_"):
            names.update((name, "index") if part.kind == "forEach" else (name,))
    return names


def unknown_in(kinds: Sequence[str], parts: Parts, assigned: set[str]) -> Iterator[tuple[str, set[str], At]]:
    """For triggers of these kinds. Each with the names that there are, and its place."""
    if any(kind not in GIVEN_BY for kind in kinds):
        return
    given = assigned.union(*(GIVEN_BY[kind] for kind in kinds))
    for at, part in parts[1:]:
        for field, value in part.__dict__.items():
            if value and field not in _NO_EXPRESSIONS:
                for name in variables_needed(value):
                    if name not in given and (name, at[0]) != ("error", "finally_"):
                        yield name, given, (*at, field)
