"""One thing that an answer says, and the wording that all answers share."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal, NamedTuple

from tagwright.actors.device import DeviceActor
from tagwright.actors.expressions import shown
from tagwright.actors.inspector.diagnoses import standing_problems
from tagwright.actors.plant.plant import Plant
from tagwright.actors.tag import TagActor
from tagwright.actors.wording import span
from tagwright.runtime.actor import Actor

Tone = Literal["good", "quiet", "warn", "bad"]


class Finding(NamedTuple):
    code: str
    text: str
    tone: Tone = "quiet"
    """`warn` and `bad` are for what keeps runs from happening, or has done so."""
    run_id: int | None = None

    def shown(self) -> dict[str, Any]:
        return {"code": self.code, "text": self.text, "tone": self.tone, "runId": self.run_id}


def sentence(clause: str) -> str:
    return clause if clause.endswith((".", "?", "!")) else f"{clause}."


def at(plant: Plant, moment: float | str) -> str:
    """In the plant's zone, as `at 2027-01-04 08:00:00 (5 min ago)`."""
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment).timestamp()
    ahead_s = moment - plant.clock.now()
    distance = (
        "just now" if -1 < ahead_s <= 0 else f"in {span(ahead_s)}" if ahead_s > 0 else f"{span(-ahead_s)} ago"
    )
    return f"at {datetime.fromtimestamp(moment, plant.zone):%Y-%m-%d %H:%M:%S} ({distance})"


def value_of(tag: TagActor) -> str:
    return f"{shown(tag.sample[0])} {tag.spec.unit}".rstrip()


def listed(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def of_actor(plant: Plant, actor: Actor) -> Iterator[Finding]:
    """Suspended, restarting, or owing its `finally`."""
    for problem in standing_problems(plant, actor):
        yield Finding(problem.code, sentence(problem.text), problem.severity)
    if dropped := actor.mailbox.dropped:
        yield Finding("dropped", f"Messages that its mailbox has dropped: {dropped:,}.", "warn")


def of_offline(device: DeviceActor | None) -> Iterator[Finding]:
    if device is not None and not device.online:
        since = at(device.plant, device.describe()["since"])
        text = f"The device {device.spec.name} is offline, and has been since {since.removeprefix('at ')}"
        yield Finding("deviceOffline", sentence(f"{text}: {device.reason}"), "bad")


def of_bad_quality(tag: TagActor) -> Iterator[Finding]:
    if tag.device is not None and not tag.device.online:
        yield from of_offline(tag.device)
        yield Finding("badQuality", f"So the quality of {tag.spec.path} is bad.", "warn")
    elif tag.sample[1] == "bad":
        yield Finding(
            "badQuality", sentence(f"The quality of {tag.spec.path} is bad: {tag.sample[4]}"), "warn"
        )
