"""What a small plant costs its computer, beside Node-RED: `python -m bench.costs [IDLE_SECONDS]`.

The plant has a broker, 20 rules and a daily job.
"""

import compileall
import subprocess
import sys
import time
from statistics import median

from bench import machine, programs, relay
from bench.fanout.sides import install_node_red
from bench.fanout.workload import Case

RULES = 20
DAILY = {"name": "daily", "schedule": "@daily", "action": {"kind": "write", "path": "Out0", "value": 0}}
# Updates a second, and the runs for each.
LOADS = ((1, 1), (10, 1), (10, 100), (100, 1000))
LOAD_S = 15


def idle_costs(running: programs.Running, idle_s: float) -> dict[str, float]:
    time.sleep(15)  # Node.js gives back memory some seconds after its start.
    cpu_s, written = running.cpu_s(), running.process.io_counters().write_bytes
    time.sleep(idle_s)
    return {
        "time to ready, s": running.ready_s,
        "idle memory, MiB": machine.resident_mib(running.process, leave_out=running.data),
        "idle CPU, % of a core": (running.cpu_s() - cpu_s) / idle_s * 100,
        "written when idle, KiB an hour": (running.process.io_counters().write_bytes - written)
        / idle_s
        * 3.6,
    }


def bytes_written(per_s: int, workflows: int) -> float:
    """In a second of this load, in whole pages. The file system's own journal is not counted."""
    # A clock inside the plant, since a write through the API would be committed on its own.
    tick = {"kind": "write", "path": "In", "value": "{{ tag('In') + 1 }}"}
    clock = {
        "name": "clock",
        "triggers": [{"kind": "schedule", "intervalMs": 1000 // per_s}],
        "steps": [tick],
    }
    plant = Case("rule", workflows - 1).plant()
    plant["workflows"].append(clock)
    with machine.scratch_folder(machine.OUT) as folder, programs.tagwright(plant, folder) as service:
        written = service.process.io_counters().write_chars
        time.sleep(LOAD_S)
        return (service.process.io_counters().write_chars - written) / LOAD_S


def help_ms() -> float:
    def once() -> float:
        began = time.perf_counter()
        subprocess.run([programs.TAGWRIGHT, "--help"], check=True, capture_output=True)
        return (time.perf_counter() - began) * 1000

    return median(once() for _ in range(11))


def main(idle_s: float) -> None:
    if install_node_red() is None:
        raise SystemExit("This needs npm, to install Node-RED.")
    # As pip does when it installs. A checkout may have no bytecode, and would compile at every start.
    for part in ("runtime", "drivers", "actors", "api"):
        compileall.compile_dir(machine.ROOT / part, quiet=1)
    print(f"tagwright --help: {help_ms():.0f} ms")
    with machine.scratch_folder(machine.OUT) as folder, programs.mosquitto(folder) as port:
        with programs.tagwright(relay.plant(RULES, port) | {"jobs": [DAILY]}, folder) as service:
            ours = idle_costs(service, idle_s)
        with programs.node_red(relay.flow(RULES, port), folder) as service:
            theirs = idle_costs(service, idle_s)
    for name, value in ours.items():
        ratio = f"{value / theirs[name]:.2f}" if theirs[name] else "none"
        print(f"{name:31} Tagwright {value:7.2f}   Node-RED {theirs[name]:7.2f}   ratio {ratio}", flush=True)
    for per_s, workflows in LOADS:
        a_second, runs = bytes_written(per_s, workflows), per_s * workflows
        print(f"{runs:7,} runs/s: {a_second / runs:8,.0f} bytes a run, {a_second * 86400 / 1e9:.1f} GB a day")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 60)
