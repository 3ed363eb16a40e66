"""The results as a picture: a panel for each measure, and in it a group of bars for each case."""

import math
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.fanout.comparison import RATE, Comparison, Result, shown
from bench.fanout.sides import DELIVERIES, OURS
from bench.fanout.workload import Case

COLOURS = dict(zip((OURS, *DELIVERIES), ("#1668b3", "#c9ccd1", "#868c94"), strict=True))
VERDICT_COLOURS = {True: "#1a7f37", False: "#c62828", None: "#333333"}
PANELS = {
    "p50_ms": "Latency p50, ms",
    "p99_ms": "Latency p99, ms",
    "p99.9_ms": "Latency p99.9, ms",
    "open_p99_ms": "Open loop p99, ms",
    RATE: "Sustained runs a second (longer is better)",
    "memory_mib": "Memory under load, MiB",
}
COLUMNS = 3


def draw(results: list[Result], machine: dict[str, str], file: Path) -> None:
    panels: dict[str, dict[Case, Comparison]] = {}
    for result in results:
        for row in result.comparisons():
            if row.measure in PANELS:
                panels.setdefault(row.measure, {})[result.case] = row
    lines = math.ceil(len(panels) / COLUMNS)
    figure = Figure(figsize=(15, 1.4 + lines * (0.5 + 0.7 * len(results))), layout="constrained")
    for number, (measure, rows) in enumerate(panels.items(), 1):
        _panel(figure.add_subplot(lines, min(len(panels), COLUMNS), number), PANELS[measure], rows)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    title = "Fan-out: one tag starts N workflows. Tagwright records every run, and Node-RED records none."
    figure.legend(
        handles, labels, loc="outside upper center", ncols=3, frameon=False, title=title, title_fontsize=14
    )
    footer = (
        "Each group has its own scale. Ratios are to the better Node-RED delivery. * Too few rounds.\n"
        + "; ".join(f"{name}: {value}" for name, value in machine.items())
    )
    figure.supxlabel(footer, fontsize=9, color="#555555")
    figure.savefig(file, dpi=110)


def _panel(axes: Axes, title: str, rows: dict[Case, Comparison]) -> None:
    """The cases lie four orders of magnitude apart, and a logarithmic axis would hide a factor of two."""
    for place, row in enumerate(rows.values()):
        longest = max(row.values.values())
        for index, (side, value) in enumerate(row.values.items()):
            offset = (index - (len(row.values) - 1) / 2) * 0.26
            label = side if place == 0 else None
            bar = axes.barh(place + offset, value / longest, 0.24, color=COLOURS[side], label=label)
            axes.bar_label(bar, [shown(value) + ("*" if row.too_few_rounds else "")], padding=3, fontsize=9)
        if row.ratio is not None:
            colour = VERDICT_COLOURS[row.met]
            axes.text(1.6, place, _verdict(row), ha="right", va="center", color=colour, fontweight="bold")
    axes.set_title(title, loc="left", fontweight="bold")
    axes.set_yticks(range(len(rows)), [str(case).replace(", ", "\n") for case in rows])
    axes.set(xlim=(0, 1.65), xticks=[], ylim=(len(rows) - 0.5, -0.5))
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def _verdict(row: Comparison) -> str:
    target = "" if row.met is None else f"\ntarget {row.target:g}\n{'met' if row.met else 'not met'}"
    return f"{row.ratio:.2f}\N{MULTIPLICATION SIGN}{target}"
