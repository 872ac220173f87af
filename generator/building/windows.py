"""The kernels, strides, padding and dilation of convolutions and pools."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import repeat
from typing import Any

from msgspec import structs

from tosavec.generator.building.draft import Draft, Ranges, Setting
from tosavec.operators import Operator
from tosavec.operators.maths.windows import Window, crops_past_kernel, pads_past_kernel
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Shape
from tosavec.schemas.spec import LEVEL_8K

GEOMETRY = ("kernel", "stride", "dilation", "pad", "out_pad")
"""The arguments that have a part for each axis or side, and may also be given whole, as a list."""
_LIMITING = {*GEOMETRY, "kernel_d", "kernel_y", "kernel_x"}
"""Without one of these, `window_allows` has nothing to check."""

OUTPUT_SIZES = {"d": "od", "y": "oh", "x": "ow"}
"""By axis: the argument that gives the output's size, from which the input's then follows."""

_SIDES = {"d": ("d0", "d1"), "y": ("top", "bottom"), "x": ("left", "right")}
_OVERSIZE = {"kernel": 9, "stride": 8, "pad": 7, "dilation": 7}

# The geometries that networks are made of, and that implementations have fast paths for. Each is
# the same on every axis: kernel, stride, padding before and after, dilation.
# A kernel below 1 is as large as the input, and that much larger.
_LAYERS = {
    "pointwise": (1, 1, 0, 0, 1),
    "same3": (3, 1, 1, 1, 1),
    "dilated3": (3, 1, 2, 2, 2),
    "causal3": (3, 1, 2, 0, 1),
    "down3": (3, 2, 0, 1, 1),
    "down1": (1, 2, 0, 0, 1),
    "patch2": (2, 2, 0, 0, 1),
    "patch2_padded": (2, 2, 1, 1, 1),
    "global": (0, 1, 0, 0, 1),
    "global_padded": (0, 1, 1, 1, 1),
    "overhang": (-2, 1, 2, 2, 1),
    "enclosing": (-2, 1, 1, 1, 1),
    "cropped3": (3, 1, -1, -1, 1),
    "up3": (3, 2, 0, -1, 1),
    "up4": (4, 2, -1, -1, 1),
}


@cache
def axis_letters(operator: Operator) -> str:
    return "dyx" if "ID" in operator.inputs[0].axes else "yx"


def per_axis(setting: Setting, **ranges: Sequence[int]) -> Ranges:
    """stride becomes stride_y and stride_x; pad becomes pad_top, pad_bottom and so on."""
    spread: Ranges = {}
    if "layer" in map(str.lower, setting.args.arguments):
        return spread
    for name, values in ranges.items():
        if setting.args.oversize and not _is_capped(setting, name):
            values = [*values, _OVERSIZE[name.removeprefix("out_")]]
        if setting.args.level_8k_sizes and name != "dilation":
            values = [values[0], LEVEL_8K.max_stride if name == "stride" else LEVEL_8K.max_kernel]
        spread |= dict.fromkeys(_parts(setting.operator, name), values)
    return spread


def output_ranges(setting: Setting) -> Ranges:
    return {OUTPUT_SIZES[axis]: () for axis in axis_letters(setting.operator)}


@cache
def _parts(operator: Operator, name: str) -> list[str]:
    axes = axis_letters(operator)
    suffixes = [side for axis in axes for side in _SIDES[axis]] if name.endswith("pad") else axes
    return [f"{name}_{suffix}" for suffix in suffixes]


def _in_parts(operator: Operator, values: Mapping[str, Any]) -> dict[str, Any]:
    """The values, and the parts of those that are given whole."""
    found: dict[str, Any] = {}
    for name in values.keys() & GEOMETRY:
        parts, whole = _parts(operator, name), values[name]
        if isinstance(whole, tuple) and len(whole) != len(parts):
            raise BadInput(f"{name} takes lists of {len(parts)} numbers, not {list(whole)}")
        found |= zip(parts, whole if isinstance(whole, tuple) else repeat(whole), strict=False)
    return found | dict(values)


def _is_capped(setting: Setting, name: str) -> bool:
    """Whether an option such as max_conv_stride gives the attribute's largest value."""
    kind = "pooling" if setting.operator.takes("kernel") else "conv"
    option = f"max_{kind}_{'padding' if name.endswith('pad') else name}"
    return getattr(setting.args, option, None) is not None


def up_to(least: int, most: int | None, default: int) -> range:
    return range(least, (default if most is None else most) + 1)


def window_allows(setting: Setting, values: Mapping[str, Any]) -> bool:
    at_limits = setting.args.level_8k_sizes
    if not at_limits and _LIMITING.isdisjoint(values):
        return True
    return _go_together(setting.operator, at_limits, setting.spec.level.max_kernel, **values)


@lru_cache(maxsize=1 << 16, typed=True)  # every shape and type row asks about the same pairs
def _go_together(operator: Operator, at_limits: bool, max_kernel: int, /, **values: Any) -> bool:
    numbers = {k: v for k, v in _in_parts(operator, values).items() if isinstance(v, int)}
    if at_limits and sum(n >= LEVEL_8K.max_kernel for n in numbers.values()) > 1:
        return False  # one limit at a time keeps the tensors small
    is_pool = operator.takes("kernel")
    for axis, sides in _SIDES.items():
        if kernel := numbers.get(f"kernel_{axis}"):
            before, after = (numbers.get(f"pad_{s}", numbers.get(f"out_pad_{s}", 0)) for s in sides)
            window = Window(1, kernel, 1, before, after, numbers.get(f"dilation_{axis}", 1))
            is_too_wide = window.extent > max_kernel >= kernel
            if is_too_wide or (pads_past_kernel if is_pool else crops_past_kernel)(window):
                return False
    return True


