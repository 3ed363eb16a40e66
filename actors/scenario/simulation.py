"""A plant in a made-up world, one step of a scenario at a time."""

import asyncio
import shutil
from collections.abc import Callable, Coroutine
from datetime import datetime
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from tagwright.actors.alarm.section import acknowledge
from tagwright.actors.appliance import Appliance
from tagwright.actors.causes import root
from tagwright.actors.connection import driver_maker
from tagwright.actors.cron.section import run_job
from tagwright.actors.mesh.actor import way_to_peers
from tagwright.actors.messaging import Messages
from tagwright.actors.outbox.mailer import Mailer
from tagwright.actors.plant.loader import LoadedPlant
from tagwright.actors.plant.plant import Plant
from tagwright.actors.plant.section import specs_of
from tagwright.actors.scenario.devices import Machine
from tagwright.actors.scenario.expectations import Mismatch, mismatches
from tagwright.actors.scenario.format import Expectation, PiEvent, Restart, Running, Step
from tagwright.actors.scenario.historian import Historian
from tagwright.actors.scenario.mail import StandInMailer
from tagwright.actors.scenario.peers import StandInPeers
from tagwright.actors.scenario.web import StandInWeb
from tagwright.actors.scenario.witness import Witness
from tagwright.actors.web_client import WebClient, header_revealer
from tagwright.actors.workflow.calls import Call
from tagwright.drivers.pi.spec import PiDevice
from tagwright.drivers.point import Quality
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import Message, freeze
from tagwright.runtime.topic import Listener
from tagwright.runtime.virtual_clock import VirtualClock

SCENARIO = root("user/scenario")
# The store is the real one, and in memory its commits do not wait for a disk.
IN_MEMORY = Path("/dev/shm")


class StepFailed(Exception):
    def __init__(self, step: Step, mismatches: list[Mismatch], refusal: str | None = None) -> None:
        self.step, self.mismatches, self.refusal = step, mismatches, refusal


class _Rehearsal(Appliance):
    def __init__(
        self, source: Path, data: Path, clock: VirtualClock, furnish: Callable[[Plant], None]
    ) -> None:
        super().__init__(source, data, clock=clock)
        self._furnish_with = furnish

    def _furnish(self) -> None:
        self._furnish_with(self.plant)


