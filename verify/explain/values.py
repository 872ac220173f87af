"""A tensor's values as text. Where there are too many, those that matter are kept."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tosavec.operators.families.conversion import as_read
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.formats.table import BLOCK_SIZE

SHOWN = 8
"""How many values are shown of a long list, unless the caller asks for more."""
_MOST_UNUSUAL = 12
_LEADING = 3
"""How many values from the start go with those that are blamed."""


@dataclass(frozen=True, eq=False)
class Values:
    """A tensor, or a part of one."""

    dtype: DType
    stored: Array
    is_unsigned: bool = False
    along_axes: Sequence[Array] = ()
    """For a part: the tensor's indices that it takes on each axis."""

    def numbers(self, places: Sequence[int] | slice = slice(None)) -> Array:
        """Places count through the values in row-major order."""
        chosen = self.stored.reshape(-1)[places]
        return as_read(self.dtype, self.is_unsigned, self.dtype.widen(chosen))

    def text(self, most: int = SHOWN, blamed: Sequence[int] = ()) -> str:
        """Up to `most` values are all shown. Of more, `blamed` ones are shown with their index."""
        text = self._values(most, blamed)
        if not self.dtype.is_block_scaled or self.stored.size % BLOCK_SIZE:
            return text
        scales = self.stored.reshape(-1)["scale"][::BLOCK_SIZE].copy()
        return f"{text} under the scales {Values(DType.FP8UE8M0, scales).text()}"

    def _values(self, most: int, blamed: Sequence[int]) -> str:
        size = self.stored.size
        if size > min(most, _MOST_UNUSUAL) and (text := self._nearly_all_alike()):
            return text
        if size <= most:
            return f"[{', '.join(self._texts(slice(None)))}]"
        leading = _LEADING if blamed else SHOWN
        later = self._with_indices(sorted({place for place in blamed if place >= leading}))
        words = [*self._texts(slice(leading)), *(["...", *later] if later else [])]
        return f"[{', '.join(words)}, ... {size} in all]"

    def _nearly_all_alike(self) -> str:
        """The usual value and every other one. Empty if those are too many to list."""
        is_scaled = self.dtype.is_block_scaled  # then equal values may differ in their bits
        bits = self.numbers().view(np.uint64) if is_scaled else self.stored.view(self.dtype.raw)
        bits = bits.reshape(-1)
        few = min(_MOST_UNUSUAL, bits.size // 4)
        usual = int(np.argsort(bits[: 2 * few + 1])[few])  # what most of them hold is their median
        differs = bits != bits[usual]
        if np.count_nonzero(differs) > few:
            return ""
        (value,), others = self._texts([usual]), np.flatnonzero(differs).tolist()
        rest = f"the other {bits.size - len(others)}" if others else f"all {bits.size}"
        return f"[{', '.join([*self._with_indices(others), rest])} are {value}]"

    def _texts(self, places: Sequence[int] | slice) -> list[str]:
        return list(map(self.dtype.show, self.numbers(places)))

    def _with_indices(self, places: list[int]) -> list[str]:
        pairs = zip(self._texts(places), places, strict=True)
        return [f"{text} at {self._index(place)}" for text, place in pairs]

    def _index(self, place: int) -> list[int]:
        index = np.unravel_index(place, self.stored.shape)
        if self.along_axes:
            return [int(along[at]) for along, at in zip(self.along_axes, index, strict=True)]
        return list(map(int, index))
