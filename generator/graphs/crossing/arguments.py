"""Other values for an operator's arguments: those that guards single out, and lopsided ones."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from tosavec.generator.graphs.crossing.replay import Use
from tosavec.operators import Operator
from tosavec.operators.record import Role
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import NanMode, ResizeMode

_MULTIPLIERS = (2**30, 2**30, 1288490189, 1518500250, 2**31 - 1)
_RESIZES = (([2, 1], 0, 0), ([2, 1], 0, 1), ([4, 2], -1, 1), ([1, 1], 0, 0), ([6, 2], -2, 2))
"""Of one axis: the scale, the offset and the border."""


def arguments_of(operator: Operator, dtype: DType) -> list[str]:
    """Those that can be drawn, and that matter in that type."""
    parameters = [arg for arg in operator.inputs if arg.constant]
    names = [*operator.attributes, *(a.name for a in parameters if a.role is not Role.ZERO_POINT)]
    if dtype is DType.INT8 or "multiplier" in names:
        names += [arg.name for arg in parameters if arg.role is Role.ZERO_POINT]
    if operator.group == "type_conversion":
        names.append("to")
    idle = ["mode", "nan_mode"]
    if dtype.is_float:
        idle = ["shift"]
    return [name for name in names if name not in idle and (name in _DRAWS or "_zp" in name)]


def redraw(use: Use, name: str) -> None:
    """Give the argument another value. Those that depend on it follow."""
    old = use[name]
    for _ in range(4):
        new = _DRAWS.get(name, _zero_point)(use)
        if new != old:
            break
    use.keywords[name] = new


def telling_number(use: Use, usual: Sequence[Any]) -> Any:
    """One of the `usual`, or of those that the pattern has elsewhere."""
    marks = use.replay.motif.marks
    return use.draw.one_of(marks if marks and use.draw.number(0, 3) == 0 else usual)


def _each(use: Use, count: int, choices: Sequence[int]) -> list[int]:
    return [use.draw.one_of(choices) for _ in range(count)]


def _zero_point(use: Use) -> int:
    return int(telling_number(use, (0, -128, 127, 9, -20, 35)))


def _lower_bound(use: Use) -> Any:
    """Half of the time with the upper bound of a well-known activation."""
    lowest, highest = ("-inf", "inf") if use.dtype.is_float else ("min", "max")
    if use.draw.number(0, 1):
        known = ((0, highest), (0, highest), (0, 6), (-1, 1), (0, 1), (lowest, 6))
        low, use.keywords["max_val"] = use.draw.one_of(known)
        return low
    return telling_number(use, (lowest, lowest, 0, 0, 0, -1, -3, 1, 2))


def _upper_bound(use: Use) -> Any:
    if use.dtype.is_float:
        return telling_number(use, ("inf", "inf", "max", 6, 6, 0, 1, -1, 2.5))
    return telling_number(use, ("max", "max", 6, 0, -1, 45, 100))


def _fill(use: Use) -> list[Any]:
    if use.dtype.is_float:
        return [telling_number(use, (0, 1, -2, "min", "-inf", 0.5))]
    return [telling_number(use, (0, 1, -9, "min", "max", 20))]


def _padding(use: Use) -> list[int]:
    """An image is mostly padded in height and width alone."""
    rank = len(use.shape)
    if rank == 4 and use.draw.number(0, 2):
        return [0, 0, *_each(use, 4, (0, 1, 1, 2, 3)), 0, 0]
    return _each(use, 2 * rank, (0, 0, 0, 1, 2))


def _start(use: Use) -> list[int]:
    sizes = use["size"] or use.shape
    return [use.draw.number(0, whole - size) for whole, size in zip(use.shape, sizes, strict=True)]


def _size(use: Use) -> list[int]:
    sizes = [use.draw.one_of((n, n, use.draw.number(1, n), max(n - 1, 1))) for n in use.shape]
    use.keywords["size"] = sizes
    use.keywords["start"] = _start(use)
    return sizes


def _shape(use: Use) -> list[int]:
    """The same elements: an axis of 1 comes or goes, or sizes are swapped, merged or split."""
    shape, draw = list(use["shape"] or use.shape), use.draw
    axis = draw.number(0, max(len(shape) - 2, 0))
    pair, rest = shape[axis : axis + 2], shape[axis + 2 :]
    both = math.prod(pair)
    factor = draw.one_of([n for n in range(1, both + 1) if both % n == 0])
    middles = [pair[::-1], [both], [factor, both // factor], [1, *pair], [*pair, 1]]
    return [*shape[:axis], *draw.one_of(middles), *rest]


def _shift(use: Use) -> list[int]:
    if "multiplier" not in use.operator.position:
        return [use.draw.one_of((0, 1, 2, 5))]
    return [shift + use.draw.one_of((-2, -1, 0, 1, 2)) for shift in use["shift"]]


def _multiplier(use: Use) -> list[int]:
    drawn = _each(use, len(use["multiplier"]), _MULTIPLIERS)
    return drawn if use["scale32"] else [multiplier >> 16 for multiplier in drawn]


def _per_channel(use: Use) -> bool:
    """The first channel keeps its scale."""
    count = 1 if use["per_channel"] else use.shape[-1]
    for name in ("multiplier", "shift"):
        first = use[name][0]
        use.keywords[name] = [first] * count
        if use.draw.number(0, 3):
            use.keywords[name] = [first, *_DRAWS[name](use)[1:]]
    return not use["per_channel"]


def _scale16(use: Use) -> bool:
    if use["scale32"]:
        use.keywords["multiplier"] = [multiplier >> 16 for multiplier in use["multiplier"]]
        use.keywords["shift"] = [shift - 16 for shift in use["shift"]]
    return False


def _unsigned(side: str) -> Callable[[Use], bool]:
    def flipped(use: Use) -> bool:
        use.keywords[f"{side}_zp"] = 0
        return not use[f"{side}_unsigned"]

    return flipped


def _result_type(use: Use) -> DType:
    if "output_zp" in use.keywords:
        use.keywords["output_zp"] = 0
    types = [row.types["out_t"] for row in use.operator.rows if not row.support.extensions]
    return use.draw.one_of([dtype for dtype in types if dtype.is_float == use["to"].is_float])


def _resize_scale(use: Use) -> list[int]:
    scales, offsets, borders = zip(*(use.draw.one_of(_RESIZES) for _ in "yx"), strict=True)
    use.keywords |= {"offset": list(offsets), "border": list(borders)}
    return [*scales[0], *scales[1]]


_DRAWS: dict[str, Callable[[Use], Any]] = {
    "axis": lambda use: use.draw.number(0, max(len(use.shape) - 1, 0)),
    "perms": lambda use: use.draw.shuffled(range(len(use.shape))),
    "nan_mode": lambda use: use.draw.one_of(list(NanMode)),
    "mode": lambda use: use.draw.one_of(list(ResizeMode)),
    "round": lambda use: not use["round"],
    "min_val": _lower_bound,
    "max_val": _upper_bound,
    "kernel": lambda use: _each(use, 2, (1, 2, 3, 3)),
    "stride": lambda use: _each(use, len(use.shape) - 2, (1, 2, 2, 3)),
    "dilation": lambda use: _each(use, len(use.shape) - 2, (1, 2, 2, 3)),
    "pad": lambda use: _each(use, 2 * (len(use.shape) - 2), (0, 0, 1, 1, 2)),
    "out_pad": lambda use: _each(use, 4, (0, -1, -1, 1)),
    "padding": _padding,
    "pad_const": _fill,
    "start": _start,
    "size": _size,
    "shape": _shape,
    "multiples": lambda use: _each(use, len(use.shape), (1, 1, 2, 3)),
    "scale": _resize_scale,
    "shift": _shift,
    "multiplier": _multiplier,
    "per_channel": _per_channel,
    "scale32": _scale16,
    "input_unsigned": _unsigned("input"),
    "output_unsigned": _unsigned("output"),
    "to": _result_type,
}
