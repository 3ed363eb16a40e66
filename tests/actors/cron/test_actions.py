"""What a run does, and what makes it fail."""

import pytest

from support.cron import PLANT, SLOW, ZERO, ZERO_PARTS, history, job, script, start_with
from tagwright.actors import Invalid
from tagwright.runtime.errors import Refusal


async def one_run(plant, action, **fields):
    await start_with(plant, job(action=action, **fields))
    await plant.advance(30)
    [run] = await plant.runs(job="zero")
    return run


async def test_a_script_knows_its_run(plant):
    run = await one_run(plant, script("console.log($trigger.kind); return event.parameters"))
    assert run["detail"]["logs"] == ["schedule"]
    assert run["detail"]["value"] == {
        "job": "Zero",
        "jobId": "zero",
        "trigger": "schedule",
        "runId": run["id"],
        "scheduledFor": "2027-01-04T08:01:00.000Z",
    }


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (script("writeTag('Count', 0)\nthrow new Error('no lot')"), "no lot"),
        (script("writeTag('Count', 0)\nlet = = 1"), "line 2"),
        (script("writeTag('Nope', 0); writeTag('Count', 0)"), 'there is no tag "Nope"'),
        (ZERO | {"path": "Cuont"}, 'there is no tag "Cuont"'),
        (ZERO | {"path": "Press.Speed"}, "not writable"),
        (ZERO | {"value": "none"}, "takes a whole number"),
        (ZERO_PARTS, "the PLC said no"),
        ({"kind": "workflow", "workflow": "gone"}, 'there is no workflow "gone"'),
    ],
)
async def test_what_fails_a_run(plant, plc, action, cause):
    plc.write_error = Refusal("the PLC said no")
    run = await one_run(plant, action, failureTag="Failed")
    assert run["outcome"] == "failed" and cause in run["error"]
    assert (plant.value("Count"), plant.value("Failed")) == (7, True)
    assert not any(write["applied"] for write in run["detail"]["writes"])


async def test_a_workflow_gets_parameters_and_the_time(plant):
    await plant.start(
        """
        workflows:
          - name: Close shift
            triggers: [{kind: manual}]
            steps: [{kind: reply, value: "{{ line }} {{ scheduledFor }}"}]
        jobs:
          - name: Zero
            schedule: "* * * * *"
            action: {kind: workflow, workflow: Close shift, parameters: {line: 3}}
        """
    )
    await plant.advance(60)
    [run], [called] = await plant.runs(job="zero"), await plant.runs("close-shift")
    assert run["detail"]["value"] == "3 2027-01-04T08:01:00.000Z"
    assert called["detail"]["cause"][0] == {"kind": "job", "name": "zero", "runId": run["id"]}


async def test_a_plant_file_as_people_type_it(plant):
    (plant.folder / "lot.js").write_bytes(b"\xef\xbb\xbfreturn tag('Lot')\r\n")
    jobs = """jobs:
      - {name: Lot, schedule: 1 9 * * *, action: {kind: write, path: Lot, value: 1.10}, catchUp: yes}
      - {name: Read, schedule: 2 9 * * *, action: {kind: script, file: lot.js}}
    """
    await plant.start(PLANT + jobs)
    await plant.api("POST", "/cron/jobs/read/pause")
    await plant.api("POST", "/cron/jobs/read/resume")
    await plant.advance(120)
    assert (await plant.runs(job="read"))[0]["detail"]["value"] == "1.10"
    assert "plant.yaml" in (await plant.api("PUT", "/cron/jobs/lot", job(), status=409))["error"]


async def test_a_plant_file_with_mistakes(plant):
    with pytest.raises(Invalid) as refused:
        await plant.start(
            """\
            jobs:
              - name: Zero
                schedule: 0 0 30 2 *
                action: {kind: workflow, workflow: gone}
            """
        )
    found = [(problem.origin.line, problem.field) for problem in refused.value.problems]
    assert found == [(3, "jobs[0].schedule"), (4, "jobs[0].action.workflow")]


