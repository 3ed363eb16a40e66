"""The plant that is measured, and what it must produce."""

from typing import Any, NamedTuple

FORMS = ("rule", "script")
INPUT = "In"


class Wrong(Exception):
    """A side gave a wrong result, so its figures mean nothing."""


def output(branch: int) -> str:
    return f"Out{branch}"


def workflow_id(branch: int) -> str:
    return f"branch-{branch}"


class Case(NamedTuple):
    form: str
    branches: int

    def __str__(self) -> str:
        return f"N = {self.branches:,}" + (", script" if self.form == "script" else "")

    def written(self, value: int) -> int:
        """What every output holds once the input has had this value."""
        return value * 2 if self.form == "script" else value

    def plant(self) -> dict[str, Any]:
        paths = [INPUT, *map(output, range(self.branches))]
        return {
            "tags": [{"path": path, "type": "int", "initial": 0} for path in paths],
            "workflows": [self._workflow(branch) for branch in range(self.branches)],
        }

    def _workflow(self, branch: int) -> dict[str, Any]:
        trigger = {"kind": "tagValue", "path": INPUT, "operator": ">", "threshold": 0}
        step = {"kind": "write", "path": output(branch), "value": "{{ value }}"}
        if self.form == "script":
            step = {"kind": "script", "script": f"writeTag('{output(branch)}', value * 2)"}
            # A script makes its workflow busy. Skipping late updates would be less work than Node-RED does.
            trigger["whenBusy"] = "queue"
        return {"name": workflow_id(branch), "triggers": [trigger], "steps": [step]}
