"""Random convolutions, pools and RESIZE: the operators whose sizes depend on their geometry."""

import math

from msgspec import structs

from tosavec.generator.cases.shapes import dimension_names
from tosavec.generator.fuzz.choices import Choices
from tosavec.operators import Call
from tosavec.operators.maths.windows import Window

PRODUCTS_PER_ELEMENT = 24
"""About as many multiplications cost what one element costs to make and grade."""
_SIDES = {"d": ("d0", "d1"), "y": ("top", "bottom"), "x": ("left", "right")}
_PADDINGS = ("none",) * 5 + ("same",) * 6 + ("even",) * 2 + ("causal", "end") + ("any",) * 5


def _per_axis(choices: Choices, name: str, axes: str) -> list[int]:
    """Most often the same on every axis. A huge value is for one axis only."""
    values = [choices.pick(f"{name}_{axis}") for axis in axes]
    if values[0] <= 32 and choices.chance(62):
        return [choices.nearest(f"{name}_{axis}", values[0]) for axis in axes]
    return values


def _windows(choices: Choices, axes: str) -> list[Window]:
    """All but the size of each axis."""
    attributes = choices.operator.attributes
    kernels, strides = _per_axis(choices, "kernel", axes), _per_axis(choices, "stride", axes)
    if choices.chance(25 if choices.operator.takes("kernel") else 10):  # the windows tile the image
        strides = [choices.nearest(f"stride_{a}", k) for a, k in zip(axes, kernels, strict=True)]
    dilations = [1] * len(axes)
    if "dilation" in attributes:
        dilations = _per_axis(choices, "dilation", axes)
    style, transposed = choices.draw.one_of(_PADDINGS), "out_pad" in attributes
    pad = "out_pad" if transposed else "pad"
    even = choices.pick(f"{pad}_top")
    windows = []
    for axis, kernel, stride, dilation in zip(axes, kernels, strides, dilations, strict=True):
        names = [f"{pad}_{side}" for side in _SIDES[axis]]
        total = stride - kernel if transposed else (kernel - 1) * dilation
        styles = {
            "none": (0, 0),
            "same": (total // 2, total - total // 2),
            "even": (even, even),
            "causal": (total, 0),
            "end": (0, even),
        }
        pads = styles.get(style) or tuple(map(choices.pick, names))
        if choices.operator.takes("kernel"):  # a pool's window must reach the image
            pads = tuple(min(pad, kernel - 1) for pad in pads)
        before, after = map(choices.nearest, names, pads)
        windows.append(Window(1, kernel, stride, before, after, dilation, transposed))
    return windows


def sliding(choices: Choices) -> Call:
    """The sizes that are drawn are the input's or the output's: a kernel may look at either."""
    operator = choices.operator
    batch, *spatial, channels = dimension_names(operator, 0)
    axes = "dyx"[-len(spatial) :]
    windows = _windows(choices, axes)
    filters = [name for name in ("oc", "m") if name in choices.domains]
    taps, steps = math.prod(w.kernel for w in windows), math.prod(w.stride for w in windows)
    is_of_output = not windows[0].transposed and choices.chance(50)
    room = choices.room / max(1, taps / PRODUCTS_PER_ELEMENT)
    if "oc" in filters:
        room = choices.room * PRODUCTS_PER_ELEMENT / max(taps, 4)
    if is_of_output or windows[0].transposed:
        room /= math.sqrt(steps)
    if is_of_output:
        spatial = [name.replace("i", "o") for name in spatial]
    names = [batch, *spatial, channels, *filters]
    sizes = dict(zip(names, choices.sizes(names, room), strict=True))
    is_global = choices.chance(6)
    shape = [sizes[batch]]
    for axis, name, window in zip(axes, spatial, windows, strict=True):
        shape.append(_input_size(choices, window, 1 if is_global else sizes[name], is_of_output))
        for part in ("kernel", "stride", "dilation"):
            choices.values[f"{part}_{axis}"] = getattr(window, part)
        for side, pad in zip(_SIDES[axis], (window.before, window.after), strict=True):
            choices.values[f"{'out_pad' if window.transposed else 'pad'}_{side}"] = pad
    choices.values |= {name: sizes[name] for name in filters}
    return choices.call((*shape, sizes[channels]))


def _input_size(choices: Choices, window: Window, drawn: int, is_of_output: bool) -> int:
    if window.transposed:
        return drawn + max(0, -((structs.replace(window, size=drawn).outputs - 1) // window.stride))
    smallest = 1 - window.travel
    if is_of_output:
        size = smallest + (drawn - 1) * window.stride
        return size if size > 0 else 1 + (size - 1) % window.stride
    size = max(drawn, smallest)
    if choices.chance(35):  # the family pads the end, as frameworks do
        return size
    return size + (smallest - size) % window.stride


def resize(choices: Choices) -> Call:
    scales = [choices.pick("scale_y"), choices.pick("scale_x")]
    if max(scales[0]) <= 16 and choices.chance(65):
        scales[1] = scales[0]
    growth = math.prod(max(1, n / d) for n, d in scales)
    shape = choices.shape(choices.room / math.sqrt(growth))
    style = choices.draw.one_of(("corners", "centres", "centres", "origin", "any", "any"))
    has_free_size = choices.chance(15)
    for axis, (n, d), size, output in zip("yx", scales, shape[1:], ("oh", "ow"), strict=False):
        if has_free_size:
            n, d = choices.between(output, size / 8, 8 * size), size
            if style == "corners" and min(n, d) > 1:
                n, d = n - 1, d - 1
            n, d = n // math.gcd(n, d), d // math.gcd(n, d)
        if style == "centres" and (d - n) % 2:
            n, d = 2 * n, 2 * d
        choices.values[f"scale_{axis}"] = n, d
        if style != "any":  # as a framework lowers its resize
            offset = (d - n) // 2 if style == "centres" else 0
            choices.values[f"offset_{axis}"] = offset
            choices.values[f"border_{axis}"] = 0 if style == "corners" else n - d + offset
    return choices.call(shape)
