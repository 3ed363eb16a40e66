"""Scenario results as JUnit XML, which CI systems read."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from tagwright.actors.scenario.runner import Result
from tagwright.api.printing import printable
from tagwright.runtime.errors import Refusal


def write_junit(file: Path, plant: str, results: Sequence[Result]) -> None:
    counts = {"tests": str(len(results)), "failures": str(sum(each.failure is not None for each in results))}
    suites = Element("testsuites", counts)
    suite = SubElement(suites, "testsuite", counts, name=printable(plant))
    for scenario, took_s, failure in results:
        names = {"name": printable(scenario.name), "classname": printable(scenario.file)}
        case = SubElement(suite, "testcase", names, time=f"{took_s:.3f}")
        if failure is not None:
            lines = [printable(line) for line in failure.splitlines()]  # XML cannot hold control characters.
            SubElement(case, "failure", message=lines[0]).text = "\n".join(lines)
    indent(suites)
    try:
        ElementTree(suites).write(file, encoding="utf-8", xml_declaration=True)
    except OSError as error:
        raise Refusal(f"{file} cannot be written: {error.strerror}") from None
