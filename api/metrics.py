"""Figures for Prometheus, gathered when it asks. No label names a tag, a workflow or a user."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from tagwright.actors.alarm.section import needing_attention
from tagwright.actors.alarm.spec import SEVERITIES
from tagwright.actors.causes import RUNNERS
from tagwright.actors.mesh.actor import Mesh
from tagwright.actors.outbox.outbox import Outbox
from tagwright.actors.plant.plant import Plant
from tagwright.actors.records.shape import OUTCOME, RUNNING
from tagwright.runtime.messages import Message
from tagwright.runtime.topic import Listener

if TYPE_CHECKING:
    from prometheus_client import Metric

MAX_DEVICES_NAMED = 200
COUNTED_AT_ONCE = 2000


class Figure(NamedTuple):
    """A counter if its name ends in `_total`, else a gauge."""

    name: str
    help: str
    values: float | Mapping[str, float]
    label: str = "kind"


class Metrics:
    def __init__(self, plant: Plant) -> None:
        self.responses: Counter[str] = Counter()
        self._plant = plant
        self._earlier_records = plant.store.history.count
        self._failed = Counter(dict.fromkeys(RUNNERS, 0))
        self._last_sums: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._turn = asyncio.Lock()
        plant.runs.failures.subscribe(Listener(self._count_failure))

    def _count_failure(self, message: Message) -> None:
        self._failed[message[1].partition("/")[0]] += 1

    async def text(self) -> bytes:
        async with self._turn:
            figures = [*self._of_plant(), *self._of_alarms(), await self._of_tags(), *await self._of_actors()]
        return await asyncio.to_thread(_exposed, figures)  # The first time, that imports the library.

    def _of_plant(self) -> Iterator[Figure]:
        plant, store = self._plant, self._plant.store
        store.history.seal()
        records = store.history.count - self._earlier_records
        running = sum(record[OUTCOME] == RUNNING for _, record in store.tables["open runs"].items())
        definitions = {section: len(specs) for section, specs in plant.specs.items()}
        online = {name: bool(device.online) for name, device in plant.devices.items()}
        named = dict(islice(online.items(), MAX_DEVICES_NAMED))
        yield Figure("definitions", "Definitions, by section", definitions, "section")
        yield Figure("device_online", "Whether a device is connected", named, "device")
        yield Figure("devices_offline", "Devices that are not connected", len(online) - sum(online.values()))
        yield Figure("records_total", "Run records, audit entries and changes of alarms", records)
        mesh = plant.service(Mesh)
        if plant.settings.mesh is not None:
            reachable = {peer.spec.name: peer.reason is None for peer in mesh.peers.values()}
            yield Figure("peer_online", "Whether a paired appliance can be reached", reachable, "peer")
            yield Figure("mesh_dropped_total", "Envelopes that were refused", dict(mesh.dropped), "reason")
        yield Figure("runs_failed_total", "Runs that failed", dict(self._failed))
        yield Figure("runs_waiting", "Runs that wait for a delay, a device, a script or a reply", running)
        yield Figure(
            "finally_owed", "Runs whose finally steps are owed", sum(map(len, plant.runs.owed.values()))
        )
        outbox = plant.service(Outbox)
        yield Figure("outbox_waiting", "Items in the outbox", outbox.waiting)
        yield Figure("outbox_held_up", "Destinations that items wait for in vain", len(outbox.held_up()))
        yield Figure("outbox_delivered_total", "Items that the outbox delivered", outbox.delivered)
        yield Figure("outbox_given_up_total", "Items that the outbox gave up on", outbox.given_up)
        yield Figure("dispatcher_backlog", "Deliveries that wait for their turn", len(plant.dispatcher.queue))
        yield Figure("store_lag_seconds", "How long the last commit's oldest change waited", store.lag_s)
        yield Figure("store_degraded", "Whether the disk is failing", store.problem is not None)
        yield Figure("http_responses_total", "Answers of the API", dict(self.responses), "status")

    def _of_alarms(self) -> Iterator[Figure]:
        active: dict[str, int] = dict.fromkeys(SEVERITIES, 0)
        unacknowledged = active.copy()
        for actor in needing_attention(self._plant):
            active[actor.alarm.severity] += actor.state.active
            unacknowledged[actor.alarm.severity] += not actor.state.acknowledged
        yield Figure("alarms_active", "Alarms that are active", active, "severity")
        yield Figure(
            "alarms_unacknowledged", "Alarms that nobody has acknowledged", unacknowledged, "severity"
        )

    async def _of_tags(self) -> Figure:
        qualities = Counter({"good": 0, "uncertain": 0, "bad": 0})
        for tags in _in_parts(list(self._plant.tags.values())):
            qualities.update([tag.sample[1] for tag in tags])
            await asyncio.sleep(0)
        return Figure("tags", "Tags, by quality", qualities, "quality")

    async def _of_actors(self) -> list[Figure]:
        supervisor = self._plant.supervisor
        sums: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0, 0, 0, 0])
        for actors in _in_parts(list(supervisor.actors.values())):
            for actor in actors:
                of_kind, mailbox = sums[actor.path.partition("/")[0]], actor.mailbox
                of_kind[0] += 1
                of_kind[1] += mailbox.waiting
                of_kind[2] += mailbox.handled
                of_kind[3] += mailbox.dropped
            await asyncio.sleep(0)
        for path, failures in supervisor.failures.items():
            sums[path.partition("/")[0]][4] += failures.count
        count, waiting, handled, dropped, restarts = (
            {kind: of_kind[column] for kind, of_kind in sums.items()} for column in range(5)
        )
        return [
            Figure("actors", "Actors", count),
            Figure("messages_waiting", "Messages in mailboxes", waiting),
            self._rising("messages_handled_total", "Messages that actors handled", handled),
            self._rising("messages_dropped_total", "Messages that mailboxes dropped", dropped),
            self._rising("actor_restarts_total", "Restarts of actors after an internal error", restarts),
        ]

    def _rising(self, name: str, help_text: str, sums: Mapping[str, int]) -> Figure:
        """A sum falls when an actor is removed, which Prometheus would take for a new start from zero."""
        totals, last = self._totals[name], self._last_sums[name]
        totals.update({kind: max(value - last[kind], 0) for kind, value in sums.items()})
        self._last_sums[name] = Counter(sums)
        return Figure(name, help_text, dict(totals))


def _in_parts(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[at : at + COUNTED_AT_ONCE] for at in range(0, len(items), COUNTED_AT_ONCE))


class _Collected(NamedTuple):
    families: list["Metric"]

    def collect(self) -> list["Metric"]:
        return self.families


def _exposed(figures: list[Figure]) -> bytes:
    from prometheus_client import PROCESS_COLLECTOR, generate_latest
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    families = list(PROCESS_COLLECTOR.collect())
    for name, help_text, values, label in figures:
        make = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        if isinstance(values, Mapping):
            families.append(family := make(f"tagwright_{name}", help_text, labels=[label]))
            for key, value in values.items():
                family.add_metric([key], value)
        else:
            families.append(make(f"tagwright_{name}", help_text, value=values))
    return generate_latest(_Collected(families))
