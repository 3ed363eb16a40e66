"""Trying a job, saved or not, as a manual run would go. Nothing is written, sent or stored."""

from collections.abc import Mapping
from typing import Any

from tagwright.actors.causes import Cause
from tagwright.actors.cron.run import MANUAL, JobRun
from tagwright.actors.cron.spec import JobSpec, WorkflowAction
from tagwright.actors.plant.plant import Plant
from tagwright.actors.records.shape import shown_record
from tagwright.actors.workflow.calls import find_workflow
from tagwright.actors.workflow.chain import Chain
from tagwright.actors.workflow.ending import error_of, record_of
from tagwright.actors.workflow.scope import Scope
from tagwright.actors.workflow.trial import NOTE, Trial, try_workflow
from tagwright.runtime.errors import Refusal


async def try_job(plant: Plant, spec: JobSpec, cause: Cause, answers: Mapping[str, Any]) -> dict[str, Any]:
    action, scope = spec.action, Scope(plant, None, Trial(plant, answers), address="action")
    run = JobRun(plant, spec, None, Chain(MANUAL, action.compile(scope)), cause, None)
    of_workflow: dict[str, Any] = {}
    error = None
    try:
        if isinstance(action, WorkflowAction):
            workflow = find_workflow(plant, action.workflow).spec
            assert workflow is not None
            if not workflow.enabled:
                raise Refusal(f'the workflow "{action.workflow}" is paused')
            tried = await try_workflow(plant, workflow, run.cause, action.parameters_for(run), answers)
            of_workflow, error = {"detail": tried["detail"]}, tried["error"]
        elif (waiting := run.chain.steps(run)) is not None:
            await waiting
    except Exception as raised:
        error = error_of(raised, run.cause[0])
    record = record_of(run, plant.clock.monotonic() - run.began, error)
    return shown_record(record, detail=True) | of_workflow | {"trial": True, "note": NOTE}
