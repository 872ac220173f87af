"""The order in which smaller tests are tried: the most promising first, within a budget of runs."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations
from operator import lt

import numpy as np

from tosavec.explore.shrink import values
from tosavec.explore.shrink.fairness import Examiner, can_be_passed, depends_on_method
from tosavec.explore.shrink.indices import (
    Choices,
    around_focus,
    few_indices,
    without_a_chunk,
    without_an_end,
)
from tosavec.explore.shrink.network import Network
from tosavec.explore.shrink.single import Single
from tosavec.explore.shrink.specimen import Specimen, Wrong, specimen_of
from tosavec.explore.shrink.trials import InMemory, Trials, fails_alike
from tosavec.explore.shrink.whole import Illegal
from tosavec.generator.building.cuts import Dimension
from tosavec.generator.limits.fit import misfit
from tosavec.schemas.device import Device
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph.file import encode_graph
from tosavec.schemas.results import Result
from tosavec.schemas.suite.testcase import Test

_FEW = 4
"""So many elements are few enough to try other data no more."""
_READABLE = 16
"""So many elements are few enough to simplify one at a time."""


class OutOfRuns(Exception):
    pass


@dataclass(frozen=True)
class Failing:
    specimen: Specimen
    test: Test
    result: Result

    @property
    def largest(self) -> int:
        return max((tensor.size for tensor in self.specimen.operands), default=0)

    @property
    def is_statistical(self) -> bool:
        failures = self.result.failures
        return bool(failures) and all(failure.statistic for failure in failures)

    @property
    def wrong(self) -> list[Wrong]:
        """With dynamic shapes, a wrong element may lie beyond the test's own size."""
        shapes = {tensor.name: tensor.shape for tensor in self.test.graph.main.tensors.values()}
        places = Wrong.among(self.result.failures)
        return [one for one in places if all(map(lt, one.index, shapes.get(one.output, ())))]


