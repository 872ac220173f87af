"""From the runs of one test, and the crashes that are charged to it, to its one result."""

from collections import Counter
from dataclasses import dataclass, field

from msgspec import structs

from tosavec.schemas.results import Result, Status

_WEIGHTIEST_FIRST = Status.FAIL, Status.FLAKY, Status.ERROR
_NOT_WRONG = {Status.PASS, Status.UNDECIDED}


@dataclass
class Repeats:
    """Its size does not grow with the number of runs."""

    counts: Counter[Status] = field(default_factory=Counter)
    shown: Result | None = None
    """The first run that went wrong, or else an undecided one, or else a pass."""
    charge: Result | None = None

    def add(self, result: Result) -> None:
        self.counts[result.status] += 1
        if (
            not self.shown
            or self.shown.status is Status.PASS
            or (self.shown.status is Status.UNDECIDED and result.status not in _NOT_WRONG)
        ):
            self.shown = result

    def result(self) -> Result | None:
        """Flaky if the statuses differ and one went wrong. None if nothing is known yet."""
        result = self.shown
        if result and len(self.counts) > 1 and result.status not in _NOT_WRONG:
            tally = ", ".join(f"{self.counts[one]} {one}" for one in Status if self.counts[one])
            message = f"{tally} in {self.counts.total()} runs\n{result.message}"
            result = structs.replace(result, status=Status.FLAKY, message=message)
        if result and self.charge:
            return charged(result, self.charge)
        return result or self.charge


def charged(result: Result, charge: Result) -> Result:
    """A test's result with a crash that it caused. A wrong output still counts as one."""
    status = next(one for one in _WEIGHTIEST_FIRST if one in (result.status, charge.status))
    message = f"{result.message}\n{charge.message}".strip()
    return structs.replace(result, status=status, message=message, bound_used=None, nearest=None)
