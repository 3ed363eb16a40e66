"""`http`: one request. A status of 400 or more fails the step."""

import html
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from tagwright.actors.expressions import Evaluate, compile_text, compile_value, is_lone_expression
from tagwright.actors.expressions.values import within_quotes
from tagwright.actors.outbox.http import content_of, destination_of, title_of
from tagwright.actors.outbox.outbox import Outbox
from tagwright.actors.records.shape import clipped
from tagwright.actors.steps.step import As, Text, Value, WaitingStepSpec
from tagwright.actors.web_client import (
    WebClient,
    check_defined_url,
    check_headers,
    check_url,
    complaint,
    header_revealer,
    public_url,
    without_secrets,
)
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope
from tagwright.runtime.errors import BadField, Refusal
from tagwright.runtime.messages import EMPTY, freeze
from tagwright.runtime.model import Period
from tagwright.runtime.secrets import SecretName

Method = Annotated[
    Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"],
    BeforeValidator(lambda method: method.upper() if isinstance(method, str) else method),
]
HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")]


def _in_url(value: str) -> str:
    if value in (".", ".."):
        raise Refusal(f'"{value}" cannot be put into a URL, where it would change the path')
    return quote(value, safe="")


class HttpSpec(WaitingStepSpec):
    kind: Literal["http"]
    url: Text
    method: Method | None = None
    """POST if there is a body, else GET."""
    headers: dict[HeaderName, SecretName | Text] = {}
    json_: Value = Field(None, alias="json")
    body: Text | None = None
    timeout_ms: Period = 30_000
    as_: As = None
    deliver: Literal["direct", "durable"] = "direct"
    """`durable` hands it to the outbox, and does not wait for an answer."""
    expire_after_ms: Period | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.json_ is not None and self.body is not None:
            raise BadField("give either json or body", "body")
        if self.deliver == "durable" and self.as_ is not None:
            raise BadField("a durable request is answered after its run has gone on: remove this", "as")
        if self.deliver == "durable" and self.retry is not None:
            raise BadField("the outbox retries a durable request by itself: remove this", "retry")
        if self.deliver == "direct" and self.expire_after_ms is not None:
            raise BadField("this needs deliver: durable", "expireAfterMs")
        if not is_lone_expression(self.url):
            try:
                check_defined_url(self.url.partition("{{")[0] + ("1" if "{{" in self.url else ""))
            except Refusal as refusal:
                raise BadField(str(refusal), "url") from None
        self.method = self.method or ("GET" if self.json_ is None and self.body is None else "POST")
        return self

    def deadline_ms(self) -> None:
        """The client keeps it, since only the client knows whether the request had gone out."""

    def compile(self, scope: Scope) -> Step:
        plant, client, method = scope.plant, scope.plant.service(WebClient), self.method or "GET"
        url = compile_text(self.url, str if is_lone_expression(self.url) else _in_url)
        headers, content = self._headers(), self._content()

        async def exchange(run: Run, target: str, given: dict[str, Any], body: str | None) -> None:
            sent = plant.service(header_revealer)(given)
            response = await client.request(method, target, sent, body, self.timeout_ms / 1000)
            secrets = (sent[name] for name, value in given.items() if isinstance(value, SecretName))
            take(run, target, without_secrets(response, secrets), sent)

        def keep(run: Run, target: str, given: dict[str, Any], body: str | None) -> str:
            check_headers({name: value for name, value in given.items() if isinstance(value, str)})
            stored = content_of(plant, method, target, given, body, self.timeout_ms)
            return plant.service(Outbox).add(
                destination_of(target), title_of(method, target), stored, run.cause, self.expire_after_ms
            )

        def take(run: Run, target: str, response: Any, sent: Mapping[str, str] = EMPTY) -> None:
            # Headers may hold cookies and tokens, so the record leaves them out.
            run.keep(
                scope.address, None, freeze({"status": response["status"], "body": clipped(response["body"])})
            )
            if self.as_ is not None:
                run.assign({self.as_: response})
            if response["status"] >= 400:
                raise Refusal(f"{method} {public_url(target)} was answered with {complaint(response, sent)}")

        def request(run: Run) -> Awaitable[None] | None:
            target, body = check_url(url(run)), content(run)
            entry = {"method": method, "url": public_url(target), "body": clipped(body)}
            run.trail.append((" request", entry))
            if scope.trial is None:
                given = {name: value(run) for name, value in headers.items()}
                if self.deliver == "direct":
                    return exchange(run, target, given, body)
                entry["outboxId"] = keep(run, target, given, body)
            if scope.trial is None or self.deliver == "durable":
                return None
            answer = scope.trial.answer(self.as_, scope.address, needed=self.as_ is not None) or EMPTY
            if not isinstance(answer, dict) or not isinstance(answer.get("status", 200), int):
                raise Refusal("the answer for an http step is an object with status, headers and body")
            take(run, target, freeze({"status": 200, "headers": {}, "body": None, **answer}))
            return None

        return request

    def _content_type(self) -> str:
        given = (value for name, value in self.headers.items() if name.lower() == "content-type")
        return str(next(given, "")).lower()

    def _headers(self) -> dict[str, Evaluate]:
        def header(value: SecretName | str) -> Evaluate:
            return compile_text(value) if isinstance(value, str) else lambda _: value

        headers = dict(self.headers)
        if not self._content_type() and (self.json_ is not None or self.body is not None):
            headers["Content-Type"] = "application/json" if self.body is None else "text/plain; charset=utf-8"
        return {name: header(value) for name, value in headers.items()}

    def _content(self) -> Callable[[Run], str | None]:
        if self.json_ is not None:
            data = compile_value(self.json_)
            return lambda run: json.dumps(data(run), ensure_ascii=False)
        if self.body is None:
            return lambda _: None
        escapes: dict[str, Callable[[str], str]] = {
            "json": within_quotes,
            "urlencoded": _in_url,
            "xml": html.escape,
        }
        escape = next((escape for word, escape in escapes.items() if word in self._content_type()), str)
        return compile_text(self.body, str if is_lone_expression(self.body) else escape)
