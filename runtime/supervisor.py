"""Starts and stops actors, and restarts one that has a bug without touching any other."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from tagwright.runtime.actor import Actor
from tagwright.runtime.clock import Clock, Timer
from tagwright.runtime.dispatcher import Dispatcher
from tagwright.runtime.messages import Message, round_trip

log = logging.getLogger(__name__)

FIRST_BACKOFF_S = 0.1
MAX_BACKOFF_S = 30.0
FORGIVEN_AFTER_S = 60.0

A = TypeVar("A", bound=Actor)
Receive = Callable[[Message], Any]
Wrapper = Callable[[Receive, Message], Any]


@dataclass
class Failures:
    count: int = 0
    last_error: str = ""
    backoff_s: float = 0.0
    forgiven_at: float = 0.0
    timer: Timer | None = None


class Supervisor:
    """Keeps its own registry: Pykka's is a list, which makes stopping many actors quadratic.

    In strict mode every message is packed and unpacked on its way in, which proves that it has a msgpack
    form.
    """

    def __init__(self, clock: Clock, dispatcher: Dispatcher, *, strict: bool = False) -> None:
        self.clock = clock
        self.dispatcher = dispatcher
        self.actors: dict[str, Actor] = {}
        self.failures: dict[str, Failures] = {}
        self.suspended: dict[Actor, Callable[[Message], bool]] = {}
        """Each with the test for the messages that it handles all the same."""
        self._strict = strict
        self._tasks: dict[Actor, set[asyncio.Task[Any]]] = {}
        self._wrappers: dict[Actor, list[Wrapper]] = {}

    def start(self, actor: A) -> A:
        assert actor.path not in self.actors, f"{actor.path} is already running"
        self.actors[actor.path] = actor
        self._attach(actor)
        self._boot(actor)
        return actor

    def stop(self, actor: Actor) -> None:
        if self.actors.get(actor.path) is not actor:
            return
        del self.actors[actor.path]
        self.suspended.pop(actor, None)
        failures = self.failures.pop(actor.path, None)
        if failures is not None and failures.timer is not None:
            failures.timer.cancel()
        actor.mailbox.set_state("stopped")
        self._halt(actor)

    async def stop_all(self, timeout_s: float) -> None:
        """Stop the actors, newest first, and give their tasks a while to clean up."""
        for actor in reversed(list(self.actors.values())):
            self.stop(actor)
        if tasks := [task for owned in self._tasks.values() for task in owned]:
            _, late = await asyncio.wait(tasks, timeout=timeout_s)
            for task in late:
                log.warning("%s did not stop within %g s", task.get_name(), timeout_s)
                task.cancel()

    def spawn(self, actor: Actor, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run a task that ends with the actor. An exception in it counts as a bug in the actor."""
        task = asyncio.create_task(work, name=actor.path)
        self._tasks.setdefault(actor, set()).add(task)

        def ended(_: object) -> None:
            self._tasks[actor].remove(task)
            if not self._tasks[actor]:
                del self._tasks[actor]
            if not task.cancelled() and (error := task.exception()) is not None:
                self.restart(actor, error)

        task.add_done_callback(ended)
        return task

    def restart(self, actor: Actor, error: BaseException) -> None:
        """Halt an actor now and start it again after a pause. Its mail waits."""
        log.error("Internal error in %s", actor.path, exc_info=error)
        if actor.mailbox.state in ("restarting", "stopped"):
            return
        failures = self.failures.setdefault(actor.path, Failures())
        now = self.clock.monotonic()
        if now >= failures.forgiven_at:
            failures.backoff_s = FIRST_BACKOFF_S
        else:
            failures.backoff_s = min(failures.backoff_s * 2, MAX_BACKOFF_S)
        failures.forgiven_at = now + failures.backoff_s + FORGIVEN_AFTER_S
        failures.count += 1
        failures.last_error = f"{type(error).__name__}: {error}"
        failures.timer = self.clock.call_later(failures.backoff_s, self._boot, actor)
        actor.mailbox.set_state("restarting")
        self._halt(actor)

    def reboot(self, actor: Actor, pause_s: float, prepare: Callable[[], object]) -> None:
        """A restart that someone asked for. `prepare` is called first, with the mail already held back."""
        failures = self.failures.setdefault(actor.path, Failures())
        failures.count += 1
        if failures.timer is not None:
            failures.timer.cancel()
        if actor.mailbox.state != "restarting":
            actor.mailbox.set_state("suspended")
            prepare()
            self._halt(actor)
            actor.mailbox.set_state("restarting")
        if pause_s:
            failures.timer = self.clock.call_later(pause_s, self._boot, actor)
        else:
            self._boot(actor)

    def cancel_tasks(self, actor: Actor) -> None:
        for task in self._tasks.get(actor, ()):
            task.cancel()

    def wrap(self, actor: Actor, wrapper: Wrapper) -> None:
        """Pass the actor's messages through `wrapper(receive, message)`. Other actors pay nothing for it."""
        self._wrappers.setdefault(actor, []).append(wrapper)
        self._attach(actor)

    def unwrap(self, actor: Actor, wrapper: Wrapper) -> None:
        self._wrappers[actor].remove(wrapper)
        if not self._wrappers[actor]:
            del self._wrappers[actor]
        self._attach(actor)

    def _attach(self, actor: Actor) -> None:
        receive: Receive = partial(_checked, actor.on_receive) if self._strict else actor.on_receive
        for wrapper in self._wrappers.get(actor, ()):
            receive = partial(wrapper, receive)
        actor.mailbox.attach(actor, receive)

    def _boot(self, actor: Actor) -> None:
        try:
            actor._start_actor_loop()
        except Exception as error:
            self.restart(actor, error)
        if actor in self.suspended and actor.mailbox.state == "running":
            actor.mailbox.set_state("suspended")

    def _halt(self, actor: Actor) -> None:
        self.cancel_tasks(actor)
        try:
            actor.on_stop()
        except Exception:
            log.exception("Internal error while stopping %s", actor.path)


def _checked(receive: Receive, message: Message) -> Any:
    return receive(round_trip(message))
