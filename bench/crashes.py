"""`kill -9` at random moments under load: `python -m bench.crashes`. Exit code 1 if a promise is broken.

Each round starts the real service, checks what the last one left, changes things through the API and kills
it. Its clock runs fast, so that cron times come twice a second, and is often set back between rounds. Jobs
append to a file, which shows what they really did whatever the store says.
"""

import argparse
import asyncio
import json
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any
from unittest import mock

import aiohttp

from bench import machine
from tagwright.runtime.clock import Clock, Timer

SPEED = 120
FIRST_START = 1_830_297_600.0
JOBS, BUSY_WORKFLOWS = 4, 200
LONGEST_LOAD_S = 1.2
SHARE_KILLED_WHILE_STARTING, SHARE_SET_BACK = 0.15, 0.4
# Ids leap by more than this at a start after a crash, and by far less within a round.
IDS_OF_ONE_LIFE = 500_000_000


class FastClock(Clock):
    def __init__(self, start: float) -> None:
        origin = time.monotonic()
        self.monotonic = lambda: (time.monotonic() - origin) * SPEED
        self.now = lambda: start + self.monotonic()

    def call_later(self, delay_s: float, callback: Callable[..., object], *args: Any) -> Timer:
        return super().call_later(delay_s / SPEED, callback, *args)


def serve(folder: Path, start: float) -> None:
    from tagwright.api.commands.run import run

    with mock.patch("tagwright.actors.appliance.Clock", lambda: FastClock(start)):
        run(folder / "plant.json", folder / "data", "127.0.0.1:0")


def plant() -> dict[str, Any]:
    def workflow(name: str, trigger: dict[str, Any], *steps: dict[str, Any]) -> dict[str, Any]:
        return {"name": name, "triggers": [trigger], "steps": steps}

    def write(path: str) -> dict[str, Any]:
        return {"kind": "write", "path": path, "value": 1}

    beat, on_beat = {"kind": "schedule", "intervalMs": 1200}, {"kind": "tagChange", "path": "Beat"}
    row = {"job": "{{ job }}", "due": "{{ scheduledFor }}"}
    witness = {"kind": "appendFile", "file": "ran.jsonl", "row": row}
    wait = {"kind": "delay", "ms": 20_000}
    workflows = [
        workflow("Beat", beat, write("Beat")),
        workflow("By hand", {"kind": "manual"}, {"kind": "log", "message": "{{ number }}"}),
        workflow("Valve", beat, write("Out"), wait) | {"finally": [write("Out")]},
        *(workflow(f"Busy {n}", on_beat, write("Out")) for n in range(BUSY_WORKFLOWS)),
        *(workflow(f"Witness {n}", {"kind": "calledByWorkflow"}, witness, wait) for n in range(JOBS)),
    ]
    jobs = [
        {"name": f"J{n}", "schedule": "* * * * *", "catchUp": n % 2 == 0}
        | {"action": {"kind": "workflow", "workflow": f"witness-{n}", "parameters": {"job": f"j{n}"}}}
        for n in range(JOBS)
    ]
    tags = [{"path": path, "type": "int", "initial": 0} for path in ("Beat", "Out", "Count")]
    return {"timeZone": "UTC", "tags": tags, "workflows": workflows, "jobs": jobs}


