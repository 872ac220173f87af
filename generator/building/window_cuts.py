"""Cuts along the height, width and depth of convolutions and pools.

Outputs that stay keep their receptive field: the same input values, and the same padding.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from msgspec import structs

from tosavec.generator.building.cuts import Dimension, Dimensions, count, edited, put, taken
from tosavec.operators import Call
from tosavec.operators.maths.windows import Window, windows
from tosavec.schemas.formats.dtypes import Array, Shape


def window_dimensions(call: Call, index: Shape) -> Dimensions:
    for axis, window in enumerate(windows(call)):
        kind = _Transposed if window.transposed else _Sliding
        for dimension in kind(call, axis, window).dimensions(index[1 + axis]):
            yield replace(dimension, name=f"{dimension.name} {axis}")


@dataclass(frozen=True)
class _Axis:
    call: Call
    axis: int
    window: Window

    def with_window(self, new: Window, inputs: Array, taps: Array | None = None) -> Call | None:
        """The call with that geometry, on these of its inputs and kernel taps."""
        if not inputs.size:
            return None
        call, axis, old = self.call, self.axis, self.call.geometry
        data = taken(call, {0: 1 + axis}, inputs)
        if taps is not None and not old.kernel:
            data |= taken(call, {1: list(call.lanes(1))[axis]}, taps)
        changes = {
            "kernel": put(old.kernel, axis, new.kernel),
            "stride": put(old.stride, axis, new.stride),
            "dilation": put(old.dilation, axis, new.dilation),
            "pad": put(old.pad, 2 * axis, new.before, new.after),
            "out_pad": put(old.out_pad, 2 * axis, new.before, new.after),
        }
        return edited(call, data, **{k: v for k, v in changes.items() if getattr(old, k)})

    def pads(self) -> Dimensions:
        yield count("before", abs(self.window.before) + 1, partial(self._pad, 0))
        yield count("after", abs(self.window.after) + 1, partial(self._pad, 1))

    def _pad(self, end: int, length: int) -> Call | None:
        """A count is at least 1, so a length of 1 stands for no padding."""
        pads = self.window.before, self.window.after
        before, after = put(pads, end, np.sign(pads[end]) * (length - 1))
        new = structs.replace(self.window, before=before, after=after)
        spare = 0 if new.transposed else new.travel % new.stride
        return self.with_window(new, np.arange(new.size - spare))


class _Sliding(_Axis):
    def dimensions(self, focus: int) -> Dimensions:
        window = self.window
        outputs, taps = np.arange(window.outputs), np.arange(window.kernel)
        yield Dimension("output", window.outputs, lambda keep: self._regrid(keep, taps), focus)
        yield Dimension("kernel", window.kernel, lambda keep: self._regrid(outputs, keep))
        yield count("stride", window.stride, lambda n: self._regrid(outputs, taps, stride=n))
        yield count("dilation", window.dilation, lambda n: self._regrid(outputs, taps, dilation=n))
        yield from self.pads()

    def _regrid(
        self, outputs: Array, taps: Array, stride: int = 0, dilation: int = 0
    ) -> Call | None:
        """Move the inputs to where these outputs' taps will now look for them."""
        old = self.window
        stride, dilation = stride or old.stride, dilation or old.dilation
        were = np.add.outer(outputs * old.stride, taps * old.dilation) - old.before
        are = np.add.outer(np.arange(len(outputs)) * stride, np.arange(len(taps)) * dilation)
        places, first = np.unique(are, return_index=True)
        between = np.interp(np.arange(places[-1] + 1), places, were.ravel()[first])
        source = np.rint(between).astype(np.int64)
        before, after = int(np.sum(source < 0)), int(np.sum(source >= old.size))
        inside = source[(source >= 0) & (source < old.size)]
        new = Window(len(inside), len(taps), stride, before, after, dilation)
        return self.with_window(new, inside, taps)


class _Transposed(_Axis):
    def dimensions(self, focus: int) -> Dimensions:
        window, inputs = self.window, np.arange(self.window.size)

        def stride(step: int) -> Call | None:
            return self.with_window(structs.replace(window, stride=step), inputs)

        yield Dimension("output", window.outputs, self._outputs, focus)
        yield Dimension("input", window.size, partial(self.with_window, window))
        yield Dimension("kernel", window.kernel, self._taps)
        yield count("stride", window.stride, stride)
        yield from self.pads()

    def _outputs(self, keep: Array) -> Call | None:
        """Everything from the first kept output to the last, and the inputs that reach them."""
        old, low, end = self.window, int(keep[0]), int(keep[-1]) + 1
        starts = np.arange(old.size) * old.stride + old.before
        inputs = np.flatnonzero((starts < end) & (starts + old.kernel > low))
        if not inputs.size:
            return None
        before, after = starts[inputs[0]] - low, end - starts[inputs[-1]] - old.kernel
        return self.with_window(structs.replace(old, before=before, after=after), inputs)

    def _taps(self, keep: Array) -> Call | None:
        """The padding takes the place of taps dropped from either end, as far as it crops them."""
        old, least = self.window, 1 - len(keep)
        dropped = keep[0], old.kernel - 1 - keep[-1]
        before, after = (
            max(least, min(pad + gone, max(pad, 0)))
            for pad, gone in zip((old.before, old.after), dropped, strict=True)
        )
        new = structs.replace(old, kernel=len(keep), before=before, after=after)
        return self.with_window(new, np.arange(old.size), keep)
