"""Checks one set of options in `generator_args` against its operator."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

from tosavec.generator.cases.covering import STRENGTHS
from tosavec.generator.cases.factors import (
    CONSTANTS,
    arguments_set_by,
    data_inputs,
    has_parameters,
    value_span,
)
from tosavec.generator.cases.origin import ROW_KINDS, chosen_rows, of_kinds, output_type
from tosavec.generator.cases.shapes import EMPTY, has_batch, legal_ranks
from tosavec.generator.data.filling import RECIPES, span_of
from tosavec.generator.families import family_of, recipes_for
from tosavec.generator.families.record import FAMILIES
from tosavec.generator.negative import DEPTHS
from tosavec.generator.numbers import number
from tosavec.generator.profiles.arguments import argument
from tosavec.operators import Operator
from tosavec.operators.record import OperatorKind, Role
from tosavec.operators.support import TypeRow
from tosavec.schemas.errors import BadInput, choose
from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.schemas.graph.file import check_size
from tosavec.schemas.limits import MAX_ELEMENTS
from tosavec.schemas.ops_info import admits
from tosavec.schemas.ops_info.findings import Place
from tosavec.schemas.ops_info.generator_args import GeneratorArgs
from tosavec.schemas.spec import Spec

NO_EFFECT = "options that have no effect"
_EITHER = (
    ("id", "od"),
    ("ih", "oh"),
    ("iw", "ow"),
    ("broadcast", "shape2"),
    ("broadcast", "shape3"),
)
_DEFAULTS = GeneratorArgs()
_FAMILY_OPTIONS = sorted({option for family in FAMILIES.values() for option in family.options})


@dataclass(frozen=True)
class OptionSet:
    """One element of `generator_args`, or the flags of a command, for one operator."""

    operator: Operator
    args: GeneratorArgs
    place: Place
    spec: Spec

    @property
    def rows(self) -> list[TypeRow]:
        rows = of_kinds(chosen_rows(self.operator, self.args.target_dtype), self.args.type_rows)
        wanted = [DType.parse(name) for name in self.args.output_dtype]
        return [row for row in rows if not wanted or output_type(self.operator, row) in wanted]

    def note(self, kind: str, thing: object) -> None:
        self.place.skip(kind, f"{thing} for {self.operator.name.lower()}")

    def note_no_effect(self, option: str, detail: str = "") -> None:
        as_written = (self.place / option).keys[-1]
        self.note(NO_EFFECT, f"{as_written} {detail}".strip())


def is_usable(options: OptionSet) -> bool:
    """Whether it is for this operator and version, and has no mistake."""
    if is_filtered_out(options):
        return False
    for option in idle_options(options):
        (options.place / option).fail(f"this option has no effect on {options.operator.name}")
    return has_valid_values(options)


def pattern(text: str, form: str = "{}") -> re.Pattern[str]:
    try:
        re.compile(text)
        return re.compile(form.format(text), re.IGNORECASE)
    except (re.error, OverflowError, RecursionError) as error:
        raise BadInput(f"{text!r} is no regular expression: {error}") from None


def is_filtered_out(options: OptionSet) -> bool:
    args, place, name = options.args, options.place, options.operator.name.lower()
    with (place / "filter").checking():
        if not pattern(args.filter).search(name):
            place.skip("skipped by a filter", name)
            return True
    with (place / "tosa_version").checking():
        if not admits(options.spec, args.tosa_version, args.tosa_version):
            place.skip(f"skipped items for a TOSA other than {options.spec.version}", name)
            return True
    return False


def idle_options(options: OptionSet) -> list[str]:
    """Those that are given, but have no effect on the operator."""
    operator = options.operator
    applies = {option: option in family_of(operator).options for option in _FAMILY_OPTIONS}
    for option in ("constants", "splat", "random_const_inputs"):
        applies[option] = operator.kind is OperatorKind.PLAIN
    applies["zero_point"] = any(arg.role is Role.ZERO_POINT for arg in operator.inputs)
    applies["max_batch_size"] = has_batch(operator)
    applies["dynamic"] = has_parameters(operator)
    idle = [option for option in applies if not applies[option]]
    return [name for name in idle if getattr(options.args, name) != getattr(_DEFAULTS, name)]


def has_valid_values(options: OptionSet) -> bool:
    operator, args, place = options.operator, options.args, options.place
    dtypes = (place / "target_dtype").check_each(
        args.target_dtype, lambda name: chosen_rows(operator, [name])
    )
    outputs = [output_type(operator, row) for row in chosen_rows(operator, dtypes)]
    (place / "output_dtype").check_each(args.output_dtype, partial(_check_output, options, outputs))
    (place / "target_shape").check_each(args.target_shape, partial(_check_shape, options))
    (place / "target_rank").check_each(args.target_rank, partial(_check_rank, options))
    with (place / "tensor_dim_range").checking():
        check_dim_range(*args.tensor_dim_range)
    for index, kind in enumerate(args.type_rows):
        (place / "type_rows" / index).choose(kind, ROW_KINDS, "kind of type row")
    (place / "combine").choose(args.combine, STRENGTHS, "way to combine")
    (place / "negative_tests").choose(args.negative_tests, DEPTHS, "depth of negative tests")
    for index, kind in enumerate(args.constants):
        (place / "constants" / index).choose(kind, CONSTANTS, "kind of constants")
    for name in args.splat:
        (place / "splat" / name).choose(name, data_inputs(operator), "input")
    if "conv_kernel" in family_of(operator).options:
        _check_kernels(options)
    _check_arguments(options)
    _check_data(options, dict.fromkeys(row.dtype for row in chosen_rows(operator, dtypes)))
    return not place.has_mistakes


def _check_output(options: OptionSet, have: Sequence[DType], name: str) -> None:
    if (dtype := DType.parse(name)) not in have:
        inputs = f" from {', '.join(options.args.target_dtype)}".removesuffix(" from ")
        gives = ", ".join(dict.fromkeys(have))
        raise BadInput(f"{options.operator.name} gives no {dtype}{inputs}; it gives {gives}")


def _check_shape(options: OptionSet, shape: Shape) -> None:
    if min(shape, default=1) < 1:
        raise BadInput(EMPTY)
    check_size("input", shape)
    _check_rank(options, len(shape))


def _check_rank(options: OptionSet, rank: int) -> None:
    legal = legal_ranks(options.operator, options.spec)
    if rank not in legal:
        ranks = f"{legal[0]} to {legal[-1]}" if len(legal) > 1 else legal[0]
        raise BadInput(f"{options.operator.name} takes an input of rank {ranks}, not {rank}")


def check_dim_range(least: int, most: int) -> None:
    if least < 1:
        raise BadInput(EMPTY)
    if least > most:
        raise BadInput(f"the range {least},{most} is empty")
    if most > MAX_ELEMENTS:
        raise BadInput(f"a tensor has at most {MAX_ELEMENTS:,} elements")


def _check_kernels(options: OptionSet) -> None:
    args = options.args
    if args.conv_kernel and any(name.lower().startswith("kernel") for name in args.arguments):
        (options.place / "conv_kernel").fail("arguments gives the kernel too; keep one of them")
    for kernel in args.conv_kernel:
        if len(kernel) + 2 not in legal_ranks(options.operator, options.spec):  # batch, channels
            options.note_no_effect("conv_kernel", ",".join(map(str, kernel)))


def check_values(operator: Operator, arguments: Mapping[str, Sequence[Any]], place: Place) -> None:
    for name, values in arguments.items():
        at = place / name
        with at.checking():
            for kind in {argument(one) for one in arguments_set_by(operator, name)}:
                at.check_each(values, kind.check)
            if not values:
                raise BadInput("this lists no value")


def _check_arguments(options: OptionSet) -> None:
    operator, args, place = options.operator, options.args, options.place
    check_values(operator, args.arguments, place / "arguments")
    named = [name.lower() for name in (*args.arguments, *args.long_roles)]
    for one, other in _EITHER:
        if one in named and other in named:
            (place / "arguments").fail(f"{one} and {other} decide the same size; keep one of them")
    if bool(args.long_dims) != bool(args.long_roles):
        given = "long_dims" if args.long_dims else "long_roles"
        (place / given).fail("long_dims and long_roles go together")
    for index, role in enumerate(args.long_roles):
        with (place / "long_roles" / index).checking():
            for name, size in product(arguments_set_by(operator, role), args.long_dims):
                argument(name).check(size)


def suited_recipes(operator: Operator, types: Collection[DType]) -> list[str]:
    return [name for name in RECIPES if any(name in recipes_for(operator, t) for t in types)]


def _check_data(options: OptionSet, types: Collection[DType]) -> None:
    operator, args, place = options.operator, options.args, options.place
    recipes = []
    for index, name in enumerate(args.data):
        with (place / "data" / index).checking():
            known, suited = choose(name, RECIPES, "data recipe"), suited_recipes(operator, types)
            if known not in suited:
                raise BadInput(
                    f"{name} has no meaning for {operator.name} of {', '.join(types)}; "
                    f"choose from {', '.join(suited)}"
                )
            recipes.append(RECIPES[known])
    is_ranged = not recipes or any(recipe.ranged for recipe in recipes)
    for option, is_float in (("fp_values_range", True), ("int_values_range", False)):
        spans = {t: s for t in types if t.is_float == is_float and (s := value_span(args, t))}
        if getattr(args, option) and not (spans and is_ranged):
            options.note_no_effect(option)
        with (place / option).checking():
            for dtype, span in spans.items():
                _check_span(options, dtype, span)


def _check_span(options: OptionSet, dtype: DType, span: tuple[str, str]) -> None:
    span_of(dtype, span)
    if dtype.is_float:
        low, high = (number(dtype, end) for end in span)
        if low > dtype.max or high < dtype.min:
            kind = "ranges beyond a type, whose data is its last finite value"
            thing = f"{','.join(span)} for {options.operator.name.lower()} of {dtype}"
            options.place.skip(kind, thing)
