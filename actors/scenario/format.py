"""The steps of a scenario, as its file gives them."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, ValidationInfo, model_validator
from pydantic.alias_generators import to_camel

from tagwright.actors.files.folder import check_name
from tagwright.actors.plant.known import DeviceName, TagPath, known, reference
from tagwright.actors.suggestions import nearest
from tagwright.actors.tag_spec import as_typed
from tagwright.drivers.point import Quality
from tagwright.runtime.errors import BadField
from tagwright.runtime.model import Flag, Json, Model, checked

MAX_SPAN_S = 10 * 366 * 86400
FIRST_YEAR, LAST_YEAR = 1970, 2999
_UNITS_S = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_PART = r"(\d{1,12}(?:\.\d{1,9})?) ?(ms|min|[smhdw]) ?"


def _seconds(given: Any) -> float:
    if not isinstance(given, str) or not re.fullmatch(rf"[-+]?({_PART})+|0", text := given.lower()):
        raise ValueError(f'"{given}" is not a span of time such as 500ms, 30s, 1m, 1h30m, 2d or 1w')
    seconds: float = sum(float(number) * _UNITS_S[unit] for number, unit in re.findall(_PART, text))
    if seconds > MAX_SPAN_S:
        raise ValueError("a span of time may be up to ten years")
    return -seconds if text[0] == "-" else seconds


def _forward(seconds: float) -> float:
    if seconds < 0:
        raise ValueError("time only moves forward: stepClock sets the wall clock back")
    return seconds


def _moment(given: Any) -> datetime:
    try:
        moment = given if isinstance(given, datetime) else datetime.fromisoformat(given)
    except (TypeError, ValueError):
        raise ValueError(f'"{given}" is not a time such as 2027-03-27T23:00:00+01:00') from None
    if not FIRST_YEAR <= moment.year <= LAST_YEAR:
        raise ValueError(f"the year must be from {FIRST_YEAR} to {LAST_YEAR}")
    return moment


def _by_tag_type(values: Any, info: ValidationInfo) -> Any:
    if not isinstance(values, dict):
        return values
    tags = known(info).specs["tags"]
    return {path: as_typed(value, getattr(tags.get(path), "type", None)) for path, value in values.items()}


def _as_write(write: Any, info: ValidationInfo) -> Any:
    if isinstance(write, dict) and write.keys() == {"path", "value"} and isinstance(write["path"], str):
        write = {write["path"]: write["value"]}
    return _by_tag_type(write, info)


def _runner(name: str, info: ValidationInfo) -> str:
    """Gives the owner of records: `job/zero-parts` for `zero-parts`."""
    specs = known(info).specs
    owners = [
        f"{kind}/{key}" for kind in ("workflow", "job", "handler", "alarm") for key in specs[f"{kind}s"]
    ]
    found = [owner for owner in owners if name in (owner, owner.partition("/")[2])]
    if len(found) > 1:
        raise ValueError(f"write {' or '.join(found)}")
    if not found:
        guess = nearest(name, [owner.partition("/")[2] for owner in owners])
        raise ValueError(f'there is no workflow, job, handler or alarm with the id "{name}"{guess}')
    return found[0]


def _rows(given: Any) -> Any:
    if not isinstance(given, tuple | dict):
        raise ValueError("give a list of rows, or for a database {TABLE: [ROWS]}")
    return given


def _or_just(field: str) -> BeforeValidator:
    return BeforeValidator(lambda given: {field: given} if isinstance(given, str) else given)


SignedSpan = Annotated[float, PlainValidator(_seconds)]
Span = Annotated[SignedSpan, AfterValidator(_forward)]
Moment = Annotated[datetime, PlainValidator(_moment)]
TagValues = Annotated[dict[TagPath, Json], BeforeValidator(_by_tag_type)]
Runner = Annotated[str, AfterValidator(_runner)]
AlarmId = Annotated[str, reference("alarms")]
Outcome = Literal["succeeded", "failed", "skipped", "missed", "running"]
Object = dict[str, Json]
FileName = Annotated[str, AfterValidator(lambda name: checked(check_name, name))]


class Sending(Model):
    name: str
    payload: Object | None = None


class Running(Model):
    id: Runner
    parameters: Object = {}


class PiEvent(Model):
    connection: DeviceName
    stream: str
    value: Json
    good: Flag = True
    questionable: Flag = False
    timestamp: Moment | None = None
    action: Literal["Add", "Update", "Remove"] = "Add"

    @model_validator(mode="after")
    def _check_stream(self, info: ValidationInfo) -> Self:
        streams = getattr(known(info).specs["devices"][self.connection], "streams_by_name", {})
        if self.stream not in streams:
            guess = nearest(self.stream, streams)
            raise BadField(f'{self.connection} has no stream "{self.stream}"{guess}', "stream")
        return self


class HttpAnswer(Model):
    """From here on, for every URL that begins with `url`."""

    url: str = ""
    method: str | None = None
    status: int = Field(200, ge=100, le=599)
    headers: dict[str, str] = {}
    json_: Json = Field(None, alias="json")
    body: Json = ""
    after: Span = 0
    down: Flag = False


class AlarmExpectation(Model):
    active: Flag | None = None
    acknowledged: Flag | None = None
    reminders: int | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not self.model_dump(exclude_none=True):
            raise ValueError("give active, acknowledged or reminders")
        return self


class PeerAnswer(Model):
    """From here on, what a paired appliance says to every request."""

    name: str
    reply: Json = None
    error: str | None = None
    down: Flag = False


class MailServer(Model):
    """From here on."""

    down: Flag = False
    refuse: list[str] = []


def _as_email(email: Any) -> Any:
    return {**email, "to": (email["to"],)} if isinstance(email.get("to"), str) else email


def _not_mqtt(request: Any) -> Any:
    if request.keys() & {"topic", "payload"}:
        raise ValueError("an MQTT message is expected under published")
    return request


class Expectation(Model):
    tags: TagValues = {}
    quality: dict[TagPath, Quality] = {}
    runs: dict[Runner, dict[Outcome, Annotated[int, Field(ge=0)]]] = {}
    alarms: dict[AlarmId, AlarmExpectation] = {}
    writes: list[Annotated[dict[TagPath, Json], BeforeValidator(_as_write)]] | None = None
    messages: list[Annotated[Object, _or_just("name")]] | None = None
    requests: list[Annotated[Object, _or_just("url"), AfterValidator(_not_mqtt)]] | None = None
    published: list[Annotated[Object, _or_just("topic")]] | None = None
    emails: list[Annotated[Object, _or_just("subject"), AfterValidator(_as_email)]] | None = None
    files: dict[FileName, Annotated[Json, AfterValidator(_rows)]] = {}
    logs: list[str] | None = None
    errors: list[str] | None = None

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not any(value or value == [] for _, value in self):
            raise ValueError("this expects nothing, so it could never fail")
        return self


class Restart(Model):
    down_for: Span = 0
    crash: Flag = False
    meanwhile: list["Step"] = []
    """What happens outside while the service is down, before `downFor` begins."""


class Repeat(Model):
    times: int = Field(ge=1, le=10_000_000)
    steps: list["Step"]


class Step(Model):
    set: TagValues | None = None
    quality: dict[TagPath, Quality] | None = None
    offline: DeviceName | None = None
    online: DeviceName | None = None
    message: Annotated[Sending, _or_just("name")] | None = None
    run: Annotated[Running, _or_just("id")] | None = None
    acknowledge: AlarmId | None = None
    pi_event: PiEvent | None = None
    http: HttpAnswer | None = None
    smtp: MailServer | None = None
    peer: PeerAnswer | None = None
    advance: Span | None = None
    step_clock: SignedSpan | None = None
    restart: Restart | None = None
    repeat: Repeat | None = None
    expect: Expectation | None = None

    @model_validator(mode="before")
    @classmethod
    def _plain_restart(cls, data: Any) -> Any:
        return {"restart": {}} if data in ("restart", {"restart": None}) else data

    @model_validator(mode="after")
    def _one_thing(self) -> Self:
        if len(self.model_fields_set) == 1 and getattr(self, key := min(self.model_fields_set)) is None:
            raise ValueError(f"{to_camel(key)} has nothing in it: indent what belongs to it further than it")
        if sum(value is not None for _, value in self) != 1:
            raise ValueError('a step does one thing: put "- " before each')
        return self

    def with_inner_steps(self) -> Iterator["Step"]:
        yield self
        for step in self.repeat.steps if self.repeat else self.restart.meanwhile if self.restart else ():
            yield from step.with_inner_steps()


class Opening(Model):
    start: Moment = datetime(2027, 1, 4, 8)
    """Without an offset, in the plant's time zone."""


class Scenario(Opening):
    name: str = ""
    description: str = ""
    steps: list[Step]

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not any(inner.expect for step in self.steps for inner in step.with_inner_steps()):
            raise BadField("no step is an expect, so this could never fail", "steps")
        return self