class Simulation:
    def __init__(self, source: Path, loaded: LoadedPlant, start: datetime) -> None:
        self.specs = specs_of(loaded.entries)
        self._source = source
        self._zone = loaded.settings.zone()
        self.clock = VirtualClock(self._in_zone(start).isoformat())
        self.witness = Witness(self.clock, self._zone)
        self.appliance: Appliance | None = None
        self._web = StandInWeb(self.clock, self.witness.saw_request)
        self._mailer = StandInMailer(self.witness.saw_email)
        mesh = loaded.settings.mesh
        self._peers = StandInPeers(peer.name for peer in (mesh and mesh.peers) or ())
        self._machines = {name: self._machine_for(spec) for name, spec in self.specs["devices"].items()}
        self._watched: set[str] = set()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._lives = count()

    def _in_zone(self, moment: datetime) -> datetime:
        return moment if moment.tzinfo else moment.replace(tzinfo=self._zone)

    def _machine_for(self, spec: Any) -> Machine:
        callbacks = self.witness.saw_write, self.witness.saw_request
        if not isinstance(spec, PiDevice):
            return Machine(*callbacks)
        points = [tag for tag in self.specs["tags"].values() if tag.device == spec.name]
        return Historian(spec, points, self.clock.now(), *callbacks)

    async def __aenter__(self) -> Self:
        self._folder = TemporaryDirectory(prefix="tagwright-", dir=IN_MEMORY if IN_MEMORY.is_dir() else None)
        self._data = Path(self._folder.name, str(next(self._lives)))
        await self._start()
        return self

    async def __aexit__(self, *_: object) -> None:
        with self._folder:
            if self.appliance is not None:
                await self._pull_the_plug()

    @property
    def plant(self) -> Plant:
        if self.appliance is None:
            raise Refusal("this cannot be done while the service is down")
        return self.appliance.plant

    def watch(self, path: str) -> None:
        """From now on, note the writes to a memory tag too. Those to devices always are."""
        if path not in self._watched and self.specs["tags"][path].device is None:
            self._watched.add(path)
            self._listen_to(path)

    def _listen_to(self, path: str) -> None:
        def on_update(update: Message) -> None:
            variables, cause, _ = update[2]
            if cause[0] != SCENARIO[0]:
                self.witness.saw_write(path, variables["value"])

        self.plant.tag(path).updates.subscribe(Listener(on_update))

    async def _start(self) -> None:
        self.appliance = await _Rehearsal(self._source, self._data, self.clock, self._furnish).__aenter__()
        for path in sorted(self._watched):
            self._listen_to(path)
        await self.clock.advance(0)

    def _furnish(self, plant: Plant) -> None:
        plant.settings = plant.settings.model_copy(update={"mesh": None})
        plant.stand_in(driver_maker, lambda spec, *rest: self._machines[spec.name].make_driver(spec, *rest))
        plant.stand_in(WebClient, self._web)
        plant.stand_in(Mailer, self._mailer)
        plant.stand_in(way_to_peers, self._peers)
        plant.stand_in(header_revealer, lambda headers: {name: str(headers[name]) for name in headers})
        plant.store.history.observer = self.witness.saw_closed
        self.witness.next_id = plant.runs.next_id

    async def _pull_the_plug(self) -> None:
        """Nothing that the service does from here on reaches a machine or is seen, and no time passes."""
        plant, appliance = self.plant, self.appliance
        assert appliance is not None
        plant.store.history.observer, plant.stopping, self.appliance = None, True, None
        for task in self._tasks:
            task.cancel()
        for machine in self._machines.values():
            machine.disconnect()
        await plant.supervisor.stop_all(1)
        await appliance.__aexit__(None, None, None)

    async def _restart(self, restart: Restart) -> None:
        if restart.crash:
            await self.plant.store.commit()
            before, self._data = self._data, self._data.with_name(str(next(self._lives)))
            shutil.copytree(before, self._data)
            await self._pull_the_plug()
            shutil.rmtree(before)
        else:
            plant, appliance, self.appliance = self.plant, self.appliance, None
            assert appliance is not None
            await appliance.__aexit__(None, None, None)
            plant.store.history.seal()
        for step in restart.meanwhile:
            await self.take(step)
        await self.clock.advance(restart.down_for)
        self.witness.note("the service starts")
        await self._start()

    async def take(self, step: Step) -> None:
        """Take a step, and let everything happen that follows from it at that moment."""
        try:
            await self._take(step)
        except Refusal as refusal:
            self._look()
            raise StepFailed(step, [], str(refusal)) from None
        await self.clock.advance(0)

    def _look(self) -> None:
        if self.appliance is not None:
            self.plant.store.history.seal()
            self.witness.saw_open(self.plant.runs.open_records())

    async def _take(self, step: Step) -> None:
        note = self.witness.note
        if step.set is not None:
            note("set {}", step.set)
            for path, value in step.set.items():
                self._set(path, value)
        elif step.advance is not None:
            await self.clock.advance(step.advance)
        elif step.quality is not None:
            note("quality {}", step.quality)
            for path, quality in step.quality.items():
                self._set_quality(path, quality)
        elif device := step.online or step.offline:
            note("online {}" if step.online else "offline {}", device)
            self._set_reachable(device, step.online is not None)
        elif step.message is not None:
            note("message {}", step.message.name)
            self.plant.service(Messages).send(step.message.name, freeze(step.message.payload), SCENARIO)
        elif step.run is not None:
            note("run {}", step.run.id)
            self._run(step.run)
        elif step.acknowledge is not None:
            await acknowledge(self.plant, step.acknowledge, SCENARIO)
        elif step.pi_event is not None:
            note("piEvent {} {}", step.pi_event.stream, step.pi_event.value)
            self._emit(step.pi_event)
        elif step.http is not None:
            self._web.answer_with(step.http)
        elif step.smtp is not None:
            self._mailer.server = step.smtp
        elif step.peer is not None:
            self._peers.answers[step.peer.name] = step.peer
        elif step.step_clock is not None:
            self.clock.step_wall(step.step_clock)
            note("the wall clock is stepped by {} s", step.step_clock)
        elif step.restart is not None:
            note("the service crashes" if step.restart.crash else "the service stops")
            await self._restart(step.restart)
        elif step.repeat is not None:
            for _ in range(step.repeat.times):
                for inner in step.repeat.steps:
                    await self.take(inner)
        elif step.expect is not None:
            self._look()
            if wrong := list(mismatches(step.expect, self.plant, self.witness)):
                raise StepFailed(step, [await self._explained(each, step.expect) for each in wrong])

    async def _explained(self, mismatch: Mismatch, expectation: Expectation) -> Mismatch:
        if mismatch.at[0] != "runs" or self.appliance is None:
            return mismatch
        owner = next(owner for owner, counts in expectation.runs.items() if counts is mismatch.expected)
        return mismatch._replace(why=(await self.appliance.why(owner))["sentences"])

    def _set(self, path: str, value: Any) -> None:
        spec = self.specs["tags"][path]
        if spec.device is None:
            self.plant.write(path, value, SCENARIO)
            return
        try:
            self._machines[spec.device].set(path, spec.converter()(value), "good")
        except TypeError as error:
            raise Refusal(f"{path} takes {error}") from None

    def _set_quality(self, path: str, quality: Quality) -> None:
        if (device := self.specs["tags"][path].device) is None:
            raise Refusal(f"{path} is a memory tag, and only a device can spoil a quality")
        value, _ = self._machines[device].readings.get(path, (None, None))
        if value is None and quality != "bad":
            raise Refusal(f"{path} has no value yet: set one first")
        self._machines[device].set(path, value, quality)

    def _set_reachable(self, name: str, reachable: bool) -> None:
        machine = self._machines[name]
        machine.reachable = reachable
        if not reachable:
            machine.disconnect()
        elif self.appliance is not None and machine.driver is None:
            device = self.plant.devices[name]
            device.define(device.spec)  # which connects at once

    def _run(self, running: Running) -> None:
        kind, _, key = running.id.partition("/")
        if kind == "job":
            self._in_background(run_job(self.plant, key, SCENARIO))
        elif kind == "alarm":
            raise Refusal("an alarm cannot be run: set its tag instead")
        else:
            Call(self.plant.workflows[running.id], "skip").start(
                freeze(running.parameters), SCENARIO, requestedBy="scenario"
            )

    def _in_background(self, work: Coroutine[Any, Any, Any]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    def _emit(self, event: PiEvent) -> None:
        historian = self._machines[event.connection]
        assert isinstance(historian, Historian)
        historian.emit(
            event, self._in_zone(event.timestamp).timestamp() if event.timestamp else self.clock.now()
        )
