"""The values that each argument of a random test may take, and how often it takes each."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

from tosavec.generator.cases.factors import argument_names
from tosavec.generator.cases.shapes import legal_ranks
from tosavec.generator.data.values import landmarks
from tosavec.generator.draw import Draw
from tosavec.generator.profiles.arguments import argument, stem
from tosavec.operators import Operator
from tosavec.operators.support import TypeRow
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.limits import MAX_INVOCATIONS
from tosavec.schemas.spec import DEFAULT_SPEC, LEVEL_8K, Spec

Bands = Mapping[Any, float]
"""Values with their weights. The values in a tuple or a range share its weight evenly."""
_STEPS = 1 << 40


@dataclass(frozen=True, eq=False)
class Domain:
    values: tuple[Any, ...]
    """In rising order, if they are all whole numbers."""
    totals: tuple[float, ...]
    """The sum of the weights before each value, and then of them all."""

    @classmethod
    def of(cls, bands: Bands) -> Domain:
        weights: dict[Any, float] = {}
        for band, weight in bands.items():
            values = band if isinstance(band, tuple | range) else (band,)
            for value in values:
                weights[value] = weights.get(value, 0) + weight / len(values)
        are_numbers = all(type(value) is int for value in weights)
        values = tuple(sorted(weights) if are_numbers else weights)
        return cls(values, tuple(accumulate(map(weights.__getitem__, values), initial=0)))

    def where(self, keeps: Callable[[Any], object]) -> Domain:
        return Domain.of({band: weight for band, weight in self._bands().items() if keeps(*band)})

    def leaning_to(self, values: Iterable[Any], share: float) -> Domain:
        """With these values too, which together weigh `share` of all that it has."""
        added = tuple(values) * 2  # no band of one value, whose weight would replace another
        return Domain.of(self._bands() | {added: share * (self.totals[-1] or 1)})

    def _bands(self) -> dict[tuple[Any, ...], float]:
        weights = (after - before for before, after in pairwise(self.totals))
        return {(value,): weight for value, weight in zip(self.values, weights, strict=True)}

    def sample(self, draw: Draw) -> Any:
        return self._among(draw, 0, len(self.values))

    def between(self, draw: Draw, low: float, high: float) -> int:
        """If it has no number in that range: the largest below it, or else its smallest."""
        end = max(bisect_right(self.values, high), 1)
        return int(self._among(draw, min(bisect_left(self.values, low), end - 1), end))

    def _among(self, draw: Draw, start: int, end: int) -> Any:
        if not self.values:
            raise BadInput("the limits leave an argument no value")
        low, high = self.totals[start], self.totals[end]
        point = low + (high - low) * draw.number(0, _STEPS - 1) / _STEPS
        return self.values[bisect_right(self.totals, point, start, end) - 1]


def _powers(first: int, last: int) -> tuple[int, ...]:
    return tuple(1 << bit for bit in range(first.bit_length() - 1, last.bit_length()))


def _beside(values: Iterable[int]) -> tuple[int, ...]:
    return tuple(value + step for value in values for step in (-1, 1))


def _switch(percent: int) -> Bands:
    return {False: 100 - percent, True: percent}


_SIZES: Bands = {
    1: 12,
    (2, 3, 4): 17,
    range(5, 16): 13,
    range(17, 72): 6,
    range(72, 1100): 2,
    _powers(8, 64): 21,
    _powers(128, 1024): 7,
    _powers(2048, 1 << 20): 1.5,
    _beside(_powers(8, 64)): 6,
    _beside(_powers(128, 1024)): 2,
    _beside(_powers(2048, 1 << 20)): 1,
    range(12, 64, 4): 3,
    range(24, 257, 8): 3,
    (7, 10, 14, 28, 56, 96, 112, 192, 224): 4.5,  # those of networks
    (100, 299, 320, 384, 576, 640, 768, 960, 1000, 1280, 3072, 10000, 2 * 65535 + 1): 1.5,
}
_CHANNELS: Bands = {**_SIZES, 3: 4, (16, 32, 64): 7}
_BATCHES: Bands = {band: weight / 6 for band, weight in _SIZES.items()} | {1: 46, 2: 20, (3, 4): 14}
_PADS: Bands = {0: 32, 1: 30, 2: 14, 3: 9, range(4, 9): 8, range(9, 34): 2}
_MOST = LEVEL_8K.max_kernel
_FFT_SIZES: Bands = {_powers(1, 64): 82, _powers(128, 512): 16, _powers(1024, _MOST): 2}
_BY_NAME: dict[str, Bands] = {
    "n": _BATCHES,
    **dict.fromkeys(("c", "ic", "oc"), _CHANNELS),
    "m": {1: 45, 2: 20, (3, 4): 18, (8, 16, 32): 10, range(5, 34): 7},
    "kernel": {1: 21, 2: 14, 3: 28, 4: 7, 5: 11, 7: 8, range(6, 17): 9, range(17, 66): 1.5}
    | {(255, 256, 257, _MOST - 1, _MOST): 0.5},
    "stride": {1: 46, 2: 30, 3: 10, 4: 8, range(5, 17): 4, (8, 16, 32): 1.5, (256, _MOST): 0.5},
    "dilation": {1: 58, 2: 22, 3: 7, 4: 7, range(5, 19): 5, (32, 256, _MOST // 2): 1},
    "pad": {**_PADS, (256, _MOST - 1, _MOST): 0.3},
    "out_pad": {**_PADS, -1: 22, -2: 8, range(-8, -2): 5, (1 - _MOST, _MOST): 0.2},
    "padding": {**_PADS, _powers(8, 256): 5},
    "multiples": {1: 42, 2: 22, (3, 4): 18, range(5, 18): 9, _powers(8, 1024): 8, 4097: 1},
    "rank": {0: 4, 1: 14, 2: 20, 3: 18, 4: 26, 5: 9, 6: 9, range(7, 13): 9},
    "axis": {-1: 30, 0: 20, 1: 20, range(2, 12): 150},
    "bias": {"each": 3, "one": 1},
    "nan_mode": {"PROPAGATE": 3, "IGNORE": 2},
    "broadcast": {tuple(argument("broadcast").words.split()): 62, "none": 26}
    | {("second_scalar", "second_channel"): 12},
    "perms": {"random": 2, tuple(argument("perms").words.split()): 3},
    "scale": {((2, 1), (4, 2)): 30, ((1, 1), (1, 2), (4, 1), (8, 2)): 28}
    | {((3, 1), (8, 1), (16, 2), (3, 2), (2, 3), (1, 4), (2, 4), (1, 3), (2, 2)): 24}
    | {tuple((n, d) for n in range(1, 18) for d in range(1, 16)): 15}
    | {((16, 1), (256, 1), (2048, 8), (2048, 2047), (2048, 1024), (64, 1023)): 3},
    "scale32": _switch(65),
    "rounding_mode": {"SINGLE_ROUND": 9, "DOUBLE_ROUND": 7, "INEXACT_ROUND": 4},
    **dict.fromkeys(("input_unsigned", "output_unsigned"), _switch(35)),
    "multiplier": {"random": 55, "one": 25, "max": 8, (0, 1, 2, 3, 255, 256, 12345): 12},
    "shift": {"fit": 30, "one": 10, range(2, 63): 35, range(30, 41): 21, (2, 62): 4},
    "count": {1: 8, 2: 36, 3: 20, 4: 14, range(5, 10): 14, range(10, 65): 4, (16, 32, 64): 4},
    "twice": _switch(15),
    "nest": {"none": 70, ("i", "w"): 22, ("ii", "iw", "wi", "ww"): 7, ("iwi", "iiiii"): 1},
    "last_result": {"moved": 4, ("again", "constant"): 2},
    "condition_rank": {0: 6, 1: 3, range(2, 7): 1},
    "side_effect": _switch(15),
    "iterations": {(0, 1, 2, 3): 70, range(4, 18): 28, (32, 33, 65): 2},
    "invocations": {1: 70, (2, 3): 24, (4, 5, MAX_INVOCATIONS): 6},
    "accesses": {("r", "rr", "br", "rbr", "wr", "rwr", "zr", "wzr", "wwr", "wrwr", "zwrr"): 1},
}
_BY_FAMILY: dict[str, dict[str, Bands]] = {
    "binary": {"shift": {0: 45, range(1, 64): 35, (1, 8, 15, 16, 30, 31, 32, 63): 20}},
    "matrix_product": {"w": _CHANNELS},
    "fft": dict.fromkeys("hw", _FFT_SIZES),
    "control_flow": {"count": {range(3, 6): 80, (0, 1, 2): 12, range(6, 17): 7, 63: 1}},
    "variable": {"count": {1: 5, (2, 3): 4, range(4, 9): 1}},
}
_ZERO_POINTS: Bands = {0: 40, -128: 18, 127: 10, (-1, 1): 6, range(-127, 127): 26}
_USUAL_VALUES: dict[str, Bands] = {
    "min_val": {0: 30, "min": 15, -1: 10, (-128, -127, -6, 1): 10},
    "max_val": {"max": 25, 6: 15, 1: 10, (0, 127, 255): 15},
    "pad_const": {0: 35, ("min", "max"): 15, (1, -1): 15},
}


def values_of(dtype: DType, usual: Bands, with_nan: bool) -> Domain:
    """The usual values that the type holds, its special ones, and some others."""
    marks = [value for value in landmarks(dtype).tolist() if not math.isnan(value)]
    if with_nan and dtype.has_nan:
        marks.append("nan")
    others = (-100.5, -0.1, 0.3, 2.5, 20.0) if dtype.is_float else range(-300, 300, 7)
    domain = Domain.of({**usual, tuple(marks): 20, others: 15})
    if dtype.is_float:
        return domain
    return domain.where(lambda value: isinstance(value, str) or dtype.min <= value <= dtype.max)


@cache
def domains_of(operator: Operator, row: TypeRow, spec: Spec = DEFAULT_SPEC) -> dict[str, Domain]:
    """By the names of ops_info's arguments. `input_rank` is the rank of the first input.

    `dim` is any dimension without a name. A list of numbers has the domain of its elements.
    """
    domains = {}
    for name in (*argument_names(operator), "dim"):
        if name in _USUAL_VALUES:
            domains[name] = values_of(row.dtype, _USUAL_VALUES[name], name == "pad_const")
        else:
            domains[name] = _named(operator.family, stem(name))
    ranks = _named(None, "rank")
    if "rank" in domains:
        domains["rank"] = ranks.where(lambda rank: rank <= spec.level.max_rank)
    return domains | {"input_rank": ranks.where(legal_ranks(operator, spec).__contains__)}


def _named(family: str | None, name: str) -> Domain:
    bands = _BY_FAMILY.get(family or "", {}).get(name) or _BY_NAME.get(name)
    if name.endswith("_zp"):
        bands = _ZERO_POINTS
    elif not bands and argument(name).form == "switch":
        bands = _switch(50)
    elif not bands and argument(name).words:
        bands = {tuple(argument(name).words.split()): 1}
    return _shared(tuple((bands or _SIZES).items()))


@cache
def _shared(bands: Sequence[tuple[Any, float]]) -> Domain:
    return Domain.of(dict(bands))
