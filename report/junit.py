"""The results as JUnit XML. A CI server shows red exactly where tosavec exits with 1."""

from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tosavec.report.claims import whole_sentence
from tosavec.report.conformance import incomplete, warnings
from tosavec.report.grid import row
from tosavec.report.groups.graphs import pattern_name
from tosavec.report.text import one_line, shortened, visible
from tosavec.schemas.results import Result, Run, Status

_TAGS = {
    Status.FAIL: "failure",
    Status.FLAKY: "failure",
    Status.XPASS: "failure",
    Status.ERROR: "error",
    Status.MISSING: "error",
    Status.UNSUPPORTED: "error",
    Status.UNDECIDED: "error",
    Status.XFAIL: "skipped",
}
_MESSAGE = 8000


def render(run: Run) -> str:
    about = {"implementation": run.implementation, "conformance": whole_sentence(run)}
    tests = list(run.tests)
    if gaps := incomplete(run):
        tests.append(Result("every_test_ran", "tosavec", Status.ERROR, "; ".join(gaps)))
    return document(run.spec_version, about | {"warnings": "; ".join(warnings(run))}, tests)


def document(spec_version: str, about: Mapping[str, str], tests: Iterable[Result]) -> str:
    root = Element("testsuites", name="tosavec")
    suite = SubElement(root, "testsuite", name=one_line(f"TOSA {spec_version}"))
    _properties(suite, about)
    for test in tests:
        _case(suite, test)
    for name, path in (("tests", "testcase"), ("failures", "*/failure"), ("errors", "*/error")):
        root.attrib[name] = suite.attrib[name] = str(len(suite.findall(path)))
    suite.attrib["skipped"] = str(len(suite.findall("*/skipped")))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _properties(parent: Element, values: Mapping[str, str]) -> None:
    properties = SubElement(parent, "properties")
    for name, value in values.items():
        if value:
            SubElement(properties, "property", name=name, value=one_line(value))


def _case(suite: Element, test: Result) -> None:
    pattern = pattern_name(test)
    group = f"{row(test)}.{pattern}" if pattern else row(test)
    case = SubElement(suite, "testcase", classname=one_line(group), name=one_line(test.name))
    if tag := _TAGS.get(test.status):
        message = visible(shortened(test.message.strip(), _MESSAGE))
        headline = shortened(message.partition("\n")[0], 300) or test.status.value
        outcome = SubElement(case, tag, type=test.status.value, message=headline)
        lines = [message, *map(one_line, test.graph)]
        if test.rerun:
            lines.append(f"again: {one_line(test.rerun)}")
        if test.shrunk:
            lines += ["shrunk:", *map(one_line, test.shrunk.graph)]
            lines.append(f"again: {one_line(test.shrunk.rerun)}")
        outcome.text = "\n".join(lines)
    if test.edited_tolerance:
        SubElement(case, "system-out").text = "edited tolerance: not the specification's"