def chosen_windows(draft: Draft) -> list[Window]:
    """Each axis as chosen, changed as little as possible to give a whole number of outputs."""
    choose = _layer_window if "layer" in draft.values else _chosen_window
    draft = replace(draft, values=_in_parts(draft.operator, draft.values))
    return [choose(draft, position) for position in range(len(axis_letters(draft.operator)))]


def _chosen_window(draft: Draft, position: int) -> Window:
    axis = axis_letters(draft.operator)[position]
    transposed = "out_pad" in draft.operator.attributes
    kernel, pad = draft.integer(f"kernel_{axis}"), "out_pad" if transposed else "pad"
    before, after = (draft.integer(f"{pad}_{side}") for side in _SIDES[axis])
    stride, dilation = draft.integer(f"stride_{axis}"), draft.integer(f"dilation_{axis}", 1)
    window = Window(draft.shape[1 + position], kernel, stride, before, after, dilation, transposed)
    window = window if min(kernel, stride, dilation) < 1 else _sized(draft, window, axis)
    sizes = {"kernel": window.kernel, "stride": window.stride, "dilation": window.dilation}
    pads = dict(zip(_SIDES[axis], (window.before, window.after), strict=True))
    draft.record_final(**{f"{name}_{axis}": size for name, size in sizes.items()})
    draft.record_final(**{f"{pad}_{side}": size for side, size in pads.items()})
    return window


def _layer_window(draft: Draft, position: int) -> Window:
    kernel, stride, before, after, dilation = _LAYERS[draft.word("layer", tuple(_LAYERS))]
    size, transposed = draft.shape[1 + position], "out_pad" in draft.operator.attributes
    window = Window(size, kernel, stride, before, after, dilation, transposed)
    axis = axis_letters(draft.operator)[position]
    if kernel > 0:
        window = _sized(draft, window, axis)
    else:
        window = structs.replace(window, kernel=size - kernel)
    draft.record_final(**{OUTPUT_SIZES[axis]: window.outputs})
    return window


def _sized(draft: Draft, window: Window, axis: str) -> Window:
    if OUTPUT_SIZES[axis] not in draft.values:
        return _with_whole_outputs(draft, window)
    if draft.operator.takes("kernel"):  # a pool's padding is less than its kernel
        before, after = (min(pad, window.kernel - 1) for pad in (window.before, window.after))
        window = structs.replace(window, before=before, after=after)
    return _with_outputs(window, draft.integer(OUTPUT_SIZES[axis]))


def _with_outputs(window: Window, outputs: int) -> Window:
    """The input's size follows. The padding gives way where no size would give that many."""
    if window.transposed:
        before = min(max(window.before, 1 - window.kernel), outputs - 1)
        after = max(window.after, 1 - window.kernel)
        steps = max(0, (outputs - before - after - window.kernel) // window.stride)
        after = outputs - steps * window.stride - before - window.kernel
        return structs.replace(window, size=steps + 1, before=before, after=after)
    padded = (outputs - 1) * window.stride + (window.kernel - 1) * window.dilation + 1
    before = min(window.before, padded - 1)
    after = min(window.after, padded - 1 - before)
    return structs.replace(window, size=padded - before - after, before=before, after=after)


def _with_whole_outputs(draft: Draft, window: Window) -> Window:
    if window.transposed:
        before, after = (max(pad, 1 - window.kernel) for pad in (window.before, window.after))
        if window.kernel >= LEVEL_8K.max_kernel // 2 and not draft.exact:
            before = 3 - window.kernel  # only the last taps: every output would be slow
        window = structs.replace(window, before=before, after=after)
        if window.stride >= LEVEL_8K.max_stride // 2 and not draft.exact:
            return structs.replace(window, size=2)
        missing = max(0, 1 - window.outputs)
        if draft.exact:
            return structs.replace(window, after=after + missing)
        return structs.replace(window, size=window.size + -(-missing // window.stride))
    if not draft.exact:  # grow to two outputs or more, so that the stride shows
        travel = max(window.travel + -window.travel % window.stride, window.stride)
        return structs.replace(window, size=window.size + travel - window.travel)
    while window.travel < 0 and window.dilation > 1:
        window = structs.replace(window, dilation=window.dilation - 1)
    is_pool = draft.operator.takes("kernel")
    if window.travel < 0 and is_pool:
        before = min(window.before, window.size - 1)
        window = structs.replace(window, kernel=window.size, before=before, after=0)
    after = window.after + max(-window.travel, -window.travel % window.stride)
    if after >= window.kernel and is_pool:
        after -= window.stride
    fits = after >= 0 and structs.replace(window, after=after).travel >= 0
    return structs.replace(window, after=after) if fits else structs.replace(window, stride=1)


def geometry_of(windows: list[Window]) -> dict[str, Shape]:
    pad = tuple(side for window in windows for side in (window.before, window.after))
    stride = tuple(window.stride for window in windows)
    return {"stride": stride, "out_pad" if windows[0].transposed else "pad": pad}


def input_shape(draft: Draft, windows: list[Window]) -> Shape:
    return (draft.shape[0], *(window.size for window in windows), draft.shape[-1])
