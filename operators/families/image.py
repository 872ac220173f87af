"""RESIZE."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tosavec.operators.call import Call
from tosavec.operators.families.shorthand import data_arg, shape_arg
from tosavec.operators.maths.windows import image_interior
from tosavec.operators.record import (
    Access,
    Operands,
    Reads,
    Region,
    Rule,
    Traits,
    Trend,
    Zero,
    operator,
)
from tosavec.operators.rules import level
from tosavec.operators.support import EXT_INT16, FLOATS, I8, I16, I32, I48, INT
from tosavec.schemas.formats.dtypes import Array, Shape
from tosavec.schemas.frozen import frozen_value
from tosavec.schemas.graph import ResizeMode, Tensor

MAX_DIMENSION = 16383


@frozen_value
class Sampling:
    """Where the outputs lie along one axis of the input, in steps of 1/n."""

    size: int
    n: int
    d: int
    offset: int
    border: int

    @property
    def travel(self) -> int:
        return (self.size - 1) * self.n - self.offset + self.border

    @property
    def outputs(self) -> int:
        return self.travel // self.d + 1

    def neighbours(self) -> tuple[Array, Array, Array]:
        """For each output: the input before it, the one after, and how far along it lies."""
        index, rest = np.divmod(np.arange(self.outputs) * self.d + self.offset, self.n)
        return np.maximum(index, 0), np.minimum(index + 1, self.size - 1), rest

    def nearest(self) -> Array:
        before, after, rest = self.neighbours()
        return np.where(2 * rest >= self.n, after, before)

    def piece(self, outputs: slice) -> tuple[slice, "Sampling"]:
        """The inputs that those outputs read, and the sampling of them alone."""
        start, stop, _ = outputs.indices(self.outputs)
        first, last = start * self.d + self.offset, (stop - 1) * self.d + self.offset
        low, high = max(first // self.n, 0), min(last // self.n + 2, self.size)
        offset, border = first - low * self.n, last - (high - 1) * self.n
        return slice(low, high), Sampling(high - low, self.n, self.d, offset, border)


def samplings(call: Call) -> list[Sampling]:
    scale = call.values("scale")
    sizes = call["input"].shape[1:3]
    axes = sizes, scale[::2], scale[1::2], call.values("offset"), call.values("border")
    return [Sampling(*axis) for axis in zip(*axes, strict=True)]


def _rule(name: str, text: str, broken: Callable[[Sampling], object]) -> Rule:
    return Rule(name, text, lambda call: any(map(broken, samplings(call))))


_RULES = (
    Rule(
        "WrongTypeForMode",
        "integer BILINEAR widens its output and NEAREST does not",
        lambda call: (
            call.dtype.is_int
            and (call.dtype is call.output.dtype) != (call.attributes.mode is ResizeMode.NEAREST)
        ),
    ),
    Rule(
        "MaxDimExceeded",
        f"heights and widths are at most {MAX_DIMENSION}",
        lambda call: max(call["input"].shape[1:3] + call.output.shape[1:3]) > MAX_DIMENSION,
    ),
    _rule("ScaleSmallerOne", "scale is at least 1", lambda s: min(s.n, s.d) < 1),
    level("MaxScale", "the scale", lambda c: (-(-s.n // s.d) for s in samplings(c)), "max_scale"),
    _rule("ScaleNLargerMax", "each numerator is at most 2048", lambda s: s.n > 2048),
    _rule("ScaleDLargerMax", "the scale is above 1/16", lambda s: s.d >= 16 * s.n),
    _rule("OffsetSmallerMin", "offset is at least -scale_n", lambda s: s.offset < -s.n),
    _rule("OffsetLargerEqualMax", "offset is below 16 scale_n", lambda s: s.offset >= 16 * s.n),
    _rule("BorderSmallerMin", "border is at least -16 scale_n", lambda s: s.border < -16 * s.n),
    _rule("BorderLargerEqualMax", "border is below scale_n", lambda s: s.border >= s.n),
    _rule("OutputShapeNonInteger", "scale_d divides the sampled span", lambda s: s.travel % s.d),
)


def _resized_shape(call: Call) -> list[Shape]:
    shape = call["input"].shape
    return [(shape[0], *(sampling.outputs for sampling in samplings(call)), shape[3])]


def _neighbours(call: Call, index: Shape) -> Reads:
    around = []
    for sampling, at in zip(samplings(call), index[1:3], strict=True):
        before, after, _ = sampling.neighbours()
        around.append(np.unique([before[at], after[at]]))
    return {0: [index[0], *around, index[3]]}


def _some_samples(call: Call, operands: Operands, region: Region) -> tuple[Call, Operands]:
    batch, *spatial, channels = (*region, *[slice(None)] * (4 - len(region)))
    (rows, y), (columns, x) = map(Sampling.piece, samplings(call), spatial)
    read = operands[0][batch, rows, columns, channels]
    offset, border = np.array([y.offset, x.offset]), np.array([y.border, x.border])
    inputs = (
        Tensor("input", call.dtype, read.shape),
        call["scale"],
        call["offset"].holding(offset),
        call["border"].holding(border),
    )
    return replace(call, inputs=inputs), (read, operands[1], offset, border)


_RESIZE = Traits(
    group="image",
    family="image",
    trend=Trend.INTERPOLATED,
    inputs=(
        data_arg("input", "in_t", "N,IH,IW,C"),
        shape_arg("scale", "4"),
        shape_arg("offset", "2"),
        shape_arg("border", "2"),
    ),
    outputs=(data_arg("output", "out_t", "N,OH,OW,C"),),
    variables=("in_t", "out_t", "resize_t"),
    shape=_resized_shape,
    access=Access(_neighbours, interior=image_interior, piece=_some_samples),
    zero=Zero.FLUSHED,
    rules=_RULES,
)


@operator(
    _RESIZE,
    {
        (I8, I32, I16): INT,
        (I8, I8, I16): INT,
        (I16, I48, I16): EXT_INT16,
        (I16, I16, I16): EXT_INT16,
        **{(t, t, t): needs for t, needs in FLOATS.items()},
    },
)
def resize(call: Call, x: Array, *_: Array) -> Array:
    # The four weighted values factor into one interpolation along each axis.
    for axis, sampling in reversed(list(enumerate(samplings(call), 1))):
        if call.attributes.mode is ResizeMode.NEAREST:
            x = x.take(sampling.nearest(), axis)
            continue
        before, after, rest = sampling.neighbours()
        unit, part = (1, rest / sampling.n) if call.dtype.is_float else (sampling.n, rest)
        part = part.reshape(-1, *[1] * (3 - axis))
        x, second = x.take(before, axis), x.take(after, axis)
        x *= unit - part  # in place, as an output may be hundreds of times the input
        second *= part
        x += second
    return x
