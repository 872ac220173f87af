"""The geometry that pools and convolutions share: which input each kernel tap reads."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct, structs

from tosavec.operators.call import Call
from tosavec.operators.record import Rule
from tosavec.operators.rules import at_least, level
from tosavec.schemas.formats.dtypes import Array, Shape


class Window(Struct, frozen=True):
    """A kernel that slides along one axis of the input."""

    size: int
    kernel: int
    stride: int
    before: int
    after: int
    dilation: int = 1
    transposed: bool = False

    @property
    def extent(self) -> int:
        """What the level limits."""
        return self.kernel * self.dilation

    @property
    def travel(self) -> int:
        """How far the kernel can move. The stride must divide it."""
        return self.size - 1 + self.before + self.after - (self.kernel - 1) * self.dilation

    @property
    def outputs(self) -> int:
        if self.transposed:
            return (self.size - 1) * self.stride + self.before + self.after + self.kernel
        return self.travel // self.stride + 1

    def phases(self) -> Iterator["Phases"]:
        """Of a transposed window. A phase is the outputs that lie a stride apart."""
        alike: dict[Window, list[int]] = defaultdict(list)
        for first in range(min(self.stride, self.outputs)):
            shift, tap = divmod(first - self.before, self.stride)
            if tap < self.kernel:
                kernel = len(range(tap, self.kernel, self.stride))
                outputs = len(range(first, self.outputs, self.stride))
                after = outputs - (self.size - 1) + shift - kernel
                alike[Window(self.size, kernel, 1, -shift, after, transposed=True)].append(first)
        for window, phases in alike.items():
            firsts = np.array(phases)
            places = firsts + self.stride * np.arange(window.outputs)[:, None]
            steps = self.stride * np.arange(window.kernel)[:, None]
            yield Phases(window, places, (firsts - self.before) % self.stride + steps)

    def piece(self, outputs: slice) -> tuple[slice, "Window"]:
        """The inputs that those outputs of a pool read, and the window on them alone."""
        start, stop, _ = outputs.indices(self.outputs)
        first = start * self.stride - self.before
        end = (stop - 1) * self.stride - self.before + self.kernel
        low, high = max(first, 0), min(end, self.size)
        alone = structs.replace(self, size=high - low, before=low - first, after=end - high)
        return slice(low, high), alone

    def taps(self, start: int = 0, stop: int | None = None) -> Array:
        """[output, tap]: what those outputs read."""
        outputs = np.arange(*slice(start, stop).indices(self.outputs))
        return self.reads(outputs, np.arange(self.kernel)[:, None]).T

    def reads(self, output: Array, tap: Array) -> Array:
        """The input's index, or `size` where the tap meets padding."""
        if self.transposed:
            index, between = np.divmod(output - self.before - tap, self.stride)
            index[between != 0] = -1
        else:
            index = output * self.stride - self.before + tap * self.dilation
        return np.where((index >= 0) & (index < self.size), index, self.size)

    def spans(self) -> tuple[Array, Array]:
        """For each output of a pool: the first input that it reads, and the one after its last."""
        first = np.arange(self.outputs) * self.stride - self.before
        return first.clip(0, self.size), (first + self.kernel).clip(0, self.size)


class Phases(NamedTuple):
    """Phases that one window of stride 1 gives, each with taps of its own."""

    window: Window
    outputs: Array
    """[the window's output, phase]"""
    taps: Array
    """[the window's tap, phase]"""


def windows(call: Call) -> list[Window]:
    """One for each spatial axis of the input, which is [N, ..., C]."""
    attributes, kernel = call.geometry, call.kernel
    pad = attributes.out_pad or attributes.pad
    dilation = attributes.dilation or (1,) * len(kernel)
    stride, transposed = attributes.stride, bool(attributes.out_pad)
    return [
        Window(size, kernel[i], stride[i], pad[2 * i], pad[2 * i + 1], dilation[i], transposed)
        for i, size in enumerate(call.inputs[0].shape[1:-1])
    ]


def output_shape(call: Call, channels: int) -> list[Shape]:
    return [(call.inputs[0].shape[0], *(window.outputs for window in windows(call)), channels)]


def window_of(call: Call, index: Shape) -> list[Array]:
    """For each spatial axis, the input's indices that the output at `index` reads."""
    places = zip(windows(call), index[1:], strict=False)
    return [np.setdiff1d(window.taps(at, at + 1), [window.size]) for window, at in places]


def taps_of(call: Call, index: Shape) -> list[Array]:
    """For each spatial axis, the kernel's taps that meet those of `window_of`, in their order."""
    taps = []
    for window, at in zip(windows(call), index[1:], strict=False):
        (read,) = window.taps(at, at + 1)
        taps.append(np.argsort(read)[: np.count_nonzero(read < window.size)])
    return taps


def image_interior(call: Call) -> list[Array]:
    """For an output of [N, ..., C]: all but the first and the last index of each spatial axis."""
    batch, *spatial, channels = (np.arange(size) for size in call.output.shape)
    return [batch, *(axis[1:-1] if axis.size > 2 else axis for axis in spatial), channels]


def unpadded_interior(call: Call) -> list[Array]:
    """The outputs whose windows meet no padding; or with no padding, the image's interior."""
    indices = image_interior(call)
    for axis, window in enumerate(windows(call) if any(call.geometry.pad) else (), 1):
        ends = window.reads(np.arange(window.outputs)[:, None], np.array([0, window.kernel - 1]))
        indices[axis] = np.flatnonzero((ends != window.size).all(axis=1))
    return indices


def window_rule(name: str, text: str, broken: Callable[[Window], object]) -> Rule:
    return Rule(name, text, lambda call: any(map(broken, windows(call))))


def pads_past_kernel(window: Window) -> bool:
    return max(window.before, window.after) >= window.kernel


def crops_past_kernel(window: Window) -> bool:
    return min(window.before, window.after) <= -window.kernel


LEVEL_RULES = (
    level(
        "MaxKernel", "the dilated kernel", lambda c: (w.extent for w in windows(c)), "max_kernel"
    ),
    level("MaxPad", "padding", lambda c: c.attributes.out_pad or c.geometry.pad, "max_kernel"),
    level("MaxStride", "stride", lambda call: call.geometry.stride, "max_stride"),
)
DIVISIBLE = window_rule(
    "OutputShapeNonInteger",
    "the stride divides the distance that the kernel moves",
    lambda window: window.travel % window.stride,
)
STRIDE_POSITIVE = at_least("StrideSmallerOne", "stride", 1)
PAD_NOT_NEGATIVE = at_least("PadSmallerZero", "pad", 0)
