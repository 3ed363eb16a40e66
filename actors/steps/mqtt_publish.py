"""`mqttPublish`: one message to a broker."""

import json
import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Literal, Self, cast

from pydantic import Field, ValidationInfo, field_validator, model_validator

from tagwright.actors.expressions import compile_text, compile_value, is_template
from tagwright.actors.outage import Unconfirmed, Withheld
from tagwright.actors.pi.connection import driver_of
from tagwright.actors.plant.known import DeviceName, known
from tagwright.actors.records.shape import clipped
from tagwright.actors.steps.step import Text, Value, WaitingStepSpec
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope
from tagwright.drivers.driver import Offline
from tagwright.drivers.mqtt.payloads import as_payload
from tagwright.drivers.mqtt.topics import check_topic, within_level
from tagwright.runtime.errors import BadField, OutcomeUnknown, Refusal
from tagwright.runtime.model import Flag, checked

if TYPE_CHECKING:
    from tagwright.actors.device import DeviceActor
    from tagwright.drivers.mqtt.driver import MqttDriver

_EXPRESSION = re.compile(r"\{\{.*?\}\}", re.DOTALL)
_JSON_BY_HAND = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*"')
_CUT_OFF = "the outcome is unknown: the run ended before the broker had answered"


class MqttPublishSpec(WaitingStepSpec):
    kind: Literal["mqttPublish"]
    device: DeviceName
    topic: Text
    payload: Value
    """Text is sent as it is, and anything else as JSON."""
    qos: int = Field(1, ge=0, le=2)
    retain: Flag = False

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
            raise BadField(f"{self.device} is a {device.kind} device, and this needs an mqtt one", "device")
        return self

    def is_safe_to_repeat(self) -> bool:
        return False

    def compile(self, scope: Scope) -> Step:
        topic_of, payload_of = compile_text(self.topic, within_level), _compile_payload(self.payload)

        def publish(run: Run) -> Awaitable[None] | None:
            topic, payload = check_topic(topic_of(run)), payload_of(run)
            data = as_payload(payload)
            message = {"topic": topic, "payload": clipped(payload), "qos": self.qos, "retain": self.retain}
            request = {"kind": self.kind, "device": self.device, **message, "sent": False, "error": None}
            run.trail.append((" request", request))
            if scope.trial is not None:
                return None
            return self._deliver(scope.plant.devices[self.device], data, message, request, run)

        return publish

    async def _deliver(
        self, device: "DeviceActor", data: bytes, message: dict[str, Any], request: dict[str, Any], run: Run
    ) -> None:
        request["error"] = "it was cancelled before it was sent"
        try:
            device.check_write(run.cause)
            driver = cast("MqttDriver", await driver_of(device))
            # This is what a crash or a cancellation leaves behind.
            request["error"] = _CUT_OFF
            try:
                await driver.publish(message["topic"], data, self.qos, self.retain)
            except Offline as offline:
                raise device.outage(str(offline)) from None
            except OutcomeUnknown as unknown:
                raise Unconfirmed(str(unknown), device) from None
            request.update(sent=True, error=None)
        except Refusal as refusal:
            request["error"] = str(refusal)
            if not isinstance(refusal, Withheld):
                raise
        finally:
            if request["error"] is _CUT_OFF:
                run.progress.trouble = Unconfirmed(_CUT_OFF, device)
            device.plant.audit.note(run.cause, "mqtt.publish", self.device, error=request["error"], **message)


def _compile_payload(payload: Any) -> Callable[[Run], Any]:
    if not (isinstance(payload, str) and is_template(payload) and _JSON_BY_HAND.match(payload)):
        return compile_value(payload)
    render = compile_text(payload, _within_quotes)

    def json_text(run: Run) -> Any:
        try:
            json.loads(text := render(run))
        except (ValueError, RecursionError):
            raise Refusal("with these values the payload is not JSON: write it as a mapping") from None
        return text

    return json_text


def _within_quotes(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
