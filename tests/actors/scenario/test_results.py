"""What `tagwright test` says when a scenario fails or is wrong, and what it promises about any run."""

import socket
from xml.etree import ElementTree

import pytest

from support.scenarios import passes, rehearse
from tagwright.api.commands.init import STARTER

OVEN = (STARTER / "plant.yaml").read_text() + "timeZone: UTC\n"
WRONG = """
    name: Fan <&> too soon
    steps:
      - set: {Oven.Temp: 251}
      - advance: 10s
      - expect:
          tags:
            Oven.Coolings: 1
            Oven.Fan: false
    ---
    name: Right
    steps:
      - expect: {tags: {Oven.Coolings: 0}}
"""


def test_a_failure_shows_its_line_both_values_and_the_timeline(tmp_path):
    code, output = rehearse(tmp_path, OVEN, WRONG)
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    assert code == 1
    assert lines[:5] == [
        "FAILED Fan <&> too soon",
        "scenario.yaml:8: tags Oven.Fan",
        "expected: false",
        "actual:   true",
        "Timeline:",
    ]
    story = ["set", "workflow cool-the-oven (tagEdge) running", "Oven.Fan"]
    assert all(text in line for text, line in zip(story, lines[5:-2], strict=True))
    assert lines[-2:] == ["ok     Right", "1 passed, 1 failed"]
    assert rehearse(tmp_path, OVEN, WRONG) == (code, output)


@pytest.mark.parametrize(
    "expectation",
    [
        "tags: {Oven.Coolings: 2}",
        "quality: {Oven.Temp: bad}",
        "runs: {cool-the-oven: {succeeded: 1}}",
        "runs: {cool-the-oven: {}}",
        "writes: []",
        "writes: [{Oven.Fan: false}]",
        "writes: [{Oven.Coolings: 1}, {Oven.Fan: true}]",
        "messages: [any]",
        "requests: [any]",
        "logs: []",
        "logs: [Oven at 251, Oven at 251]",
        "errors: ['']",
    ],
)
def test_each_kind_of_expectation_can_fail(tmp_path, expectation):
    code, output = rehearse(tmp_path, OVEN, f"steps: [set: {{Oven.Temp: 251}}, expect: {{{expectation}}}]")
    assert code == 1 and "expected:" in output


def test_a_run_that_is_missing_is_explained(tmp_path):
    scenario = "steps: [set: {Oven.Temp: 249}, expect: {runs: {cool-the-oven: {running: 1}}}]"
    assert "Oven.Temp > 250" in rehearse(tmp_path, OVEN, scenario)[1]


def test_the_last_value_of_a_bad_tag_satisfies_nothing(tmp_path):
    scenario = "steps: [set: {Oven.Temp: 20}, offline: plc, expect: {tags: {Oven.Temp: 20}}]"
    code, output = rehearse(tmp_path, OVEN, scenario)
    assert code == 1 and "its quality is bad" in output


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("set: {Oven.Tmp: 1}", '"Oven.Temp"'),
        ("advance: 5", "span of time"),
        ("advance: -1m", "stepClock"),
        ("offline: plc1", '"plc"'),
        ("run: cool-the-ovn", '"cool-the-oven"'),
        ("expect:", "expect has nothing in it"),
        ("expect: {requests: [topic: a]}", "under published"),
        ("expect: {}", "could never fail"),
        ("expect: {tag: {Oven.Fan: true}}", '"tags"'),
        ("{advance: 1m, set: {Oven.Temp: 1}}", "one thing"),
    ],
)
def test_a_wrong_step_is_refused_with_its_line_before_anything_runs(tmp_path, step, cause):
    code, output = rehearse(tmp_path, OVEN, f"steps:\n  - expect: {{writes: []}}\n  - {step}\n")
    assert code == 2 and output.startswith("scenario.yaml:3: ") and cause in output


@pytest.mark.parametrize("scenario", ["", "# later", "steps: [advance: 1m]"])
def test_a_scenario_that_could_never_fail_is_refused(tmp_path, scenario):
    assert rehearse(tmp_path, OVEN, scenario)[0] == 2


@pytest.mark.parametrize("start", ["0027-01-04", "9999-12-31"])
def test_a_start_that_the_calendar_cannot_hold_is_refused(tmp_path, start):
    code, output = rehearse(tmp_path, OVEN, f"start: {start}\nsteps: [expect: {{writes: []}}]")
    assert code == 2 and "the year must be" in output


def test_junit(tmp_path):
    rehearse(tmp_path, OVEN, WRONG, "--junit", tmp_path / "results.xml")
    suite = ElementTree.parse(tmp_path / "results.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    wrong, right = suite
    assert wrong.get("name") == "Fan <&> too soon" and "expected: false" in wrong.find("failure").text
    assert right.find("failure") is None


def test_no_network_socket_is_opened_and_no_data_folder_is_left(tmp_path, monkeypatch):
    families, make = [], socket.socket.__init__

    def noting(self, *arguments, **options):
        make(self, *arguments, **options)
        families.append(self.family)

    monkeypatch.setattr(socket.socket, "__init__", noting)
    monkeypatch.chdir(tmp_path)
    passes(tmp_path, OVEN, (STARTER / "scenarios/cooling.yaml").read_text())
    assert set(families) == {socket.AF_UNIX}  # asyncio's own pair, by which threads wake the loop
    assert sorted(file.name for file in tmp_path.iterdir()) == ["plant.yaml", "scenario.yaml"]


def test_the_fixture_has_the_same_steps(simulate):
    plant = simulate(STARTER / "plant.yaml", start="2027-03-27T23:00")
    plant.set({"Oven.Temp": 251})
    assert plant.read("Oven.Fan").value is True
    plant.restart(crash=True, down_for="2h", meanwhile=[{"set": {"Oven.Temp": 20}}])
    plant.advance("1m")
    plant.expect(tags={"Oven.Fan": False}, runs={"zero-the-count": {"missed": 1}})
    assert [run["outcome"] for run in plant.runs(workflow="cool-the-oven")] == ["failed"]
    with pytest.raises(AssertionError, match=r"(?s)expected: true.*the service crashes"):
        plant.expect(tags={"Oven.Fan": True})
