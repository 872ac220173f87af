"""MATMUL and MATMUL_T, whose batch dimensions broadcast."""

from collections.abc import Iterator
from dataclasses import replace

from tosavec.generator.building.changes import Breaking, Change, with_input
from tosavec.generator.building.cuts import Dimensions, data_of, edited, shared_axis
from tosavec.generator.building.draft import Draft, Ranges, Setting
from tosavec.generator.families.record import FAMILIES
from tosavec.operators import Call
from tosavec.operators.lenient import resized
from tosavec.schemas.formats.dtypes import Shape

_OF_RANK_3 = FAMILIES["matrix_product"]


def _batches(n: int) -> dict[str, tuple[Shape, Shape]]:
    """The batch dimensions of A and of B. Sizes repeat where lining up from the left would fit."""
    return {
        "same": ((n,), (n,)),
        "none": ((), ()),
        "a_only": ((n,), ()),
        "b_only": ((), (n,)),
        "a_one": ((1,), (n,)),
        "b_one": ((n,), (1,)),
        "deep": ((2, n, 1, 3), (2, n, 1, 3)),
        "crossed": ((3, 1, n), (1, 3, n)),
        "a_deeper": ((n, n), (n,)),
        "b_deeper": ((n, 1), (n, n, 2)),
        "a_deep": ((2, n, 1, 2), ()),
        "b_deep": ((), (2, 1, n)),
        "deepest": ((2, n, 2, 2), (2, 1, 2, 2)),
        "heads": ((2, n), (2, n)),
        "a_per_batch": ((2, 1), (2, n)),
        "b_per_batch": ((2, n), (2, 1)),
        "a_per_head": ((1, n), (2, n)),
        "b_per_head": ((2, n), (1, n)),
        "a_outer": ((n, 1), (1, 2)),
        "b_outer": ((1, 2), (n, 1)),
        "ones": ((1, 1, 1), (1,)),
    }


def _ranges(setting: Setting) -> Ranges:
    return _OF_RANK_3.ranges(setting) | {"batch": ()}


def _matrix_product(draft: Draft) -> Call:
    pattern, width = draft.word("batch", tuple(_batches(1))), draft.dim("w")

    def build(shape: Shape) -> Call:
        sizes = dict(zip("NHC", shape, strict=True)) | {"W": width}
        operands = zip(draft.operator.inputs, _batches(sizes["N"])[pattern], strict=False)
        return draft.call(*((*batch, *(sizes[n] for n in a.axes[1:])) for a, batch in operands))

    return draft.with_enough_outputs(build, draft.shape)


def _cuts(call: Call, index: Shape) -> Dimensions:
    operands = call.arguments[:2]
    for back in range(3, len(index) + 1):
        axes = {at: t.rank - back for at, (_, t) in enumerate(operands) if t.rank >= back}
        yield shared_axis(call, f"batch {len(index) - back}", axes, index[-back])
    names = [arg.axes_of(tensor) for arg, tensor in operands]
    for name, focus in (("H", index[-2]), ("W", index[-1]), ("C", None)):
        axes = {at: own.index(name) for at, own in enumerate(names) if name in own}
        yield shared_axis(call, name, axes, focus)


def _with_lower_ranks(call: Call) -> Iterator[Call]:
    """Down to rank 3, which every version of TOSA has."""
    for position, tensor in enumerate(call.inputs[:2]):
        if tensor.rank > 3 and tensor.shape[0] == 1:
            yield edited(call, {position: data_of(call, position)[0]})


def _vector(call: Call) -> Iterator[Change]:
    a = call["A"]
    row = with_input(call, 0, resized(a, (1, a.shape[-1])))
    yield Change("in0_vector", with_input(call, 0, resized(a, a.shape[-1:])), row)


MATRIX_PRODUCT = replace(
    _OF_RANK_3,
    ranges=_ranges,
    build=_matrix_product,
    cuts=_cuts,
    simplifications=_with_lower_ranks,
    negative=Breaking(changes=_vector),
)
