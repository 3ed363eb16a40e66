"""`mqttPublish`: one message to a broker, through the outbox."""

import json
import re
from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from tagwright.actors.causes import is_backfilled
from tagwright.actors.device import WITHHELD
from tagwright.actors.expressions import compile_text, compile_value, is_template
from tagwright.actors.expressions.values import within_quotes
from tagwright.actors.outbox.outbox import Outbox
from tagwright.actors.plant.known import DeviceName, known
from tagwright.actors.records.shape import clipped
from tagwright.actors.steps.step import StepSpec, Text, Value
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope
from tagwright.drivers.mqtt.payloads import as_payload
from tagwright.drivers.mqtt.topics import check_topic, within_level
from tagwright.runtime.errors import BadField, Refusal
from tagwright.runtime.model import Flag, Period, checked

_EXPRESSION = re.compile(r"\{\{.*?\}\}", re.DOTALL)
_JSON_BY_HAND = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*"')


class MqttPublishSpec(StepSpec):
    kind: Literal["mqttPublish"]
    device: DeviceName
    topic: Text
    payload: Value
    """Text is sent as it is, and anything else as JSON."""
    qos: int = Field(1, ge=0, le=2)
    retain: Flag = False
    expire_after_ms: Period | None = None

    @field_validator("topic")
    @classmethod
    def _check_topic(cls, topic: str) -> str:
        if any("tojson" in expression for expression in _EXPRESSION.findall(topic)):
            raise ValueError("tojson could add levels to a topic: leave it out")
        checked(check_topic, _EXPRESSION.sub("x", topic))
        return topic

    @model_validator(mode="after")
    def _check_device(self, info: ValidationInfo) -> Self:
        device = known(info).use("devices", self.device)
        if device is not None and device.kind != "mqtt":
            raise BadField(
                f"this needs an mqtt device, and the kind of {self.device} is {device.kind}", "device"
            )
        return self

    def compile(self, scope: Scope) -> Step:
        topic_of, payload_of = compile_text(self.topic, within_level), _compile_payload(self.payload)
        plant, destination = scope.plant, f"mqtt/{self.device}"

        def publish(run: Run) -> None:
            topic, payload = check_topic(topic_of(run)), payload_of(run)
            as_payload(payload)
            message = {"topic": topic, "payload": payload, "qos": self.qos, "retain": self.retain}
            request = {"kind": self.kind, "device": self.device, **message, "payload": clipped(payload)}
            run.trail.append((" request", request))
            if scope.trial is not None:
                return
            if is_backfilled(run.cause):
                request["error"] = WITHHELD
                plant.audit.note(run.cause, "mqtt.publish", self.device, error=WITHHELD, **message)
                return
            title = f"the message to {topic[:200]}"
            request["outboxId"] = plant.service(Outbox).add(
                destination, title, message, run.cause, self.expire_after_ms
            )

        return publish


def _compile_payload(payload: Any) -> Callable[[Run], Any]:
    if not (isinstance(payload, str) and is_template(payload) and _JSON_BY_HAND.match(payload)):
        return compile_value(payload)
    render = compile_text(payload, within_quotes)

    def json_text(run: Run) -> Any:
        try:
            json.loads(text := render(run))
        except (ValueError, RecursionError):
            raise Refusal("with these values the payload is not JSON: write it as a mapping") from None
        return text

    return json_text
