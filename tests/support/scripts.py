"""A script pool with a small plant and a caller that tests answer by hand."""

import asyncio
from types import SimpleNamespace

from tagwright.runtime.clock import Clock
from tagwright.runtime.dispatcher import Dispatcher
from tagwright.runtime.errors import NotFound
from tagwright.runtime.messages import freeze
from tagwright.runtime.scripts.pool import ScriptPool
from tagwright.runtime.scripts.script import Limits, Script
from tagwright.runtime.supervisor import Supervisor

STAMP = "2027-01-01T00:00:00.000Z"


class Sandbox:
    """Is the pool's plant and each script's caller. The request `echo` answers itself."""

    def __init__(self, clock=None, **limits):
        self.tags = {}
        self.calls = []
        self.pool = ScriptPool(Supervisor(clock or Clock(), Dispatcher()), self, Limits(**limits))

    def set(self, path, value, quality="good", reason=None):
        self.tags[path] = (value, quality, STAMP, reason)

    def tag_info(self, path):
        if path not in self.tags:
            raise NotFound(f'There is no tag "{path}"')
        return self.tags[path]

    def send_request(self, name, payload, options):
        answer = self._call("request", name, payload, options)
        if name == "echo":
            answer.set_result(payload)
        return answer

    def run_workflow(self, name, parameters):
        return self._call("workflow", name, parameters)

    def _call(self, *made):
        answer = asyncio.get_running_loop().create_future()
        self.calls.append(SimpleNamespace(made=made, answer=answer))
        return answer

    def run(self, script, variables=None, *, trigger=dict, turn=None):
        """Submit at once. Gives a future of the outcome, with the pool's `job` on it."""
        outcome = _Pending()
        script = Script(script) if isinstance(script, str) else script
        variables = freeze(variables or {}) if type(variables or {}) is dict else variables
        outcome.job = self.pool.submit(script, variables, trigger, self, outcome.set_result, turn)
        return outcome

    async def value(self, script, variables=None, **options):
        outcome = await self.run(script, variables, **options)
        assert outcome.error is None
        return outcome.value

    async def error(self, script, variables=None):
        outcome = await self.run(script, variables)
        assert outcome.error is not None, outcome
        assert (outcome.value, outcome.notes) == (None, ())
        return outcome.error


class _Pending(asyncio.Future):
    job = None
