"""A check for the terminal, as a page, and as JUnit XML."""

from collections.abc import Iterator

from click import style

from tosavec.report import junit, pages
from tosavec.report.model import words
from tosavec.report.text import one_line, visible
from tosavec.schemas.results import Result, Status
from tosavec.schemas.results.check import Check

_OUTPUTS_SHOWN = 8


def console(check: Check) -> Iterator[str]:
    for finding in check.findings:
        colour = "yellow" if finding.status is Status.UNDECIDED else "red"
        yield style(f"{finding.status.upper()} {words.title(check, finding)}", colour, bold=True)
        for line in words.details(check, finding):
            yield "  " + visible(line).replace("\n", "\n  ")
        yield ""
    drifts = sorted(check.drifts, key=lambda drift: not drift.is_far)
    yield from (one_line(words.drift_text(drift)) for drift in drifts[:_OUTPUTS_SHOWN])
    if len(drifts) > _OUTPUTS_SHOWN:
        yield f"... and {len(drifts) - _OUTPUTS_SHOWN} more outputs"
    yield from (one_line(f"note: {remark}") for remark in words.remarks(check))
    yield words.tally(check)
    verdict = one_line(f"{check.status.upper()} {check.model} on {check.implementation}")
    yield style(verdict, "green" if check.status is Status.PASS else "red", bold=True)


def html(check: Check) -> str:
    findings = {at: n for n, f in enumerate(check.findings) for place in f.places for at in place}
    css = pages.asset("report.css")
    return pages.page(
        "check.html", check=check, words=words, finding_at=findings, css=css, visible=visible
    )


def junit_xml(check: Check) -> str:
    """A test case for each finding, and one for the model."""
    results = [
        Result(words.title(check, f), "layers", f.status, "\n".join(words.details(check, f)))
        for f in check.findings
    ]
    summary = [words.tally(check), *map(words.drift_text, check.drifts), *words.remarks(check)]
    results.append(Result(check.model, "model", check.status, "\n".join(summary)))
    return junit.document(check.spec_version, {"implementation": check.implementation}, results)
