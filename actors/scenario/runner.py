"""From scenario files to results."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from tagwright.actors.plant.document import read_documents
from tagwright.actors.plant.known import Known
from tagwright.actors.plant.loader import LoadedPlant
from tagwright.actors.plant.problems import Invalid, Origin, Problem, origin_of, problems_in
from tagwright.actors.plant.section import specs_of
from tagwright.actors.scenario.format import Scenario, Step
from tagwright.actors.scenario.simulation import Simulation, StepFailed
from tagwright.runtime.model import Model

M = TypeVar("M", bound=Model)


class ScenarioFile(NamedTuple):
    file: Path
    scenario: Scenario
    data: Any
    """As it was read, for its lines."""

    @property
    def name(self) -> str:
        return self.scenario.name or self.file.stem


class Result(NamedTuple):
    scenario: ScenarioFile
    took_s: float
    failure: str | None


def checked_against(plant: LoadedPlant, model: type[M], data: Any) -> M:
    specs = specs_of(plant.entries)
    try:
        return model.model_validate(data, context=Known(specs))
    except ValidationError as error:
        raise Invalid(list(problems_in(error, data))) from None


def load_scenarios(paths: Sequence[Path], plant: LoadedPlant) -> list[ScenarioFile]:
    """Files, or folders of them. A file may hold several scenarios, with `---` between them."""
    found, problems = list[ScenarioFile](), list[Problem]()
    for path in paths:
        count = len(found) + len(problems)
        within = (each for each in path.rglob("*") if each.suffix.lower() in (".yaml", ".yml", ".json"))
        for file in sorted(within) if path.is_dir() else [path]:
            try:
                documents = [data for data in read_documents(file, problems) if data is not None]
            except Invalid as invalid:
                documents = []
                problems += invalid.problems
            for data in documents:
                try:
                    found.append(ScenarioFile(file, checked_against(plant, Scenario, data), data))
                except Invalid as invalid:
                    problems += [
                        each._replace(origin=each.origin or Origin(str(file), 1)) for each in invalid.problems
                    ]
        if count == len(found) + len(problems):
            problems.append(Problem(f"{path} holds no scenario"))
    if problems:
        raise Invalid(problems)
    return found


async def run_scenario(source: Path, plant: LoadedPlant, file: ScenarioFile) -> Result:
    began, steps, failure = perf_counter(), file.scenario.steps, None
    async with Simulation(source, plant, file.scenario.start) as simulation:
        for inner in (inner for step in steps for inner in step.with_inner_steps()):
            for write in (inner.expect and inner.expect.writes) or ():
                for path in write:
                    simulation.watch(path)
        try:
            for step in steps:
                await simulation.take(step)
        except StepFailed as failed:
            data = next(data for step, data in _with_data(steps, file.data["steps"]) if step is failed.step)
            failure = report(failed, simulation, data)
    return Result(file, perf_counter() - began, failure)


def _with_data(steps: Sequence[Step], items: Any) -> Iterator[tuple[Step, Any]]:
    for step, data in zip(steps, items, strict=True):
        yield step, data
        if step.repeat is not None:
            yield from _with_data(step.repeat.steps, data["repeat"]["steps"])
        if step.restart is not None and step.restart.meanwhile:
            yield from _with_data(step.restart.meanwhile, data["restart"]["meanwhile"])


def report(failed: StepFailed, simulation: Simulation, data: Any = None) -> str:
    """Each failed expectation with its line, and the timeline that led there."""

    def place(*keys: str) -> str:
        node, origin = data, getattr(data, "origin", None)
        for key in keys:
            if isinstance(node, dict) and key in node:
                node, origin = node[key], origin_of(node, key)
        return f"{origin}: " if origin else ""

    lines = [f"{place()}{failed.refusal}"] if failed.refusal else []
    for mismatch in failed.mismatches:
        lines += [f"{place('expect', *mismatch.at)}{' '.join(mismatch.at)}", *mismatch.lines()]
    timeline = simulation.witness.timeline() or ["Nothing has happened yet."]
    return "\n".join([*lines, "", "Timeline:", *(f"  {line}" for line in timeline)])
