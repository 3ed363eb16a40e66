"""What the records of a workflow, handler, job or alarm say."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from tagwright.actors.plant.plant import Plant
from tagwright.actors.records import shape
from tagwright.actors.records.shape import FAILED, MISSED, OUTCOME, SKIPPED, SUCCEEDED
from tagwright.actors.why.finding import Finding, at, listed, sentence
from tagwright.actors.wording import counted
from tagwright.runtime.store import Record

RECORDS_READ = 1000


def counts_of(records: Sequence[Record]) -> dict[str, int]:
    """By outcome. A record may stand for many skipped events or missed times."""
    counts = Counter(dict.fromkeys(shape.OUTCOMES, 0))
    for record in records:
        number = shape.extra_of(record).get("count", 1)
        if record[OUTCOME] == MISSED:
            number = shape.shown_record(record).get("missedCount") or number
        counts[shape.OUTCOME_NAMES[record[OUTCOME]]] += number
    return dict(counts)


def counts_in_words(counts: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {outcome}" for outcome, number in counts.items() if number)


def of_history(plant: Plant, records: Sequence[Record]) -> Iterator[Finding]:
    """The last run, whatever was skipped or missed since the one before it, and the counts."""
    if (problem := plant.store.problem) is not None:
        yield Finding("storeFailing", sentence(f"Runs may have gone without a record: {problem}"), "bad")
    if not records:
        yield Finding("neverRan", "It has no record of a run, a skipped event or a missed time.")
        return
    told: set[int] = set()
    for record in records:
        outcome = SUCCEEDED if record[OUTCOME] == FAILED else record[OUTCOME]
        if outcome == SUCCEEDED and outcome in told:
            break
        if outcome not in told:
            told.add(outcome)
            yield from _of_record(plant, shape.shown_record(record, detail=True))
    which = f"newest {RECORDS_READ:,} records" if len(records) == RECORDS_READ else "records"
    since = at(plant, records[-1][shape.STARTED]).removeprefix("at ")
    yield Finding("counts", f"In its {which}, since {since}: {counts_in_words(counts_of(records))}.")


def _of_record(plant: Plant, run: dict[str, Any]) -> Iterator[Finding]:
    run_id, when, outcome = run["id"], at(plant, run["startedAt"]), shape.OUTCOMES[run["outcome"]]
    if outcome == SKIPPED:
        times = "once" if run["count"] == 1 else f"{run['count']:,} times, first"
        yield Finding("skipped", sentence(f"It was skipped {times} {when}: {run['error']}"), "warn", run_id)
    elif outcome == MISSED:
        number = counted(run["missedCount"], "time") if run.get("missedCount") else "a stretch"
        text = f"It missed {number}, the last {at(plant, run['scheduledFor'] or run['startedAt'])}"
        text = f"{text}: {run['error']}" if run["error"] else f"{text}. {run['note']}"
        yield Finding("missed", sentence(text), "warn", run_id)
    elif outcome == FAILED:
        yield Finding(
            "failed", sentence(f"Its last run, {run_id}, failed {when}: {run['error']}"), "bad", run_id
        )
    elif outcome == SUCCEEDED:
        yield Finding("succeeded", f"Its last run, {run_id}, succeeded {when}.", "good", run_id)
        yield from _of_steps(run_id, run["detail"])


def _of_steps(run_id: int, detail: dict[str, Any]) -> Iterator[Finding]:
    """A run that succeeded may still not have done what was expected of it."""
    steps = detail["steps"]
    for step in [step for step in steps if "error" in step][:1]:
        text = f"In it {step['step']} ({step['kind']}) failed, and the run went on: {step['error']}"
        yield Finding("stepFailed", sentence(text), "warn", run_id)
    for write in [write for write in detail["writes"] if not write["applied"]][:1]:
        text = f"Its write to {write['path']} was not applied: {write['error']}"
        yield Finding("writeNotApplied", sentence(text), "warn", run_id)
    if steps and all(step["kind"] in ("if", "switch", "forEach", "set", "stop") for step in steps):
        taken = listed([f"{step['step']} ({step['kind']})" for step in steps])
        yield Finding("didNothing", f"That run did nothing: it took only {taken}.", "warn", run_id)
