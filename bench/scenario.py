"""A simulated week of a plant with minutely events: `python -m bench.scenario [WORKFLOWS]`."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

TARGET_S = 30
MINUTES = 7 * 24 * 60


def workflow(number: int) -> dict[str, Any]:
    """Every one of them runs every minute. A tenth wait, and a tenth write to the device."""
    copy = {"kind": "write", "path": f"Out{number}", "value": "{{ tag('Temp') * 2 + 1 }}"}
    triggers: list[dict[str, Any]] = [
        {"kind": "tagValue", "path": "Temp", "operator": ">", "threshold": 0},
        {"kind": "tagChange", "path": "Temp"},
        {"kind": "schedule", "intervalMs": 60_000},
        {"kind": "schedule", "type": "cron"},
    ]
    steps: list[dict[str, Any]] = [{"kind": "if", "condition": "{{ tag('Temp') > 15 }}", "then": [copy]}]
    if number % 10 == 0:
        steps.append({"kind": "delay", "ms": 5000})
    elif number % 10 == 1:
        steps.append({"kind": "write", "path": "Lamp", "value": True})
    return {"name": f"w{number}", "triggers": [triggers[number % 4]], "steps": steps}


def write_files(folder: Path, workflows: int) -> None:
    plant = {
        "devices": [{"name": "plc", "kind": "modbus", "host": "127.0.0.1"}],
        "tags": [
            {"path": "Temp", "device": "plc", "address": "40001", "type": "float32"},
            {"path": "Lamp", "device": "plc", "address": "00001", "type": "bool", "writable": True},
            *({"path": f"Out{number}", "type": "float"} for number in range(workflows)),
        ],
        "workflows": [*map(workflow, range(workflows))],
        "jobs": [
            {"name": "hourly", "schedule": "@hourly", "action": {"kind": "script", "script": "return 1"}}
        ],
    }
    two_minutes = [{"set": {"Temp": 10}}, {"advance": "1m"}, {"set": {"Temp": 20}}, {"advance": "1m"}]
    runs = {f"w{number}": {"succeeded": MINUTES, "failed": 0, "skipped": 0} for number in range(workflows)}
    steps = [{"repeat": {"times": MINUTES // 2, "steps": two_minutes}}, {"advance": "10s"}]
    (folder / "plant.json").write_text(json.dumps(plant))
    (folder / "week.json").write_text(json.dumps({"steps": [*steps, {"expect": {"runs": runs}}]}))


def main(workflows: int) -> None:
    command = [str(Path(sys.executable).with_name("tagwright")), "test", "plant.json", "week.json"]
    with TemporaryDirectory() as folder:
        write_files(Path(folder), workflows)
        began = perf_counter()
        subprocess.run(command, cwd=folder, check=True)
        took_s = perf_counter() - began
    print(f"A week of {workflows:,} workflows, {workflows * MINUTES:,} runs: {took_s:.1f} s.")
    print(f"That is {took_s / TARGET_S:.2f} of the {TARGET_S} s allowed for 100 workflows.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
