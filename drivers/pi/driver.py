"""One connection's life: whether PI is there, and a poller for each stream that is in use."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

from tagwright.drivers.driver import Driver, Host, Offline
from tagwright.drivers.pi.archive import Archive
from tagwright.drivers.pi.client import Client
from tagwright.drivers.pi.errors import TOO_MANY_REQUESTS, UNAUTHORIZED, Rejected, Trouble
from tagwright.drivers.pi.poller import Poller
from tagwright.drivers.pi.spec import PiDevice
from tagwright.drivers.pi.subscription import Subscription
from tagwright.drivers.pi.tags import StreamTags
from tagwright.drivers.pi.updates import Updates
from tagwright.drivers.point import INTEGER_RANGES, Point
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import Message

PROBE_AFTER_S = 10.0
PROBE_GAP_S = 0.5
SIGN_IN_AGAIN_S = 60.0  # A domain locks an account that is tried too often.
STREAMS_PER_PHASE = 64  # Their markers fit in one request.
PHASE_STEP_S = 0.381966  # The golden section spreads any number of phases evenly over a second.


class PiDriver(Driver):
    def __init__(self, spec: PiDevice, points: Sequence[Point], host: Host) -> None:
        self.spec = spec
        self._host = host
        self._client = Client(spec, host)
        self.archive = Archive(self._client)
        self._updates = Updates(self._client, host.clock, self._spawn)
        self._points: defaultdict[str, list[Point]] = defaultdict(list)
        for point in points:
            self._points[point.address or ""].append(point)
        self._subscriptions: dict[str, Subscription] = host.shared.setdefault((PiDriver, spec.name), {})
        self._pollers: dict[str, Poller] = {}
        self._phases: Counter[int] = Counter()
        self._listening = False
        self._tasks: set[asyncio.Task[None]] = set()
        self._failed: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()

    async def connect(self) -> None:
        await self._client.open()
        await self._probe()
        self._spawn(self._watch())
        for name, subscription in list(self._subscriptions.items()):
            if name not in self.spec.streams_by_name or not (subscription.listener or name in self._points):
                del self._subscriptions[name]
        for name in self.spec.streams_by_name:
            if name in self._points or name in self._subscriptions:
                self._add_poller(name)
        # Only the tags' first values: a run that an event started now could not yet write to this device.
        endings: list[asyncio.Future[Any]] = [self._spawn(self._read_tags()), self._failed]
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        if self._failed.done():
            raise self._failed.result()

    async def _read_tags(self) -> None:
        await asyncio.gather(*(poller.read_tags() for poller in self._pollers.values()))

    async def listen(self) -> None:
        for name in self._pollers:
            self._spawn(self._poll(name))
        self._listening = True
        raise await asyncio.shield(self._failed)

    def subscribe(self, name: str, listener: Callable[[Message], None]) -> Subscription:
        """It lasts, through later drivers too, until it is released."""
        if name not in self._pollers:
            self._add_poller(name)
            if self._listening:
                self._spawn(self._poll(name))
        self._subscriptions[name].listener = listener
        return self._subscriptions[name]

    def _add_poller(self, name: str) -> None:
        stream, host = self.spec.streams_by_name[name], self._host
        subscription = self._subscriptions.setdefault(name, Subscription())
        subscription.point_at(self.spec.url, stream.pi_path)
        tags = StreamTags(self._points.get(name, ()), host.report)
        self._pollers[name] = Poller(stream, subscription, tags, self._updates, self.archive, host.clock)

    async def _poll(self, name: str) -> None:
        """Groups take turns within the second, or the last one's events would wait for all the others."""
        phase = next(number for number in count() if self._phases[number] < STREAMS_PER_PHASE)
        self._phases[phase] += 1
        await self._pollers[name].keep_up(phase * PHASE_STEP_S % 1)
        self._phases[phase] -= 1
        del self._pollers[name], self._subscriptions[name]

    async def _watch(self) -> None:
        """One failed request may be one stream's fault. The server is offline if its home page fails too."""
        client, clock = self._client, self._host.clock
        while True:
            with suppress(TimeoutError):
                async with clock.timeout(client.heard_at + PROBE_AFTER_S - clock.monotonic()):
                    await client.doubt.wait()
            if client.doubt.is_set() or clock.monotonic() - client.heard_at >= PROBE_AFTER_S:
                client.doubt.clear()
                await self._probe()
            await clock.sleep(PROBE_GAP_S)

    async def _probe(self) -> None:
        try:
            await self._client.request("probe", "GET", "")
        except Trouble as trouble:
            if trouble.status != TOO_MANY_REQUESTS:
                pause_s = SIGN_IN_AGAIN_S if trouble.status == UNAUTHORIZED else self._client.held_s
                raise Offline(str(trouble), retry_after_s=pause_s) from None
        except Rejected as rejected:
            if not await self._knows_a_stream():
                raise Offline(f"{rejected} at {self.spec.url}: check the url and the user's rights") from None

    async def _knows_a_stream(self) -> bool:
        """A gateway in front of PI may pass on the data routes alone."""
        for stream in self.spec.streams[:3]:
            with suppress(Refusal):
                return bool(await self._updates.resolve(stream.pi_path, alone=True))
        return False

    async def write(self, point: Point, value: Any) -> Any:
        name = point.address or ""
        raw = point.to_raw(value, whole=point.type in INTEGER_RANGES)
        try:
            async with self.archive.stream(self.spec.streams_by_name[name].pi_path) as web_id:
                await self.archive.write(web_id, raw)
        finally:
            self._pollers[name].tags.doubt()
        return point.to_engineering(raw)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        try:
            await asyncio.gather(*self._tasks, return_exceptions=True)
        finally:
            await self._client.close()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_ended)
        return task

    def _task_ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        if not task.cancelled() and (error := task.exception()) is not None and not self._failed.done():
            self._failed.set_result(error)
