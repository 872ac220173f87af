"""Which tests a command works on."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from typing import TypeVar

from tosavec.schemas.device import Device
from tosavec.schemas.errors import BadInput, choose, did_you_mean, suggest
from tosavec.schemas.formats.names import BARE_ELEMENTS, IN_BLOCKS, type_named
from tosavec.schemas.formats.table import FORMATS
from tosavec.schemas.graph import wire
from tosavec.schemas.profiles import (
    EXTENSIONS_1_1,
    PROFILE_NAMES,
    PROFILES,
    TIERS,
    extensions_of,
)
from tosavec.schemas.spec import (
    DEFAULT_SPEC,
    DRAFT_SPEC,
    LEVELS,
    TOSA_1_1,
    Spec,
    spec_named,
    version_in_name,
)

T = TypeVar("T")
Names = str | Iterable[str]
TEST_TYPES = ("positive", "negative", "both")
DYNAMIC = "tosa-ext-dynamic"
KINDS = ("operator", "graph")
GRAPH = "GRAPH"
"""Stands for the operator of a test whose subject is several operators together."""


@dataclass(frozen=True)
class Facts:
    """What a selection can ask about a test."""

    name: str
    op: str
    dtypes: tuple[str, ...]
    profiles: tuple[str, ...]
    extensions: tuple[str, ...]
    negative: bool
    tier: str
    size: int = 0
    """How many elements its outputs have, where the descriptor says."""
    level: str | None = None
    """The only level that it is a test of, if it is not one of both."""
    operators: tuple[str, ...] = ()
    """Of a graph test: each of its operators once, constants aside."""
    version: str = ""
    """The version of TOSA that its graph is held to; empty if that makes no difference."""

    @property
    def kind(self) -> str:
        return "graph" if self.op == GRAPH else "operator"


@dataclass(frozen=True)
class Selection:
    """An empty field selects everything. Build one from what users type with `Selection.of`."""

    profile: tuple[str, ...] = ()
    extension: tuple[str, ...] | None = None
    op: tuple[str, ...] = ()
    dtype: tuple[str, ...] = ()
    k: tuple[str, ...] = ()
    test_type: str = "both"
    tier: str | None = None
    shard: tuple[int, int] | None = None
    level: str | None = None
    kind: str | None = None
    limits: Device | None = None
    """Facts cannot tell whether a test fits them: generator/limits/ does, from its graph."""
    tosa_version: str | None = None

    @classmethod
    def of(
        cls,
        profile: Names = (),
        extension: Names = (),
        op: Names = (),
        dtype: Names = (),
        k: Names = (),
        test_type: str = "both",
        tier: str | None = None,
        shard: str | None = None,
        level: str | None = None,
        kind: str | None = None,
        limits: Device | None = None,
        tosa_version: str | None = None,
    ) -> Selection:
        """Names repeat or come as comma lists, in any letter case."""
        profiles = _chosen(profile, (*PROFILE_NAMES, "all"), "profile", "tosa-")
        extensions = _chosen(
            extension, (*extensions_of(DRAFT_SPEC), "all", "none"), "extension", "tosa-ext-"
        )
        if any(name.startswith("tosa-ext-mx") for name in extensions):  # each needs this one too
            extensions = tuple(sorted({*extensions, "tosa-ext-mx-common"}))
        allowed = tuple(name for name in extensions if name != "none")
        return cls(
            () if "all" in profiles else tuple(sorted({PROFILE_NAMES[name] for name in profiles})),
            None if "all" in extensions or not (profiles or extensions) else allowed,
            _chosen(op, f"{wire.OPS_1_0} {wire.OPS_1_1}".split(), "operator"),
            tuple(sorted(set(map(type_named, _words(dtype))))),
            (k,) if isinstance(k, str) else tuple(k),
            choose(test_type, TEST_TYPES, "test type"),
            tier and choose(tier, TIERS, "tier"),
            _shard(shard) if shard else None,
            level and choose(level, LEVELS, "level"),
            kind and choose(kind, KINDS, "kind"),
            limits,
            tosa_version and str(spec_named(tosa_version).version),
        )

    @property
    def spec(self) -> Spec:
        """The one that tests are made for."""
        named = spec_named(self.tosa_version) if self.tosa_version else DEFAULT_SPEC
        return named.at_level(self.level)

    @property
    def names_of_1_1(self) -> list[str]:
        """Those of the operators, types, extensions and tests that it names, and only 1.1 has."""
        tests = [k for k in self.k if version_in_name(k)]
        return only_in_1_1((*self.op, *self.dtype, *(self.extension or ()))) + tests

    @property
    def types_in_blocks(self) -> list[str]:
        """The block-scaled types of which it names only the elements, as mxint8 for bs32_mxint8."""
        in_blocks = (IN_BLOCKS[name] for name in self.dtype if name in BARE_ELEMENTS)
        return [name for name in in_blocks if name not in self.dtype]

    @property
    def allows_dynamic(self) -> bool:
        """Under limits, parameters may arrive at run time only if that extension is named."""
        return not self.limits if self.extension is None else DYNAMIC in self.extension

    def matches_name(self, name: str) -> bool:
        return not self.k or any(fnmatchcase(name.lower(), k.lower()) for k in self.k)

    def may_start_with(self, prefix: str) -> bool:
        """Whether a name that starts so could match."""
        starts = [re.split(r"[*?\[]", k.lower())[0] for k in self.k] or [""]
        return any(prefix.startswith(start) or start.startswith(prefix) for start in starts)

    def includes_tier(self, tier: str) -> bool:
        return not self.tier or TIERS.index(tier) <= TIERS.index(self.tier)

    def includes_operators(self, names: Iterable[str]) -> bool:
        lists = [ops for ops in (self.op, self.limits and self.limits.ops) if ops]
        return all(name in ops for name in names for ops in lists)

    def matches(self, test: Facts) -> bool:
        return (
            self.includes_operators(test.operators or [test.op])
            and self.kind in (None, test.kind)
            and (not self.dtype or any(dtype in self.dtype for dtype in test.dtypes))
            and (not self.profile or any(profile in self.profile for profile in test.profiles))
            and all(map(self._allows, test.extensions))
            and self.test_type != ("positive" if test.negative else "negative")
            and self.includes_tier(test.tier)
            and (not self.level or test.level in (None, self.level))
            and (not self.tosa_version or test.version in ("", self.tosa_version))
            and self.matches_name(test.name)
        )

    def _allows(self, need: str) -> bool:
        """A graph may need a second profile, as it would an extension."""
        if need in PROFILES:
            return not self.profile or need in self.profile
        if need == DYNAMIC:
            return self.allows_dynamic
        return self.extension is None or need in self.extension

    @property
    def needs_facts(self) -> bool:
        """Whether names alone cannot decide."""
        return self != Selection(k=self.k, shard=self.shard)

    def take_shard(self, ordered: Sequence[T]) -> Sequence[T]:
        """This shard's part of the selected tests, which are in the order of their names."""
        if not self.shard:
            return ordered
        index, count = self.shard
        if len(ordered) < index:
            raise BadInput(f"shard {index}/{count} is empty: {len(ordered)} tests are selected")
        return ordered[index - 1 :: count]

    def flags(self) -> dict[str, tuple[str, ...]]:
        """The flags that give this selection, for the record."""
        given = {f.name: v for f in fields(self) if (v := getattr(self, f.name)) != f.default}
        if self.extension == ():
            given["extension"] = "none"
        elif self.extension is None and self.profile:
            given["extension"] = "all"
        if self.limits:
            given["limits"] = str(self.limits)
        if self.shard:
            given["shard"] = "/".join(map(str, self.shard))
        return {key: (v,) if isinstance(v, str) else v for key, v in given.items()}

    def nothing_selected(self, names: Iterable[str], are_stored: bool = False) -> BadInput:
        """`names` are the tests that there are, to suggest some."""
        flags = " ".join(
            f"{'-' if key == 'k' else '--'}{key.replace('_', '-')} {','.join(values)}"
            for key, values in self.flags().items()
            if key != "limits"
        )
        names = list(names)
        hint = suggest(self.k[0].strip("*"), names) if self.k else ""
        has_every_version = are_stored and not self.tosa_version
        if self.names_of_1_1 and not (has_every_version or self.spec.has(TOSA_1_1)):
            hint = f"; {needs_the_draft(self.names_of_1_1[0])}"
        elif self.k and (parts := [n for n in names if self.k[0].lower().strip("*") in n.lower()]):
            hint = f"; -k matches whole names, such as {parts[0]}"
        elif self.types_in_blocks and not hint:
            hint = did_you_mean(self.types_in_blocks)
        elif self.op and self.kind == "graph" and not hint:
            hint = "; --op selects a graph test only if it names all of its operators"
        elif self.extension is not None and not hint:
            hint = "; tests that need an extension are selected only with --extension"
        within = " within the limits" if self.limits else ""
        return BadInput(f"no test{within} matches {flags or 'the selection'}{hint}")


