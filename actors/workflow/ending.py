"""How a run's end becomes its record."""

import logging

from tagwright.actors.records.shape import FAILED, RUNNING, SUCCEEDED
from tagwright.actors.workflow.run import Run, Stopped
from tagwright.runtime.errors import Refusal
from tagwright.runtime.store import Record

log = logging.getLogger(__name__)

MAX_ERROR_LENGTH = 4000


def error_of(raised: BaseException | None, owner: str) -> str | None:
    """A bug in a step fails its run only: restarting the workflow would hold up its `finally`."""
    if raised is None or isinstance(raised, Stopped):
        return None
    if isinstance(raised, Refusal):
        return str(raised)[:MAX_ERROR_LENGTH]
    log.error("Internal error in a step of %s", owner, exc_info=raised)
    return f"internal error: {type(raised).__name__}"


def joined(error: str | None, further: str) -> str:
    return f"{error}; {further}" if error else further


def record_of(run: Run, duration_s: float | None, error: str | None) -> Record:
    """With no duration, the record of a run that is still going."""
    owner, run_id, _, _ = run.cause
    outcome = RUNNING if duration_s is None else SUCCEEDED if error is None else FAILED
    record = (owner, run_id, run.started, outcome, duration_s, run.chain.kind, run.event[2], run.trail)
    fields = run.rare.fields if run.rare else {}
    if error is not None:
        fields = fields | {"error": error}
    return (*record, fields) if fields else record
