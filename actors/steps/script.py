"""`script`: JavaScript, in the sandbox."""

from typing import ClassVar, Literal

from tagwright.actors.script_source import ScriptSource
from tagwright.actors.scripting import script_step
from tagwright.actors.steps.step import As, WaitingStepSpec
from tagwright.actors.workflow.run import Step
from tagwright.actors.workflow.scope import Scope


class ScriptSpec(ScriptSource, WaitingStepSpec):
    notes_itself: ClassVar[bool] = True

    kind: Literal["script"]
    as_: As = None

    def is_safe_to_repeat(self) -> bool:
        return False  # The time may have run out while its writes were going.

    def compile(self, scope: Scope) -> Step:
        return script_step(scope, self.script, self.as_)
