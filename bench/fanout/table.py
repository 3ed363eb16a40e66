"""The results as text."""

from rich import box
from rich.console import Console
from rich.table import Table

from bench.fanout.comparison import LABELS, RATE, TAIL_ROUNDS, Comparison, Result, shown
from bench.fanout.sides import OURS

VERDICTS = {True: "[green]met[/]", False: "[bold red]NOT MET[/]", None: ""}


def print_results(results: list[Result], machine: dict[str, str]) -> None:
    console = Console(highlight=False, soft_wrap=False)
    for result in results:
        console.print(f"\n[bold]{result.case}[/]", _table(result), *_notes(result), sep="\n")
    console.print(
        "\nRatio: Tagwright over the better Node-RED delivery. Node-RED keeps no records."
        f"\n* Too few rounds to rely on: fewer than {TAIL_ROUNDS} were slower than this."
    )
    for name, value in machine.items():
        console.print(f"{name}: {value}", markup=False)
    verdicts = [row.met for result in results for row in result.comparisons() if row.met is not None]
    if verdicts:
        console.print(f"[bold]{sum(verdicts)} of {len(verdicts)} targets met[/]")


def _table(result: Result) -> Table:
    table = Table("", box=box.SIMPLE_HEAD, show_edge=False, padding=0)
    for heading in (*result.figures, "Ratio", "Target"):
        table.add_column(heading, justify="right", min_width=7)
    table.add_column()
    for row in result.comparisons():
        label = LABELS[row.measure] + (" *" if row.too_few_rounds else "")
        ratio = "" if row.ratio is None else f"{row.ratio:.2f}"
        table.add_row(label, *map(shown, row.values.values()), ratio, _target(row), VERDICTS[row.met])
    return table


def _target(row: Comparison) -> str:
    return "" if row.target is None else f"{'>=' if row.measure == RATE else '<='} {row.target:g}"


def _notes(result: Result) -> list[str]:
    plan, ours = result.plan, result.figures[OURS]
    notes = []
    if "p50_ms" in ours:
        notes.append(f"Latency: {plan.rounds:,} rounds, after {plan.warm_up_rounds:,} to warm up.")
    if "open_p50_ms" in ours:
        notes.append(f"Open loop: {plan.open_updates:,} updates, {plan.open_per_s:g} a second.")
    if RATE in ours:
        notes.append(
            f"Sustained: worst store lag {ours['worst_lag_s'] * 1000:.0f} ms;"
            f" retention trimmed {ours['trimmed_workflows']:,} of {result.case.branches:,} workflows."
        )
    notes.append(f"All outputs and all {ours['checked_records']:,} kept records are right.")
    return [f"[dim]{note}[/]" for note in notes]
