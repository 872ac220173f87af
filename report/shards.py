"""Which tests the runs behind a report have covered between them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from tosavec.schemas.profiles import DEFAULT_TIER, TIERS
from tosavec.schemas.results import Flags, Part


@dataclass(frozen=True)
class ShardSet:
    """Parts that differ only in their shards."""

    flags: tuple[Flags, Flags]
    """Those that made the suite and those that selected from it. Each narrows the tests."""
    absent_shards: tuple[str, ...]
    interrupted: bool

    def selects(self, profile: str, extensions: Collection[str] = ()) -> bool:
        return all(_selects(flags, profile, extensions) for flags in self.flags)

    @property
    def gap(self) -> str:
        """Why some tests of the selected profiles and extensions did not run, if any did not."""
        if self.interrupted:
            return "the run was interrupted"
        if narrowing := [flag for flags in self.flags for flag in _narrowing(flags)]:
            return f"{' and '.join(dict.fromkeys(narrowing))} made the selection partial"
        return "shards are absent" if self.absent_shards else ""


def shard_sets(parts: Iterable[Part]) -> list[ShardSet]:
    alike = defaultdict[str, list[Part]](list)
    for part in parts:
        alike[repr([sorted(flags.items()) for flags in _unsharded(part)])].append(part)
    return [
        ShardSet(_unsharded(same[0]), tuple(_absent(same)), any(part.interrupted for part in same))
        for same in alike.values()
    ]


def _unsharded(part: Part) -> tuple[Flags, Flags]:
    return without_shard(part.suite_selection), without_shard(part.selection)


def without_shard(flags: Flags) -> Flags:
    return {name: values for name, values in flags.items() if name != "shard"}


def _absent(parts: list[Part]) -> Iterator[str]:
    """A suite may be generated in shards, and each of those run in shards."""
    of_suite = defaultdict[str, set[str]](set)
    for part in parts:
        of_suite[_shard(part.suite_selection)].add(_shard(part.selection))
    yield from _others(of_suite)
    for outer, inner in of_suite.items():
        yield from (shard if outer == "1/1" else f"{shard} of {outer}" for shard in _others(inner))


def _shard(flags: Flags) -> str:
    return ",".join(flags.get("shard", ["1/1"]))


def _others(present: Collection[str]) -> list[str]:
    """The fewest shards that would complete one of the splits that `present` come from."""
    counts = sorted({int(shard.partition("/")[2]) for shard in present})
    splits = ([f"{index + 1}/{count}" for index in range(count)] for count in counts)
    return min(([shard for shard in split if shard not in present] for split in splits), key=len)


def _selects(flags: Flags, profile: str, extensions: Collection[str]) -> bool:
    allowed = flags.get("extension", ("all",))
    has_extensions = "all" in allowed or all(name in allowed for name in extensions)
    return has_extensions and profile in flags.get("profile", (profile,))


def _narrowing(flags: Flags) -> Iterator[str]:
    """Any flag that is not known to be harmless narrows."""
    full_tiers = TIERS[TIERS.index(DEFAULT_TIER) :]
    for name, values in flags.items():
        if name == "tier":
            yield from (f"--tier {tier}" for tier in values if tier not in full_tiers)
        elif name not in ("profile", "extension", "level", "tosa_version"):
            yield spelled(name)


def spelled(name: str) -> str:
    return "-k" if name == "k" else f"--{name.replace('_', '-')}"