_TYPES_OF_1_1 = [row.label for row in FORMATS if row.since >= TOSA_1_1]
_NAMES_OF_1_1 = frozenset((*wire.OPS_1_1.split(), *_TYPES_OF_1_1, *EXTENSIONS_1_1))


def only_in_1_1(names: Iterable[str]) -> list[str]:
    """Those of the operators, types and extensions that TOSA 1.0 lacks."""
    return [name for name in names if name in _NAMES_OF_1_1]


def needs_the_draft(name: str) -> str:
    return f"{name} needs --tosa-version {DRAFT_SPEC.version}"


def check_version(spec: Spec, names: Iterable[str]) -> None:
    """Raises BadInput if that version lacks one of these operators, types or extensions."""
    if not spec.has(TOSA_1_1) and (later := only_in_1_1(names)):
        raise BadInput(needs_the_draft(later[0]))


def _words(given: Names) -> list[str]:
    text = given if isinstance(given, str) else ",".join(given)
    return [word.lower() for word in re.split(r"[,\s]+", text) if word]


def _chosen(given: Names, choices: Sequence[str], kind: str, prefix: str = "") -> tuple[str, ...]:
    full = [next((c for c in choices if c in (prefix + w, f"tosa-{w}")), w) for w in _words(given)]
    return tuple(sorted({choose(word, choices, kind) for word in full}))


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise BadInput(f"--shard {text} is not I/N with I from 1 to N")
    return int(match[1]), int(match[2])