async def test_scripts_that_are_due_together_all_run_and_one_that_waits_holds_up_none(plant):
    waits = job(action=script("await workflows.run('slow')"), name="Waits")
    await start_with(plant, waits, *(job(action=script(f"return {n}"), name=f"J{n}") for n in range(20)))
    await plant.advance(30)
    assert await plant.outcomes(job="waits") == ["running"]
    assert [(await plant.runs(job=f"j{n}"))[0]["detail"]["value"] for n in range(20)] == list(range(20))
    await plant.advance(31)
    assert "30 s" in (await plant.runs(job="waits"))[0]["error"]


async def test_the_failure_tag_follows_finished_runs_and_is_not_rewritten(plant, plc):
    plc.set("Press.Alarm", False)
    await start_with(plant, job(action=script("if (tag('Count') > 7) throw 'no'"), failureTag="Press.Alarm"))
    await plant.advance(60)
    assert plc.writes == []
    await plant.write("Count", 8)
    await plant.advance(120)
    await plant.restart(down_s=600)
    assert plc.writes == [("Press.Alarm", True)]
    await plant.write("Count", 7)
    await plant.advance(120)
    assert plc.writes == [("Press.Alarm", True), ("Press.Alarm", False)]


@pytest.mark.parametrize(("crash", "cause"), [(True, "stopped unexpectedly"), (False, "was stopping")])
async def test_a_stop_or_a_crash_fails_the_run(plant, plc, crash, cause):
    plc.set("Press.Alarm", False)
    await start_with(plant, job("1 9 * * *", SLOW, failureTag="Press.Alarm", catchUp=True))
    await plant.advance(40)
    plc.go_offline()
    await plant.restart(crash=crash)
    plc.go_online()
    await plant.advance(10)
    [run] = await plant.runs(job="zero")
    assert run["outcome"] == "failed" and cause in run["error"]
    assert plc.writes == [("Press.Alarm", True)]


async def test_a_crash_during_a_write_leaves_its_outcome_unknown(plant, plc):
    plc.write_takes_s = 0.5
    await one_run(plant, ZERO_PARTS, catchUp=True)
    await plant.restart(crash=True)
    [run] = await plant.runs(job="zero")
    assert "unknown" in run["detail"]["writes"][0]["error"]
    assert plc.writes == [("Press.Parts", 0)]


async def test_a_failure_starts_workflows_that_watch_for_one(plant):
    alert = "  - {name: Alert, triggers: [{kind: runFailed}], steps: [{kind: log, message: '{{ job }}'}]}"
    await plant.start(PLANT + alert)
    await plant.api("POST", "/cron/jobs", job(action=ZERO | {"path": "Nope"}))
    await plant.advance(60)
    assert await plant.logs("alert") == ["zero"]


async def test_an_edit_leaves_a_run_alone_and_deleting_cancels_it(plant):
    await one_run(plant, SLOW)
    await plant.api("PUT", "/cron/jobs/zero", job("4 9 * * *", SLOW))
    await plant.advance(190)
    await plant.api("DELETE", "/cron/jobs/zero")
    assert await history(plant) == [("succeeded", "schedule", "08:01"), ("failed", "schedule", "08:04")]
    assert (await plant.runs(job="zero"))[1]["error"] == "cancelled: the job was deleted"
    assert await plant.outcomes("slow") == ["succeeded", "failed"]


async def test_a_run_can_be_cancelled(plant):
    run = await one_run(plant, SLOW)
    await plant.api("POST", f"/runs/{run['id']}/cancel")
    assert (await plant.runs(job="zero"))[0]["error"] == "cancelled by admin"
    assert await plant.outcomes("slow") == ["failed"]


async def test_retention_by_number_and_by_age(plant):
    await plant.start(
        f"{PLANT}retention: {{runs: 3, days: 1}}\njobs: {[job(), job('1 9 4 1 *', name='Rare')]}"
    )
    await plant.advance(600)
    assert [time for _, _, time in await history(plant)] == ["08:08", "08:09", "08:10"]
    assert await plant.outcomes(job="rare") == ["succeeded"]
    await plant.restart(down_s=2 * 86400)
    assert await plant.outcomes(job="rare") == []
