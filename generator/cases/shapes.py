"""The shapes of an operator's first input: given, random, or long in one role."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

from tosavec.generator.draw import Draw
from tosavec.operators import Operator
from tosavec.schemas.formats.dtypes import Shape
from tosavec.schemas.ops_info.generator_args import GeneratorArgs
from tosavec.schemas.spec import DEFAULT_SPEC, Spec

DEFAULT_RANKS = range(5)
EMPTY = "TOSA forbids a dimension below 1: it has no empty tensors"


@dataclass(frozen=True)
class Layout:
    shape: Shape
    exact: bool = False
    long: Mapping[str, tuple[int]] = field(default_factory=dict)
    """The one argument that is long here, with its size."""


@cache
def dimension_names(operator: Operator, rank: int) -> list[str]:
    """The first input's dimensions: as the specification names them, or dim0, dim1 and so on."""
    dims = (operator.inputs or operator.outputs)[0].dims
    return dims.lower().split(",") if dims else [f"dim{axis}" for axis in range(rank)]


def has_batch(operator: Operator) -> bool:
    return dimension_names(operator, 1)[0] == "n"


def legal_ranks(operator: Operator, spec: Spec = DEFAULT_SPEC) -> range:
    first = (operator.inputs or operator.outputs)[0]
    if first.dims:
        return range(first.dims.count(",") + 1, first.dims.count(",") + 2)
    return range(first.min_rank, spec.level.max_rank + 1)


def layouts(operator: Operator, args: GeneratorArgs, spec: Spec, draw: Draw) -> Iterator[Layout]:
    legal = legal_ranks(operator, spec)
    usual = [rank for rank in DEFAULT_RANKS if rank in legal] or list(legal)
    ranks = [] if args.target_shape else usual
    longs = [{role: (size,)} for role in args.long_roles for size in args.long_dims] or [{}]
    for _ in range(args.num_rand_permutations):
        for long in longs:
            yield from (Layout(shape, True, long) for shape in args.target_shape)
            for rank in args.target_rank or ranks:
                yield Layout(_random_shape(operator, args, rank, draw), False, long)


def _random_shape(operator: Operator, args: GeneratorArgs, rank: int, draw: Draw) -> Shape:
    shape = [draw.number(*args.tensor_dim_range) for _ in range(rank)]
    if has_batch(operator):
        shape[0] = 1 + (shape[0] - 1) % (args.max_batch_size or 3)
    return tuple(shape)
