"""Measures fan-out in Tagwright and in Node-RED, and compares them. A wrong output or record ends the run."""

import argparse
from pathlib import Path
from time import monotonic

from bench import machine
from bench.fanout import chart, procedure, sides, table
from bench.fanout.comparison import Result
from bench.fanout.workload import FORMS, Case, Wrong

SIZES = {"rule": (1, 100, 1000, 10_000), "script": (1000,)}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.fanout", description=__doc__)
    add = parser.add_argument
    add("--sizes", nargs="+", type=int, metavar="N", help="workflows [1 100 1000 10000; for scripts 1000]")
    add("--forms", nargs="+", choices=FORMS, default=FORMS, help="a write step, or a script step [both]")
    add("--phases", nargs="+", choices=procedure.PHASES, default=procedure.PHASES, help="[all]")
    add("--scale", type=float, default=1.0, help="multiplies the length of the timed phases [1]")
    add(
        "--open-rate",
        type=float,
        default=80_000,
        metavar="RUNS",
        help="runs a second in the open loop: a quarter for scripts, and up to 500 updates a second [80000]",
    )
    add("--alone", action="store_true", help="measure Tagwright without Node-RED")
    add("--out", type=Path, default=machine.OUT, help="for the results, and the store meanwhile [bench/out]")
    options = parser.parse_args()
    if min(*options.sizes or (), options.scale, options.open_rate) <= 0:
        parser.error("--sizes, --scale and --open-rate must be above 0")
    return options


def _measure(case: Case, names: list[str], options: argparse.Namespace) -> Result:
    result = Result(case, procedure.plan_for(case, options.scale, options.open_rate), {})
    for name in names:
        began = monotonic()
        with machine.scratch_folder(options.out) as folder:
            try:
                result.figures[name] = procedure.measure(name, case, result.plan, options.phases, folder)
            except Wrong as error:
                raise SystemExit(f"FAILED: {name} at {case}: {error}") from None
        print(f"Measured {name} at {case} in {monotonic() - began:.0f} s", flush=True)
    return result


def main() -> None:
    options = _options()
    figures_file, chart_file = options.out / "fanout.json", options.out / "fanout.png"
    about = machine.describe(options.out)
    node_red = None if options.alone else sides.install_node_red()
    if node_red is None and not options.alone:
        print("Node.js (npm) is not installed, so Tagwright is measured alone, without ratios.")
    about |= node_red or {}
    names = [sides.OURS, *(sides.DELIVERIES if node_red else ())]
    cases = [Case(form, size) for form in options.forms for size in options.sizes or SIZES[form]]
    results = [_measure(case, names, options) for case in cases]

    table.print_results(results, about)
    saved = [
        {
            **result.case._asdict(),
            "plan": result.plan._asdict(),
            "figures": result.figures,
            "comparisons": [row._asdict() for row in result.comparisons()],
        }
        for result in results
    ]
    machine.save_figures(figures_file, {"machine": about, "cases": saved})
    chart.draw(results, about, chart_file)
    print(f"Wrote {figures_file} and {chart_file}")


if __name__ == "__main__":
    main()
