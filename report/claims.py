"""The claim of a run in words: as a table, as a short closing line, and as one whole sentence."""

from collections import defaultdict
from collections.abc import Iterator

from tosavec.report.conformance import has_limits
from tosavec.report.text import counted, one_line
from tosavec.schemas.profiles import PROFILES
from tosavec.schemas.results import Claim, Conformance, Run

WORDS = {
    Claim.CONFORMS: "conforms to",
    Claim.DOES_NOT_CONFORM: "does not conform to",
    Claim.NOT_SUPPORTED: "does not support",
    Claim.UNDECIDED: "no claim for",
}
_LONGEST_NAME = 80
"""Of the implementation in the closing line, as that may be a whole command."""


def subject(run: Run, most: int | None = None) -> str:
    """The implementation's name, with a warning where it could be taken for a product."""
    name = one_line(run.implementation) or "the implementation"
    is_ours = name.lower().split()[:1] == ["builtin"]
    if most and len(name) > most:
        name = name[:most] + "..."
    return f"{name} (tosavec's own reference, not a product)" if is_ours else name


def grouped(run: Run) -> list[tuple[Conformance, list[str]]]:
    """The profiles and extensions that were tested, by their claim and its reason."""
    alike = defaultdict[Conformance, list[str]](list)
    for claim in WORDS:
        for name, found in run.conformance.items():
            if found.claim is claim:
                alike[found].append(name)
    return list(alike.items())


def untested(run: Run) -> list[str]:
    return [name for name, found in run.conformance.items() if found.claim is Claim.NOT_TESTED]


def table(run: Run) -> Iterator[str]:
    """Each row reads as a phrase, such as "conforms to tosa-pro-int", which a script can find."""
    rows = []
    for found, names in grouped(run):
        again = min(found.reason, "likewise", key=len)
        reasons = [found.reason] + [again] * (len(names) - 1)
        rows += [(WORDS[found.claim], *pair) for pair in zip(names, reasons, strict=True)]
    if rows and untested(run):
        rows.append(("did not test", "the rest", ""))
    words_width, name_width = (max((len(row[at]) for row in rows), default=0) for at in (0, 1))
    for words, name, reason in rows:
        yield one_line(f"{words:>{words_width}} {name:{name_width}}   {reason}".rstrip())


def closing_line(run: Run) -> str:
    """Profiles are named, and extensions only counted."""
    clauses = []
    for claim, words in WORDS.items():
        names = [name for name, found in run.conformance.items() if found.claim is claim]
        parts = [name for name in names if name in PROFILES]
        if extensions := len(names) - len(parts):
            parts.append(counted(extensions, "extension"))
        if parts:
            clauses.append(f"{words} {', '.join(parts)}")
    return _sentence(run, subject(run, _LONGEST_NAME), clauses)


def whole_sentence(run: Run) -> str:
    """With every name and reason, for where one line has to stand alone."""
    lists = defaultdict(list)
    for found, names in grouped(run):
        lists[found.claim].append(", ".join(names) + (f" ({found.reason})" if found.reason else ""))
    clauses = [f"{WORDS[claim]} {', '.join(texts)}" for claim, texts in lists.items()]
    if clauses and untested(run):
        clauses.append("the rest was not tested")
    return _sentence(run, subject(run), clauses)


def level(run: Run) -> str:
    within = ", within the limits that were set" if has_limits(run) else ""
    return f"all at level {run.level}{within}"


def _sentence(run: Run, name: str, clauses: list[str]) -> str:
    said = "; ".join([*(clauses or ["no profile was tested"]), level(run)])
    return one_line(f"TOSA {run.spec_version}, {name}: {said}")
