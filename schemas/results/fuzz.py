"""The results of `fuzz` are a Run of examples, whose flags say which part of a stream ran."""

from tosavec.schemas.errors import BadInput
from tosavec.schemas.results import Flags, Run

_PLACE = ("start", "tests", "shard")


def is_fuzzed(run: Run) -> bool:
    return "tests" in run.selection


def share_tests(one: Flags, other: Flags) -> bool:
    """Whether two runs of `fuzz` ran some of the same tests."""
    streams = [{k: v for k, v in flags.items() if k not in _PLACE} for flags in (one, other)]
    if streams[0] != streams[1]:
        return False
    ours, theirs = _indices(one), _indices(other)
    first = max(ours.start, theirs.start)
    # Two progressions that meet at all do so within one common period.
    later = ours[max(0, -((ours.start - first) // ours.step)) :]
    return any(index in theirs for index in later[: theirs.step])


def _indices(flags: Flags) -> range:
    try:
        start, tests = int(flags["start"][0]), int(flags["tests"][0])
        shard, shards = map(int, flags.get("shard", ["1/1"])[0].split("/"))
    except (LookupError, ValueError):
        raise BadInput("results of `fuzz` must record their --start and --tests") from None
    first = start + (shard - 1 - start) % shards
    return range(first, first + tests * shards, shards)