class Trial:
    def __init__(self, folder: Path, session: aiohttp.ClientSession, seed: int) -> None:
        self.figures: Counter[str] = Counter()
        self.broken: set[str] = set()
        self._folder, self._session, self._chance = folder, session, random.Random(seed)
        self._numbers = count(1)
        self._url, self._start_s = "", 1.0
        # What the API has confirmed.
        self._count = self._last_id = 0
        self._tags: dict[str, bool] = {}
        self._runs: list[dict[str, Any]] = []
        # What was found in the records.
        self._checked_times: set[tuple[str, str]] = set()
        self._cut_off: set[int] = set()

    async def api(self, method: str, path: str, body: Any = None) -> Any:
        token = (self._folder / "data" / "admin.token").read_text().strip()
        async with self._session.request(
            method, f"{self._url}/api/v1{path}", json=body, headers={"Authorization": f"Bearer {token}"}
        ) as response:
            if not response.ok:
                self.broken.add(f"{method} {path} answered {response.status}: {await response.text()}")
            return None if response.status == 204 or not response.ok else await response.json()

    async def listed(self, path: str, name: str) -> list[dict[str, Any]]:
        found, position = [], ""
        while True:
            page = await self.api("GET", f"{path}&limit=1000{position}")
            found += page[name]
            if not (page.get("nextAfter") or page.get("nextBefore")):
                return found
            position = (
                f"&after={page['nextAfter']}" if "nextAfter" in page else f"&before={page['nextBefore']}"
            )

    def witnessed(self) -> list[tuple[str, str]]:
        file = self._folder / "data" / "files" / "ran.jsonl"
        rows = map(json.loads, file.read_text().splitlines() if file.exists() else ())
        return [(row["job"], row["due"]) for row in rows]

    async def round(self, *, is_last: bool = False) -> None:
        ran = self.witnessed()
        latest = datetime.fromisoformat(max(due for _, due in ran)).timestamp() if ran else FIRST_START
        is_set_back = self._chance.random() < SHARE_SET_BACK
        start = latest + self._chance.uniform(*(-150, -30) if is_set_back else (0, 200))
        command = ("-m", "bench.crashes", "--serve", str(self._folder), str(start))
        began, load = time.monotonic(), []
        with (self._folder / "log").open("a") as log:
            process = await asyncio.create_subprocess_exec(
                sys.executable, *command, stdout=asyncio.subprocess.PIPE, stderr=log, cwd=machine.ROOT
            )
        try:
            if self._url and not is_last and self._chance.random() < SHARE_KILLED_WHILE_STARTING:
                self.figures["kills about the time of the start"] += 1
                return await asyncio.sleep(self._start_s * self._chance.uniform(0.6, 1.1))
            assert process.stdout is not None
            if "running at" not in (line := (await process.stdout.readline()).decode()):
                raise SystemExit(f"The service did not start:\n{(self._folder / 'log').read_text()[-2000:]}")
            self._url, self._start_s = line.split()[4].rstrip("."), time.monotonic() - began
            await self.check(ran)
            if not is_last:
                changes = (self.write_value, self.define_tag, self.run_by_hand)
                load = [asyncio.create_task(_until_killed(change)) for change in changes]
                await asyncio.sleep(self._chance.uniform(0, LONGEST_LOAD_S))
        finally:
            process.kill()
            await asyncio.gather(process.wait(), *load)

    async def write_value(self) -> None:
        if await self.api("PUT", "/tags/Count/value", {"value": (number := next(self._numbers))}):
            self._count = number
            self.figures["confirmed writes"] += 1

    async def define_tag(self) -> None:
        """A tag whose request was cut off may exist or not, so it is not in `_tags`."""
        await self.api("POST", "/tags", {"path": (path := f"Made{next(self._numbers)}")})
        if is_deleted := self._chance.random() < 0.7:
            await self.api("DELETE", f"/tags/{path}")
        self._tags[path] = not is_deleted
        self.figures["confirmed changes of definitions"] += 1 + is_deleted

    async def run_by_hand(self) -> None:
        run = await self.api(
            "POST", "/workflows/by-hand/run", {"parameters": {"number": next(self._numbers)}}
        )
        if run["id"] <= self._last_id:
            self.broken.add(f"the id {run['id']} came after {self._last_id}")
        self._last_id = run["id"]
        self._runs.append(run)
        self.figures["confirmed runs"] += 1

    async def check(self, ran: list[tuple[str, str]]) -> None:
        if (value := (await self.api("GET", "/tags/Count"))["value"]) < self._count:
            self.broken.add(f"Count is {value}, and {self._count} was confirmed")
        present = {tag["path"] for tag in await self.listed("/tags?", "tags")}
        for path, is_wanted in self._tags.items():
            if (path in present) != is_wanted:
                self.broken.add(f"the tag {path} {'is lost' if is_wanted else 'has come back'}")

        stored = {run["id"]: run for run in await self.listed("/runs?workflow=by-hand", "runs")}
        for run in self._runs[-1000:]:  # Retention keeps 2,000, confirmed or not.
            if stored.get(run["id"]) != {name: run[name] for name in run if name != "detail"}:
                self.broken.add(f"the run {run['id']} is lost or altered")
        await self.run_by_hand()
        for run in await self.listed("/runs?outcome=running", "runs"):
            if run["id"] < self._last_id - IDS_OF_ONE_LIFE:
                self.broken.add(f"the run {run['id']} is still running")

        self.broken |= {
            f"{job} ran twice for {due}" for (job, due), times in Counter(ran).items() if times > 1
        }
        of_jobs = (await self.api("GET", "/cron/runs?limit=1000"))["runs"]
        made = [run for run in of_jobs if run["outcome"] not in ("missed", "skipped")]
        recorded = Counter((run["job"], run["scheduledFor"]) for run in made)
        for job, due in set(ran) - self._checked_times:
            if recorded[job, due] != 1:
                self.broken.add(f"{job} ran for {due}, and has {recorded[job, due]} records of it")
        self._checked_times = set(ran)
        self.figures["cron runs"] = len(ran)
        self._cut_off |= {run["id"] for run in made if "unexpectedly" in (run["error"] or "")}
        self.figures["cron runs that a kill cut off"] = len(self._cut_off)


async def _until_killed(change: Callable[[], Awaitable[None]]) -> None:
    with suppress(aiohttp.ClientError):
        while True:
            await change()


async def crash(folder: Path, rounds: int, seed: int) -> Trial:
    (folder / "plant.json").write_text(json.dumps(plant()))
    async with aiohttp.ClientSession() as session:
        trial = Trial(folder, session, seed)
        for _ in range(rounds):
            await trial.round()
            trial.figures["kills"] += 1
        await trial.round(is_last=True)
    trial.broken |= {line for line in (folder / "log").read_text().splitlines() if " ERROR " in line}
    return trial


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(Path(options.serve[0]), float(options.serve[1]))
    with tempfile.TemporaryDirectory() as folder:
        trial = asyncio.run(crash(Path(folder), options.rounds, options.seed))
    for name, figure in sorted(trial.figures.items()):
        print(f"{name}: {figure}")
    print(f"broken promises: {len(trial.broken)}", *sorted(trial.broken)[:50], sep="\n")
    sys.exit(bool(trial.broken))


if __name__ == "__main__":
    main()
