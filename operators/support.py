"""Profiles, extensions, and the type rows that they bring."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from typing import Any, TypeAlias

from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.profiles import PRO_FP, PRO_INT
from tosavec.schemas.spec import TOSA_1_0, TOSA_1_1, Version

BOOL, I4, I8, I16, I32, I48 = (
    DType.BOOL, DType.INT4, DType.INT8, DType.INT16, DType.INT32, DType.INT48,
)  # fmt: skip
I64 = DType.INT64
E4M3, E5M2, F16, BF16, F32 = DType.FP8E4M3, DType.FP8E5M2, DType.FP16, DType.BF16, DType.FP32


@dataclass(frozen=True)
class Support:
    """What an implementation needs: any one of the profiles, and all of the extensions."""

    profiles: tuple[str, ...]
    extensions: tuple[str, ...] = ()
    since: Version = TOSA_1_0

    def __and__(self, other: Support) -> Support:
        return _both(self, other)


@cache
def _both(first: Support, second: Support) -> Support:
    return Support(
        tuple(profile for profile in first.profiles if profile in second.profiles),
        tuple(sorted({*first.extensions, *second.extensions})),
        max(first.since, second.since),
    )


INT = Support((PRO_INT,))
FP = Support((PRO_FP,))
BOTH = Support((PRO_FP, PRO_INT))
FP_WITH_INT = Support((PRO_FP,), (PRO_INT,))
"""Of a graph whose operators no one profile has: it needs the second as it would an extension."""


def _extension(name: str, base: Support) -> Support:
    return Support(base.profiles, (f"tosa-ext-{name}",))


EXT_INT16 = _extension("int16", INT)
EXT_INT4 = _extension("int4", INT)
EXT_BF16 = _extension("bf16", FP)
EXT_E4M3 = _extension("fp8e4m3", FP)
EXT_E5M2 = _extension("fp8e5m2", FP)
EXT_FFT = _extension("fft", FP)
EXT_VARIABLE = _extension("variable", BOTH)
EXT_CONTROLFLOW = _extension("controlflow", BOTH)
EXT_DYNAMIC = _extension("dynamic", BOTH)
EXT_DOUBLEROUND = _extension("doubleround", INT)
EXT_INEXACTROUND = _extension("inexactround", INT)
IN_1_1 = replace(BOTH, since=TOSA_1_1)
EXT_INT64 = _extension("int64", BOTH) & IN_1_1
EXT_SHAPE = _extension("shape", BOTH) & IN_1_1
EXT_ARGMIN = _extension("argmin", BOTH) & IN_1_1
EXT_MX_COMMON = _extension("mx-common", FP) & IN_1_1
EXT_MXFP_CONV = _extension("mxfp-conv", FP) & IN_1_1

TypeTable: TypeAlias = Mapping[Any, Support]
"""Keyed by a type, or by a tuple with one for each type variable."""

INTS = {I8: INT, I16: INT, I32: INT}
FLOATS = {F16: FP, BF16: EXT_BF16, F32: FP}
FP8S = {E4M3: EXT_E4M3, E5M2: EXT_E5M2}
MX_ELEMENTS = {
    dtype.element: _extension(f"mx-{dtype.element.removeprefix('mx')}", FP) & IN_1_1
    for dtype in DType
    if dtype.is_block_scaled
}
"""The formats of a block's elements, each with its extension."""
BLOCK_SCALED = {dtype.in_blocks: needs & EXT_MX_COMMON for dtype, needs in MX_ELEMENTS.items()}
MX_PARTS = {dtype: needs for dtype, needs in MX_ELEMENTS.items() if dtype.is_mx}
MX_PARTS[DType.FP8UE8M0] = EXT_MX_COMMON
"""The types of elements and scales that have no use outside a block."""
MAXIMA = {I8: INT, I16: EXT_INT16, **FP8S, **FLOATS}
"""The types of the tensor operators that look for a maximum."""
FLOAT_SUMS = {(E4M3, F16): EXT_E4M3, (E5M2, F16): EXT_E5M2, (F16, F16): FP, (F16, F32): FP}
FLOAT_SUMS |= {(BF16, F32): EXT_BF16, (F32, F32): FP}
"""Each floating-point type with what it may be summed in."""
USUAL_ACCUMULATORS = ((E5M2, F16), (F16, F16), (BF16, F32), (F32, F32))
"""Each type that has an infinity, with its narrowest accumulator."""


@dataclass(frozen=True, eq=False)
class TypeRow:
    """One supported combination of an operator's type variables."""

    types: Mapping[str, DType]
    support: Support
    was: TypeRow | None = None
    """The row of TOSA 1.0 that it replaces, where 1.1 changes its variables or its profiles."""

    @classmethod
    def of(cls, variables: tuple[str, ...], key: Any, support: Support) -> TypeRow:
        types = key if isinstance(key, tuple) else (key,)
        return cls(dict(zip(variables, types, strict=True)), support)

    @cached_property
    def dtype(self) -> DType:
        """The type of the data."""
        return next(iter(self.types.values()))

    @property
    def is_mixed(self) -> bool:
        """Whether it multiplies floats of two types."""
        return self.dtype.is_float and self.types.get("weight_t", self.dtype) is not self.dtype

    @cached_property
    def is_block_scaled(self) -> bool:
        """Whether it has a block-scaled tensor, as one or as a pair."""
        return "scale_t" in self.types or any(t.is_block_scaled for t in self.types.values())

    @cached_property
    def is_mx(self) -> bool:
        """Whether it has that, or the bare type of an element or a scale."""
        return any(dtype.is_mx for dtype in self.types.values())

    def __str__(self) -> str:
        return " ".join(f"{name}={dtype}" for name, dtype in self.types.items()) or "any"


def types_of_profiles(profiles: Collection[str]) -> set[DType]:
    """The types that each of these profiles has without any extension."""
    integers = {BOOL, *INTS}
    return integers if PRO_INT in profiles else integers | {F16, F32}


def together(supports: Iterable[Support]) -> Support:
    """What a graph needs whose operators need these."""
    whole = reduce(Support.__and__, supports, BOTH)
    return whole if whole.profiles else FP_WITH_INT & replace(whole, profiles=BOTH.profiles)
