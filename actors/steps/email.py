"""`email`: one message, through the outbox and the plant's `smtp`."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ValidationInfo, model_validator

from tagwright.actors.expressions import compile_text, compile_value, is_template
from tagwright.actors.outbox.addresses import parse_recipients
from tagwright.actors.outbox.mail import MAIN_LINE
from tagwright.actors.outbox.outbox import Outbox
from tagwright.actors.plant.known import known
from tagwright.actors.records.shape import clipped
from tagwright.actors.steps.step import StepSpec, Text, Value
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope
from tagwright.runtime.model import Period, checked

MAX_SUBJECT_LENGTH = 500
NO_SMTP = "the plant has no mail server: add smtp: {host: ..., from: ...} to its file"


def _check_recipients(to: object) -> object:
    for each in (to or [to]) if isinstance(to, tuple) else [to]:
        if not is_template(each):
            checked(parse_recipients, each)
    return to


class EmailSpec(StepSpec):
    kind: Literal["email"]
    to: Annotated[Value, AfterValidator(_check_recipients)]
    """An address, several with commas, or a list."""
    subject: Text
    body: Text = ""
    expire_after_ms: Period | None = None

    @model_validator(mode="after")
    def _check_server(self, info: ValidationInfo) -> Self:
        if not known(info).has_smtp:
            raise ValueError(NO_SMTP)
        return self

    def compile(self, scope: Scope) -> Step:
        to_of, subject_of, body_of = (
            compile_value(self.to),
            compile_text(self.subject),
            compile_text(self.body),
        )

        def send(run: Run) -> None:
            to, subject, body = parse_recipients(to_of(run)), _one_line(subject_of(run)), body_of(run)
            mailboxes = [address.mailbox for address in to]
            request = {"kind": self.kind, "to": mailboxes, "subject": subject, "body": clipped(body)}
            run.trail.append((" request", request))
            if scope.trial is None:
                content = {"to": [tuple(address) for address in to], "subject": subject, "body": body}
                request["outboxId"] = scope.plant.service(Outbox).add(
                    MAIN_LINE, f'the e-mail "{subject[:100]}"', content, run.cause, self.expire_after_ms
                )

        return send


def _one_line(text: str) -> str:
    """An alarm should arrive even if its text has a line break, so that becomes a space."""
    kept = (letter if letter.isprintable() else " " for letter in text[:MAX_SUBJECT_LENGTH])
    return " ".join("".join(kept).split())
