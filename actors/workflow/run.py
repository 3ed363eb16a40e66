"""What the steps of one run share."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any

from tagwright.actors.causes import Cause
from tagwright.actors.expressions import World
from tagwright.actors.outage import DeviceTrouble
from tagwright.actors.records.shape import clipped
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import FrozenMap

if TYPE_CHECKING:
    from tagwright.actors.device import DeviceActor
    from tagwright.actors.workflow.chain import Chain

# The run's first variables, what led to it, and both packed for its record.
Event = tuple[Mapping[str, Any], Cause, bytes]

# A step gives None if it is done, and something to await if it has to wait. It fails with a `Refusal`.
Step = Callable[["Run"], Awaitable[object] | None]

BUILT_IN_NAMES = frozenset({
    "tag", "tags", "tagInfo", "quality", "now", "range", "trigger", "$trigger", "writeTag", "messages",
    "workflows", "console", "event", "messageName", "messageHops", "fromPeer",
})  # fmt: skip


def as_variables(given: Mapping[str, Any]) -> FrozenMap:
    """A payload or parameters, less what only the runtime may set. `quality` is both data and a function."""
    return FrozenMap(
        {name: given[name] for name in given if name not in BUILT_IN_NAMES or name in _ALSO_DATA}
    )


_ALSO_DATA = ("quality", "range", "now")


class Stopped(Exception):
    """A step has ended the run, and well."""


class Aborted(Refusal):
    """The run ends badly here, whatever `onError` and `retry` say."""


class Cancelled(Aborted):
    pass


class Run:
    """One is reused after a run that never waited and never touched `progress`."""

    __slots__ = ("cause", "chain", "event", "rare", "started", "ticket", "trail", "variables", "world")

    chain: "Chain"
    event: Event
    ticket: int | None
    variables: Mapping[str, Any]
    cause: Cause
    started: float
    trail: list[Any]

    def __init__(self, world: World) -> None:
        self.world = world
        self.rare: Progress | None = None

    @property
    def progress(self) -> "Progress":
        if self.rare is None:
            self.rare = Progress()
        return self.rare

    def trigger(self) -> Mapping[str, Any]:
        spec, kind = self.chain.trigger, self.chain.kind
        return FrozenMap(self.event[0], kind=spec.kind if spec else kind, label=spec.label if spec else kind)

    async def take(self, steps: Step) -> None:
        """Go on with these steps, after a pause or a wait."""
        progress = self.progress
        progress.check_cancelled()
        progress.is_pausing = False
        if (waiting := steps(self)) is not None:
            if progress.on_wait is not None:
                progress.on_wait()
            await waiting

    def assign(self, values: Mapping[str, Any]) -> None:
        # A new map each time, because the first one is shared with all runs of the same event.
        self.variables = FrozenMap({**self.variables, **values})

    def keep(self, address: str, name: str | None, result: Any) -> None:
        """A step's result, for the record and under the step's `as`."""
        self.trail.append((f"{address} =", clipped(result)))
        if name is not None:
            self.assign({name: result})

    def note_failure(self, address: str, error: Refusal) -> None:
        self.trail.append((f"{address} !", str(error)))
        if isinstance(error, DeviceTrouble):
            self.progress.trouble = error
            if error.device not in self.progress.troubled:
                self.progress.troubled += (error.device,)

    def branch(self) -> "Run":
        """The same run, with variables of its own."""
        branch = Run(self.world)
        self.rare = self.progress
        for name in Run.__slots__:
            setattr(branch, name, getattr(self, name))
        return branch


class Progress:
    """What only some runs need."""

    __slots__ = (
        "away", "cancelled", "fields", "is_pausing", "iterations", "on_wait", "parameters", "replied",
        "trouble", "troubled",
    )  # fmt: skip

    def __init__(self) -> None:
        self.fields: dict[str, Any] = {}
        """Further fields of the record, such as `value`."""
        self.parameters: Mapping[str, Any] | None = None
        self.replied = False
        self.iterations = 0
        self.cancelled: str | None = None
        self.trouble: DeviceTrouble | None = None
        """The last time that a device made a step fail."""
        self.troubled: tuple[DeviceActor, ...] = ()
        """All devices that did."""
        self.away: tuple[DeviceActor, ...] = ()
        """The devices that were offline when this attempt at `finally` began."""
        self.is_pausing = False
        """It only waits for the disk or lets others have a turn, which does not make its workflow busy."""
        self.on_wait: Callable[[], None] | None = None

    def check_cancelled(self) -> None:
        if self.cancelled is not None:
            raise Cancelled(self.cancelled)

    def between_steps(self) -> None:
        """A run that has waited calls this before it goes on."""
        self.check_cancelled()
        if self.on_wait is not None:
            self.on_wait()
