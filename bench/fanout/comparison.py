"""Our figures against Node-RED's, and against the targets."""

from typing import NamedTuple

from bench.fanout.procedure import PERCENTILES, Figures, Plan
from bench.fanout.sides import OURS
from bench.fanout.workload import Case

# A percentile with fewer rounds than this beyond it is little more than the slowest round.
TAIL_ROUNDS = 3

RATE = "runs_per_s"
LABELS = {
    **{f"{name}_ms": f"{name}, ms" for name in PERCENTILES},
    **{f"open_{name}_ms": f"open loop {name}, ms" for name in PERCENTILES},
    RATE: "sustained, runs/s",
    "memory_mib": "memory, MiB",
}

# Ours divided by the better of Node-RED's two deliveries: at least this for the rate, at most for the rest.
TARGETS = {
    Case("rule", 100): {"p50_ms": 0.6, "p99_ms": 0.5},
    Case("rule", 1000): {"p50_ms": 0.5, "p99_ms": 0.5, RATE: 1.0, "memory_mib": 0.5},
    Case("rule", 10_000): {"p50_ms": 0.5, "p99_ms": 0.5, "memory_mib": 0.5},
    Case("script", 1000): {"p50_ms": 1.0},
}


class Comparison(NamedTuple):
    measure: str
    values: dict[str, float]  # by side
    ratio: float | None
    target: float | None
    met: bool | None
    too_few_rounds: bool


class Result(NamedTuple):
    case: Case
    plan: Plan
    figures: dict[str, Figures]  # by side

    def comparisons(self) -> list[Comparison]:
        return [self._compare(measure) for measure in LABELS if measure in self.figures[OURS]]

    def _compare(self, measure: str) -> Comparison:
        values = {side: figures[measure] for side, figures in self.figures.items()}
        theirs = [value for side, value in values.items() if side != OURS]
        ratio = values[OURS] / (max if measure == RATE else min)(theirs) if theirs else None
        target, met = TARGETS.get(self.case, {}).get(measure), None
        if ratio is not None and target is not None:
            met = ratio >= target if measure == RATE else ratio <= target
        return Comparison(measure, values, ratio, target, met, self._has_too_few_rounds(measure))

    def _has_too_few_rounds(self, measure: str) -> bool:
        share = PERCENTILES.get(measure.removeprefix("open_").removesuffix("_ms"))
        rounds = self.plan.open_updates if measure.startswith("open_") else self.plan.rounds
        return share is not None and rounds * (1 - share) < TAIL_ROUNDS


def shown(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")
