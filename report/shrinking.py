"""The `shrink` command for a test, from the `run` command that repeats it."""

import os
import shlex
from itertools import count, islice, pairwise

from tosavec.schemas.results import Result, Status
from tosavec.schemas.selection import GRAPH

_ONLY_FOR_RUN = ("--results", "--repeat", "--scheduler")
"""Each takes a value."""


def shrink_command(test: Result, group: int) -> str:
    """Empty where there is nothing to shrink, or no implementation to run, as after `verify`."""
    is_shrinkable = test.status in (Status.FAIL, Status.ERROR)
    if test.status is Status.UNSUPPORTED:  # one operator is seldom refused for its shapes or data
        is_shrinkable = test.op == GRAPH and not test.negative
    if not (is_shrinkable and test.rerun.startswith("tosavec run ")):
        return ""
    try:
        words = shlex.split(test.rerun)
    except ValueError:  # results that were edited
        return ""
    pairs = pairwise(words[1:])
    kept = [word for flag, word in pairs if flag not in _ONLY_FOR_RUN and word not in _ONLY_FOR_RUN]
    return shlex.join(["tosavec", "shrink", *kept, "--out", _free_name(group)])


def _free_name(group: int) -> str:
    """`shrink` replaces an earlier result, which a pasted command must not do unasked."""
    free = (f"bug{number}" for number in count(1) if not os.path.lexists(f"bug{number}"))
    return next(islice(free, group, None))
