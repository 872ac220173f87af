"""`audit`."""

from fnmatch import fnmatchcase
from pathlib import Path

import click

from tosavec.cli.help import Command
from tosavec.cli.options import (
    PATH,
    Generation,
    generation_options,
    in_version_of,
    jobs_option,
    selection_options,
    with_progress,
)
from tosavec.cli.reports import FILE, check_writable, write_file
from tosavec.schemas.errors import BadInput, suggest
from tosavec.schemas.jsonfile import to_json
from tosavec.schemas.selection import Selection


@click.command(cls=Command)
@click.argument("suite", type=PATH, required=False)
@click.option(
    "--fault",
    "patterns",
    multiple=True,
    metavar="GLOB",
    help="Only these faults, rewrites and variants.",
)
@click.option("--list", "only_list", is_flag=True, help="Print the catalogue, and stop.")
@click.option(
    "-v", "--verbose", is_flag=True, help="Name a test for each caught fault; cut no list."
)
@click.option("--json", type=FILE, help="Write the findings as JSON.")
@click.option("--html", type=FILE, help="Write the findings as one self-contained page.")
@click.option("--no-variants", is_flag=True, help="Skip the legal variants, the slowest part.")
@selection_options
@jobs_option
@generation_options
def audit(
    suite: Path | None,
    patterns: tuple[str, ...],
    only_list: bool,
    verbose: bool,
    no_variants: bool,
    json: Path | None,
    html: Path | None,
    selection: Selection,
    jobs: int | None,
    generation: Generation,
) -> None:
    """Report which planted faults a suite catches.

    SUITE is ours or Arm's. Without it, the tests come from the built-in tiers or --ops-info.
    Exits 1 if a fault or an unsound rewrite survives, a legal variant fails, a test accepts
    spoiled output or is undecided, or a type row or a rule has no test.
    """
    from tosavec.audit.auditor import audit_suite
    from tosavec.audit.examination import Chosen
    from tosavec.report.audit import lines
    from tosavec.report.suites.pages import audit_page
    from tosavec.report.text import visible
    from tosavec.runner.workers.executor import LocalPool
    from tosavec.runner.workers.work import cores

    selection = in_version_of(suite, selection)
    faults, variants, rewrites = _catalogue(selection)
    listing = faults | variants | rewrites
    names = _matching(list(listing), patterns, selection)
    if only_list:
        for name in names:
            click.echo(f"{name} {listing[name]}")
        return
    chosen = Chosen(
        faults=faults.keys() & names,
        rewrites=[name for name in names if name in rewrites],
        variants=() if no_variants else variants.keys() & names,
    )
    for flag, path in (("--json", json), ("--html", html)):
        if path:
            check_writable(path, flag)
    tests, _ = generation.tests(suite, selection)
    found = audit_suite(
        tests,
        chosen,
        selection,
        LocalPool(jobs or cores()),
        lambda answers, total: with_progress(answers, total, "Auditing"),
    )
    if json:
        write_file(json, to_json(found).decode())
    if html:
        write_file(html, audit_page(found, str(suite) if suite else None, selection.flags()))
    for line in lines(found, verbose):
        click.echo(visible(line))
    if not found.passed:
        click.get_current_context().exit(1)


def _catalogue(selection: Selection) -> tuple[dict[str, str], ...]:
    """The selection's faults, legal variants and unsound rewrites, each with its description."""
    from tosavec.audit.faults import faults_of
    from tosavec.audit.rewrites import REWRITES
    from tosavec.operators import operators_for
    from tosavec.schemas.formats.dtypes import DType
    from tosavec.verify.variants import variants_for
    from tosavec.verify.variants.sequences import SEQUENCE_VARIANTS

    ops = selection.op or operators_for(selection.spec)
    faults, rewrites = {}, {}
    variants = {
        name: f"(legal variant): {variant.summary}"
        for name, variant in variants_for(selection.spec).items()
        if any(op in ops for op, _ in variant.rows)
    }
    if selection.kind != "graph":
        planted = (fault for op in ops for fault in faults_of(op, selection.spec))
        faults = {fault.name: f"({fault.kind}): {fault.summary}" for fault in planted}
    if selection.kind != "operator":
        variants |= {v.name: f"(legal in graphs): {v.summary}" for v in SEQUENCE_VARIANTS.values()}
        rewrites = {
            r.name: f"(rewrite, {r.kind}): {r.summary} After {r.compiler}'s {r.modelled_on}."
            for r in REWRITES.values()
            if r.rule.may_match(ops, list(DType))
        }
    return dict(sorted(faults.items())), variants, rewrites


def _matching(names: list[str], patterns: tuple[str, ...], selection: Selection) -> list[str]:
    if not patterns:
        return names
    matches = [name for name in names if any(fnmatchcase(name, p.lower()) for p in patterns)]
    if not matches:
        what = f"fault of {' or '.join(selection.op)}" if selection.op else "fault"
        raise BadInput(f"no {what} matches {patterns[0]}{suggest(patterns[0], names)}")
    return matches
