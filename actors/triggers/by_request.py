"""`manual` and `calledByWorkflow`: they never fire, and mark a workflow as one that others start."""

from typing import Literal

from tagwright.actors.triggers.trigger import TriggerSpec


class ManualSpec(TriggerSpec):
    kind: Literal["manual"]


class CalledByWorkflowSpec(TriggerSpec):
    kind: Literal["calledByWorkflow"]