@dataclass
class Search:
    trials: Trials
    examiner: Examiner
    best: Failing
    """Valid and failing at every moment, so that the search can stop at any."""
    limit: int
    """The count of runs at which it stops."""
    on_progress: Callable[[Failing, int], None]
    device: Device | None = None
    """What every candidate has to fit."""
    seen: set[bytes] = field(default_factory=set)

    def run(self) -> None:
        """Raises OutOfRuns if there was more to try."""
        original = self.best
        if isinstance(original.specimen, Illegal):
            if not original.specimen.obstacle:
                self.cut_shapes()  # its data plays no part
            return
        if self.best.is_statistical:
            self.cut_statistical()
        if self.best.is_statistical:
            return  # any other data loses the limit that it breaks
        self.cut_shapes()
        self.cut_with_other_data()
        shaped = self.best
        self.simplify_tensors()
        if self.best is not shaped:
            self.cut_shapes(thoroughly=False)
        self.simplify_elements()

    def accepts(self, specimen: Specimen | None) -> bool:
        """Make the specimen the best so far, if it is new, valid and fair, and fails alike."""
        if not specimen or self._grows(specimen):
            return False
        test = self.examiner.test_of(specimen)
        if not test or (self.device and misfit(self.device, test.graph, dynamic=True)):
            return False
        self.seen.add(_fingerprint(self.best.test))
        if (fingerprint := _fingerprint(test)) in self.seen:
            return False
        self.seen.add(fingerprint)
        if depends_on_method(specimen) and not depends_on_method(self.best.specimen):
            return False
        is_network = isinstance(specimen, Network)
        if is_network and not can_be_passed(test) and can_be_passed(self.best.test):
            return False
        if self.trials.runs >= self.limit:
            raise OutOfRuns
        result = self.trials.run(InMemory(test))
        is_alike = fails_alike(self.best.result, result)
        is_better = is_alike and not self.examiner.fails_a_legal_variant(test)
        if is_better:
            if isinstance(self.best.specimen, Network):
                specimen = specimen_of(test)  # for the new names, and the new inner values
            self.best = Failing(specimen, test, result)
            if isinstance(specimen, Single) and not self.best.is_statistical:
                self.best = replace(self.best, specimen=replace(specimen, data_set=-1))
        self.on_progress(self.best, self.trials.runs)
        return is_better

    def _grows(self, specimen: Specimen) -> bool:
        """A cut of a kernel or a step may put inputs where there was only padding."""
        is_comparable = type(specimen) is type(self.best.specimen)
        return is_comparable and any(t.size > self.best.largest for t in specimen.operands)

    def any_of(self, specimens: Iterable[Specimen | None]) -> bool:
        return any(map(self.accepts, specimens))

    def cut_shapes(self, thoroughly: bool = True) -> None:
        self._cut_at_once()
        self._cut_each(few_indices)
        if thoroughly:
            self._cut_each(without_an_end)
            self._cut_each(without_a_chunk)

    def cut_statistical(self) -> None:
        """Look for one result beyond its own bound, or else for a smaller Appendix A test."""
        self._cut_at_once()
        specimen, data_set = self.best.specimen, self.examiner.data_set
        if not (self.best.is_statistical and isinstance(specimen, Single) and data_set >= 0):
            return
        self.best = replace(self.best, specimen=replace(specimen, data_set=data_set))
        for choices in (
            few_indices,
            without_an_end,
        ):  # the data is made anew, so only the lengths matter
            self._cut_each(choices)

    def _cut_at_once(self) -> None:
        self.any_of(self._receptive_fields())
        self.any_of(self._all_cut_to(most) for most in (1, 2, 3, 4))

    def _cut_each(self, choices: Choices) -> None:
        before = None
        while self.best is not before:
            before = self.best
            for dimension in sorted(self._dimensions(), key=lambda d: -d.size):
                self._cut(dimension.name, choices)
            if choices is not without_an_end:
                self._rewrite()
            if self.best is before and choices is without_a_chunk:
                self.any_of(self._cut_pairs())

    def _rewrite(self) -> None:
        """Take a simpler form of the specimen, for as long as one fails too."""
        while self.any_of(self.best.specimen.rewrites()):
            pass

    def _cut_pairs(self) -> Iterator[Specimen | None]:
        """Two equal dimensions at once, for a failure that needs sizes to balance."""
        for pair in combinations(self._dimensions(), 2):
            if pair[0].size == pair[1].size:
                for length in (1, 2):
                    yield self._cut_together({d.name: (d, around_focus(d, length)) for d in pair})

    def _dimensions(self) -> list[Dimension[Specimen]]:
        found = self.best.specimen.dimensions(next(iter(self.best.wrong), None))
        return [dimension for dimension in found if dimension.size > 1]

    def _receptive_fields(self) -> Iterator[Specimen | None]:
        for wrong in self.best.wrong[:2]:
            found = self.best.specimen.dimensions(wrong)
            yield self._cut_together(
                {d.name: (d, around_focus(d, 1)) for d in found if d.focus is not None}
            )

    def _all_cut_to(self, most: int) -> Specimen | None:
        """All dimensions at once, which also keeps equal ones equal."""
        return self._cut_together({d.name: (d, around_focus(d, most)) for d in self._dimensions()})

    def _cut_together(self, cuts: dict[str, tuple[Dimension[Specimen], Array]]) -> Specimen | None:
        specimen = self.best.specimen
        for name, (planned, keep) in cuts.items():
            for dimension in specimen.dimensions(None):
                if dimension.name == name and len(keep) < dimension.size == planned.size:
                    cut = dimension.cut(keep)
                    specimen = cut if cut and cut.is_well_formed else specimen
        return None if specimen is self.best.specimen else specimen

    def _cut(self, name: str, choices: Choices) -> None:
        """Cut one dimension for as long as that works."""
        longest = 1 << 62
        while dimension := next((d for d in self._dimensions() if d.name == name), None):
            tried = (k for k in choices(dimension, longest) if 0 < len(k) < dimension.size)
            keep = next((keep for keep in tried if self.accepts(dimension.cut(keep))), None)
            if keep is None:
                return
            longest = dimension.size - len(keep)

    def cut_with_other_data(self) -> None:
        """Distinct values show a mix-up in fewer elements, and extreme ones an overflow."""
        for make in (values.counting, values.largest):
            before = self.best
            if before.largest <= _FEW:
                return
            data = {tensor.name: make(tensor) for tensor in before.specimen.operands}
            if self.accepts(before.specimen.with_data(data)):
                try:
                    self.cut_shapes()
                finally:
                    if self.best.largest >= before.largest:
                        self.best = before

    def simplify_tensors(self) -> None:
        for name in self.best.specimen.tensors:
            plain = values.plain_data(self.best.specimen.tensors[name])
            self.any_of(self.best.specimen.with_data({name: data}) for data in plain)

    def simplify_elements(self) -> None:
        names = sorted(self.best.specimen.tensors, key=lambda n: self.best.specimen.tensors[n].size)
        for name in names:
            self._zero_elements(name, 0, self.best.specimen.tensors[name].size)
        for name in names:
            tensor = self.best.specimen.tensors[name]
            places = np.flatnonzero(tensor.dtype.widen(tensor.data))
            if len(places) <= _READABLE:
                for place in places:
                    self._simplify_element(name, int(place))

    def _flat_data(self, name: str) -> Array:
        return np.asarray(self.best.specimen.tensors[name].data).ravel()

    def _with_value(self, name: str, places: slice, value: float) -> Specimen:
        tensor = self.best.specimen.tensors[name]
        data = np.array(tensor.data)
        chosen = data.reshape(-1)[places]
        if tensor.dtype.is_block_scaled:  # the rest of the block keeps its scale
            elements = value / np.nan_to_num(DType.FP8UE8M0.widen(chosen["scale"]), nan=1)
            chosen[...] = tensor.dtype.joined(elements, chosen["scale"])
        else:
            chosen[...] = tensor.dtype.store(value)
        return self.best.specimen.with_data({name: data})

    def _zero_elements(self, name: str, start: int, end: int) -> None:
        """Halve the range for as long as some half of it can be zero, or it is short."""
        middle = (start + end) // 2
        halves = [(start, middle), (middle, end)] if end - start > 1 else []
        needed = [half for half in halves if not self._is_zeroed(name, slice(*half))]
        if len(needed) < 2 or end - start <= _READABLE:
            for half in needed:
                self._zero_elements(name, *half)

    def _is_zeroed(self, name: str, places: slice) -> bool:
        held = self._flat_data(name)[places]
        return not any(held.tobytes()) or self.accepts(self._with_value(name, places, 0))

    def _simplify_element(self, name: str, place: int) -> None:
        """Bisect the first series of simpler values whose last one still fails."""
        tensor, at = self.best.specimen.tensors[name], slice(place, place + 1)
        value = tensor.dtype.widen(self._flat_data(name))[place].item()
        for series in values.simpler_values(tensor.dtype, value):
            low, high = 0, len(series) - 1
            if not self.accepts(self._with_value(name, at, series[high])):
                continue
            while low < high:
                middle = (low + high) // 2
                if self.accepts(self._with_value(name, at, series[middle])):
                    high = middle
                else:
                    low = middle + 1
            return


def _fingerprint(test: Test) -> bytes:
    data = (array.tobytes() for array in test.inputs.values())
    return hashlib.sha256(b"".join([encode_graph(test.graph), *data])).digest()
