"""Tolerances: as ops_info states them for an operator, and as desc.json does for an output."""

from enum import StrEnum
from functools import cache
from typing import Annotated

from msgspec import Meta, Struct

from tosavec.schemas.errors import BadInput, choose

Amount = Annotated[float, Meta(ge=0, le=1e308)]
LostBits = Annotated[int, Meta(ge=0, le=23)]


class Mode(StrEnum):
    EXACT = "EXACT"
    ULP = "ULP"
    ABS_ERROR = "ABS_ERROR"
    RELATIVE = "RELATIVE"
    REDUCE_PRODUCT = "REDUCE_PRODUCT"
    DOT_PRODUCT = "DOT_PRODUCT"
    FP_SPECIAL = "FP_SPECIAL"
    RESCALE_INEXACT = "RESCALE_INEXACT"
    PRECOMPUTED = "PRECOMPUTED"
    FROM_BLOCK = "FROM_BLOCK"

    @classmethod
    @cache
    def parse(cls, name: str) -> "Mode":
        if name.upper() == cls.RELATIVE.spelled:
            return cls.RELATIVE
        return cls(choose(name, cls, "compliance mode"))

    @property
    def spelled(self) -> str:
        """The name in desc.json."""
        return "MAX_RELATIVE" if self is Mode.RELATIVE else self.value

    @property
    def needs_bounds_file(self) -> bool:
        """Whether Arm's verifier wants a bounds file from Arm's model."""
        return self not in (Mode.EXACT, Mode.ULP, Mode.RELATIVE, Mode.REDUCE_PRODUCT)


class Record(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A record that leaves its defaults out of its JSON."""


class UlpInfo(Record, frozen=True):
    ulp: Amount
    ulp_lower: Amount = 0
    """The limit toward zero, where it differs."""


class AbsErrorInfo(Record, frozen=True):
    base_bound: Amount = 0
    lower_bound: Amount = 0
    normal_divisor: Annotated[float, Meta(gt=0)] = 1
    bound_as_magnitude: bool = False
    max_compare: Amount = 0


class RelativeInfo(Record, frozen=True):
    max: Amount
    scale: Amount
    ulp_bound: Amount | None = None


class ReduceProductInfo(Record, frozen=True):
    n: Annotated[int, Meta(ge=1, le=1 << 31)]


class DotProductInfo(Record, frozen=True):
    s: int
    """Appendix A's data set, or -1 for other data."""
    ksb: Annotated[int, Meta(ge=1, le=1 << 31)]
    abs_bound: Annotated[int, Meta(ge=0, le=1 << 53)] | None = None
    variance_error_bound: Amount | None = None


class RescaleInexactInfo(Record, frozen=True):
    unsigned_data: bool


class Compliance(Record, frozen=True):
    """How one output is graded."""

    mode: str
    data_type: str
    shape: tuple[int, ...] | None = None
    block_size: int | None = None
    scale_tensor_name: str | None = None
    """For elements that are graded under the scales of that output."""
    ulp_info: UlpInfo | None = None
    abs_error_info: AbsErrorInfo | None = None
    max_relative_info: RelativeInfo | None = None
    relative_info: RelativeInfo | None = None
    reduce_product_info: ReduceProductInfo | None = None
    dot_product_info: DotProductInfo | None = None
    rescale_inexact_info: RescaleInexactInfo | None = None

    @property
    def kind(self) -> Mode:
        return Mode.parse(self.mode)

    def __str__(self) -> str:
        infos = (getattr(self, name) for name in self.__struct_fields__ if name.endswith("_info"))
        numbers = [
            f"{name} {getattr(info, name):g}"
            for info in infos
            if info
            for name in info.__struct_fields__
            if getattr(info, name) or name == "s"
        ]
        return f"{self.kind} ({', '.join(numbers)})" if numbers else self.kind


def _about(text: str) -> Meta:
    return Meta(description=text)


class SpecialCase(Record, frozen=True):
    """Other numbers, or another mode, for the calls that meet all of its conditions."""

    input: Annotated[
        tuple[str, ...], _about("Only if the first input has one of these types.")
    ] = ()
    output: Annotated[tuple[str, ...], _about("Only if the output has one of these types.")] = ()
    accumulator: Annotated[tuple[str, ...], _about("Only if it sums in one of these types.")] = ()
    moves_data: Annotated[bool, _about("Only if it only moves data, as nearest RESIZE does.")] = (
        False
    )
    exact: Annotated[bool, _about("The mode becomes EXACT.")] = False
    mode: Annotated[Mode | None, _about("Replaces the tolerance's.")] = None
    ulp: Annotated[Amount | None, _about("Replaces the tolerance's.")] = None
    abs_bound: Annotated[Amount | None, _about("Replaces the tolerance's.")] = None
    lost_bits: Annotated[LostBits | None, _about("Replaces the tolerance's.")] = None


class Tolerance(Record, frozen=True):
    """An operator's tolerance for floating-point results. Integer results are exact."""

    mode: Annotated[Mode, _about("How outputs are graded.")]
    ulp: Annotated[Amount, _about("ULP: the error allowed, in units of the last place.")] = 0
    ulp_lower: Annotated[Amount, _about("ULP: a wider limit toward zero, for a float input.")] = 0
    base_bound: Annotated[
        Amount | dict[str, Amount],
        _about("ABS_ERROR: the constant term of the bound, or one for each type."),
    ] = 0
    lower_bound: Annotated[Amount, _about("ABS_ERROR: the least bound, in ulps of 1.0.")] = 0
    normal_divisor: Annotated[
        float, Meta(gt=0), _about("ABS_ERROR: divides the count of fraction bits.")
    ] = 1
    bound_as_magnitude: Annotated[
        bool, _about("ABS_ERROR: the bound scales with the input, not the result.")
    ] = False
    normal_min_floor: Annotated[
        Amount, _about("ABS_ERROR: the least bound, in units of the smallest normal value.")
    ] = 0
    scale: Annotated[Amount, _about("RELATIVE: the share of the largest input magnitude.")] = 0
    ulp_bound: Annotated[Amount, _about("RELATIVE: the least bound, in ulps of that input.")] = 0
    abs_bound: Annotated[Amount, _about("DOT_PRODUCT: the absolute limit, in units of ksb.")] = 2
    variance_bound: Annotated[
        Amount, _about("DOT_PRODUCT: the variance limit, in units of ksb.")
    ] = 1.6
    lost_bits: Annotated[
        LostBits, _about("DOT_PRODUCT: the precision that the first 64 roundings may lack.")
    ] = 0
    special_cases: Annotated[
        tuple[SpecialCase, ...], _about("The first that applies to a call changes the rest.")
    ] = ()

    def base_bound_for(self, dtype: str) -> float:
        if not isinstance(self.base_bound, dict):
            return self.base_bound
        if dtype not in self.base_bound:
            raise BadInput(f"compliance.base_bound has no value for {dtype}")
        return self.base_bound[dtype]
