"""Checks that the `compliance` of a profile can grade its operator."""

from collections.abc import Iterator

from msgspec import structs

from tosavec.generator.cases.origin import rows_of
from tosavec.operators import Operator
from tosavec.operators.record import OperatorKind
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.formats.names import type_named
from tosavec.schemas.ops_info.findings import Place
from tosavec.schemas.suite.compliance import Mode, SpecialCase, Tolerance
from tosavec.verify.tolerances import builtin_tolerance

KEYS = {
    Mode.ULP: ("ulp", "ulp_lower"),
    Mode.ABS_ERROR: (
        "base_bound",
        "lower_bound",
        "normal_divisor",
        "bound_as_magnitude",
        "normal_min_floor",
    ),
    Mode.RELATIVE: ("scale", "ulp_bound"),
    Mode.DOT_PRODUCT: ("abs_bound", "variance_bound", "lost_bits"),
}
"""The numbers that each mode reads."""


def _float_outputs(operator: Operator) -> list[DType]:
    types = (row.types.get(arg.type) for arg in operator.outputs[:1] for row in rows_of(operator))
    return list(dict.fromkeys(dtype for dtype in types if dtype and dtype.is_float))


def modes_of(operator: Operator) -> list[Mode]:
    """EXACT and ULP suit any floating-point result; other modes need their operator's own bound."""
    only_moves_data = operator.kind in (OperatorKind.CONTROL_FLOW, OperatorKind.VARIABLE)
    if only_moves_data or not _float_outputs(operator):
        return [Mode.EXACT]
    return list(dict.fromkeys([builtin_tolerance(operator).mode, Mode.EXACT, Mode.ULP]))


def _special_cases(given: Tolerance, modes: list[Mode], place: Place) -> Iterator[SpecialCase]:
    """Each with its types under their proper names."""
    for index, special in enumerate(given.special_cases):
        types = {}
        for key in ("input", "output", "accumulator"):
            at, names = place / index / key, getattr(special, key)
            types[key] = tuple(map(type_named, at.check_each(names, type_named)))
        mode = special.mode or given.mode
        if mode not in modes:
            (place / index / "mode").fail(f"choose from {', '.join(modes)}")
        for key in ("ulp", "abs_bound", "lost_bits"):
            if getattr(special, key) is not None and key not in KEYS.get(mode, ()):
                (place / index / key).fail(f"{mode} does not read this")
        yield structs.replace(special, **types)


def checked_tolerance(operator: Operator, given: Tolerance, place: Place) -> Tolerance:
    modes = modes_of(operator)
    if given.mode not in modes:
        text = f"{given.mode} cannot grade {operator.name}; choose from {', '.join(modes)}"
        (place / "mode").fail(text)
        return given
    keys, defaults = KEYS.get(given.mode, ()), Tolerance(given.mode)
    for key in given.__struct_fields__:
        is_idle = key not in (*keys, "special_cases") and getattr(given, key) != getattr(
            defaults, key
        )
        if is_idle and not (place / "mode").has_mistakes:
            read = ", ".join(keys) or "none"
            (place / key).fail(f"{given.mode} does not read this; it reads {read}")
    modes += filter(None, (one.mode for one in builtin_tolerance(operator).special_cases))
    special_cases = tuple(_special_cases(given, modes, place / "special_cases"))
    given = structs.replace(given, special_cases=special_cases)
    if not isinstance(given.base_bound, dict):
        return given
    bounds, types = {}, _float_outputs(operator)
    for name, bound in given.base_bound.items():
        bounds[str((place / "base_bound" / name).choose(name, types, "type", name))] = bound
    if missing := [dtype for dtype in types if dtype not in bounds]:
        (place / "base_bound").fail(f"this has no value for {', '.join(missing)}")
    return structs.replace(given, base_bound=bounds)
