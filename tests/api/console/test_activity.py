from tagwright.api.console.activity import Activity, Counts

PLANT = """
timeZone: UTC
retention: {runs: 5}
tags:
  - {path: Go, type: int, initial: 0}
  - {path: Out, type: int}
workflows:
  - name: Check
    triggers: [{kind: tagChange, path: Go}]
    steps: [{kind: if, condition: value < 0, then: [{kind: fail, message: below zero}]}]
jobs:
  - {name: Hourly, schedule: 30 * * * *, action: {kind: write, path: Out, value: 1}}
"""


def activity(plant):
    return plant.appliance.plant.service(Activity)


async def test_runs_are_counted_beyond_retention_and_audit_entries_are_not(plant):
    await plant.start(PLANT)
    counter = activity(plant)
    await plant.write("Go", *range(1, 301), -1, -2)
    plant.appliance.plant.runs.next_id()  # Ids also serve as serial numbers, with no record.
    await plant.api("PUT", "/tags/Go/value", {"value": 1})
    assert await counter.last_day() == Counts(runs=303, failed=2)

    await plant.advance(3600)
    assert list((await counter.spans(3, 60)).values()) == [Counts(), Counts(303, 2), Counts(1, 0, 1)]


async def test_counts_outlive_a_restart_and_end_after_a_day(plant):
    await plant.start(PLANT.partition("jobs:")[0])
    activity(plant)
    await plant.write("Go", 1, -1)
    await plant.restart(down_s=23 * 3600)
    assert await activity(plant).last_day() == Counts(runs=2, failed=1)
    await plant.advance(3600)
    assert await activity(plant).last_day() == Counts()


async def test_a_workflow_is_failing_until_a_run_of_it_ends_well(plant):
    await plant.start(PLANT)
    activity(plant)
    await plant.write("Go", -1)
    await plant.restart()
    assert [(run["workflow"], run["error"]) for run in await activity(plant).failing(8)] == [
        ("check", "below zero")
    ]
    await plant.write("Go", 1)
    assert await activity(plant).failing(8) == []
