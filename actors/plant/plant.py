"""The running plant: what all its actors share."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tagwright.actors.causes import Cause, is_audited
from tagwright.actors.plant.settings import Settings
from tagwright.actors.records.audit import AuditLog
from tagwright.actors.records.runs import RunLog, retention_by_class
from tagwright.actors.suggestions import nearest
from tagwright.runtime.clock import Clock
from tagwright.runtime.dispatcher import Dispatcher
from tagwright.runtime.errors import NotFound, Refusal, Unavailable
from tagwright.runtime.store import Store
from tagwright.runtime.supervisor import Supervisor
from tagwright.runtime.topic import Topic

if TYPE_CHECKING:
    import asyncio

    from tagwright.actors.device import DeviceActor
    from tagwright.actors.tag import TagActor
    from tagwright.actors.workflow.actor import WorkflowActor

S = TypeVar("S")


class Plant:
    def __init__(
        self, settings: Settings, data_folder: Path, store: Store, clock: Clock, strict: bool
    ) -> None:
        self.settings_changed: list[Callable[[], None]] = []
        """Called in each reload, once `settings` and `zone` are the new ones."""
        self.data_folder = data_folder
        self.store = store
        self.take_settings(settings)
        self.clock = clock
        self.started_at = clock.now()
        self.dispatcher = Dispatcher(store)
        self.supervisor = Supervisor(clock, self.dispatcher, strict=strict)
        self.runs = RunLog(store, clock, self.dispatcher)
        self.audit = AuditLog(store, clock)

        self.specs: dict[str, dict[str, Any]] = {}
        self.devices: dict[str, DeviceActor] = {}
        self.tags: dict[str, TagActor] = {}
        self.workflows: dict[str, WorkflowActor] = {}
        """By actor path: `workflow/ID`, `handler/ID` for message handlers, and `alarm/ID`."""

        self.lifecycle = Topic(self.dispatcher)
        """`("started",)` once all is running, and `("shutdown",)` when it is the shutdown chains' turn."""
        self.stopping = False
        self.on_stopping: list[Callable[[], None]] = []
        """Called first in a stop, by whatever must take no more events."""
        self.on_close = AsyncExitStack()
        """Unwound after the last run has ended, while the store is still open."""
        self.file_work: set[asyncio.Future[None]] = set()
        """One for each step that waits for a file."""
        self._services: dict[Any, Any] = {}

    def take_settings(self, settings: Settings) -> None:
        self.settings, self.zone = settings, settings.zone()
        self.store.retention.update(retention_by_class(settings.retention))
        self.store.pacing.max_lag_s = settings.storage.max_lag_ms / 1000
        for follow in self.settings_changed:
            follow()

    @property
    def name(self) -> str:
        return self.settings.name

    def service(self, make: Callable[["Plant"], S]) -> S:
        """The plant's one instance of something that only some plants need, made at its first use."""
        if make not in self._services:
            self._services[make] = make(self)
        service: S = self._services[make]
        return service

    def stand_in(self, make: Callable[["Plant"], object], instead: object) -> None:
        """Put something else in a service's place, before its first use."""
        self._services[make] = instead

    def check_running(self) -> None:
        if self.stopping:
            raise Unavailable("the service is stopping")

    def tag(self, path: str) -> "TagActor":
        try:
            return self.tags[path]
        except KeyError:
            raise NotFound(f'there is no tag "{path}"{nearest(path, self.tags)}') from None

    def value_of(self, path: str) -> Any:
        return self.tag(path).usable_value()

    def quality_of(self, path: str) -> str:
        return self.tag(path).sample[1]

    def write(self, path: str, value: Any, cause: Cause) -> "asyncio.Future[None] | None":
        """Write a frozen value. Gives a future if that has to wait, as it does for a device."""
        tag = self.tags.get(path)
        # Writes to a device are audited on their way to it, whoever makes them.
        audit_here = (tag is None or tag.device is None) and is_audited(cause)

        def audit(error: BaseException | str | None) -> None:
            self.audit.note(cause, "tag.write", path, value=value, error=str(error) if error else None)

        message = ("write", value, cause, self.clock.now())
        try:
            waiting: asyncio.Future[None] | None = self.tag(path).mailbox.call(message)
        except Refusal as refusal:
            if audit_here:
                audit(refusal)
            raise
        if audit_here and waiting is None:
            audit(None)
        elif audit_here and waiting is not None:
            waiting.add_done_callback(
                lambda done: audit("cancelled" if done.cancelled() else done.exception())
            )
        return waiting
