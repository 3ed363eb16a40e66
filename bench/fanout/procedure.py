"""What is done to a side, and for how long. All sides of a case get the same plan."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from bench.fanout import sides
from bench.fanout.records import KEPT_RUNS
from bench.fanout.workload import Case, Wrong
from bench.machine import resident_mib

PHASES = ("latency", "open", "sustained", "memory")
PERCENTILES = {"p50": 0.5, "p99": 0.99, "p99.9": 0.999}
RETENTION_CASE = Case("rule", 1000)

PAUSE_S = 0.001
# Timers wake up to a millisecond late, so both sides keep their loop turning just before a planned time.
SPIN_S = 0.002
MEMORY_S = 0.5

Figures = dict[str, Any]


class Plan(NamedTuple):
    warm_up_rounds: int
    rounds: int
    open_updates: int
    open_per_s: float
    rounds_before_sustained: int
    sustained_rounds: int
    sustained_s: float


def plan_for(case: Case, scale: float, open_runs_per_s: float) -> Plan:
    cost = case.branches * (4 if case.form == "script" else 1)
    rounds = max(300, min(3000, 1_500_000 // cost))
    open_per_s = min(500, open_runs_per_s / cost)
    with_retention = case == RETENTION_CASE
    return Plan(
        # Node.js compiles what is run often, so even a short run warms up in full.
        warm_up_rounds=max(10, min(1500, 300_000 // cost)),
        rounds=math.ceil(rounds * scale),
        open_updates=math.ceil(min(500 / open_per_s, 4) * open_per_s * scale),
        open_per_s=open_per_s,
        # Segments are deleted whole, so deleting begins some way past the number of runs that is kept.
        rounds_before_sustained=KEPT_RUNS * 9 // 8 if with_retention else 0,
        sustained_rounds=KEPT_RUNS // 4 if with_retention else 1,
        sustained_s=(4 if with_retention else 1 if cost < 1000 else 2) * scale,
    )


def measure(name: str, case: Case, plan: Plan, phases: Collection[str], folder: Path) -> Figures:
    figures: Figures = {}
    with sides.started(name, case, folder) as side:
        side.ask("paced", rounds=plan.warm_up_rounds, pause_s=PAUSE_S)
        rounds_done = plan.warm_up_rounds
        if "latency" in phases:
            figures |= _percentiles("", side.ask("paced", rounds=plan.rounds, pause_s=PAUSE_S))
            rounds_done += plan.rounds
        if "open" in phases:
            period_s = 1 / plan.open_per_s
            reply = side.ask("open_loop", updates=plan.open_updates, period_s=period_s, spin_s=SPIN_S)
            figures |= _percentiles("open_", reply)
            rounds_done += plan.open_updates
        if "sustained" in phases:
            side.ask("back_to_back", min_rounds=plan.rounds_before_sustained - rounds_done, min_s=0)
            figures |= _sustained(side, case, plan)
            if name == sides.OURS and case == RETENTION_CASE and figures["trimmed_workflows"] < case.branches:
                raise Wrong(f"retention deleted records of only {figures['trimmed_workflows']} workflows")
        if "memory" in phases:
            figures["memory_mib"] = _memory_mib(side, folder / "data")
        side.check_offline()
        return figures | dict(side.ask("end"))


def _percentiles(prefix: str, reply: Figures) -> Figures:
    """By nearest rank, so that each is a latency that occurred."""
    ordered = sorted(reply["latencies_s"])
    return {
        f"{prefix}{name}_ms": ordered[math.ceil(share * len(ordered)) - 1] * 1000
        for name, share in PERCENTILES.items()
    }


def _sustained(side: sides.Side, case: Case, plan: Plan) -> Figures:
    reply: Figures = side.ask("back_to_back", min_rounds=plan.sustained_rounds, min_s=plan.sustained_s)
    rounds, elapsed_s = reply.pop("rounds"), reply.pop("elapsed_s")
    return {"runs_per_s": rounds * case.branches / elapsed_s, "sustained_rounds": rounds, **reply}


def _memory_mib(side: sides.Side, data: Path) -> float:
    """The highest reading under full load. It has a phase of its own, since reading disturbs the process."""
    readings: list[float] = []

    def read() -> None:
        readings.append(resident_mib(side.process, leave_out=data))

    side.ask("back_to_back", read, min_rounds=10, min_s=MEMORY_S)
    return max(readings)
