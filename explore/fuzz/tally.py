"""Counts any number of results in bounded memory."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import structs

from tosavec.schemas.results import Result, Status
from tosavec.schemas.results.hints import worth_saying
from tosavec.schemas.selection import GRAPH

_EXAMPLES = 12
"""Of one operator, type and bad status. Each new symptom gets one more."""
_SYMPTOMS = 2000
"""Beyond so many, a new one is not told from the others of its operator, type and status."""
_PARTICULARS = re.compile(r"\S*[\d/]\S*")

Cell = tuple[object, ...]


def typed_operators(result: Result) -> set[tuple[str, str]]:
    if result.op != GRAPH:
        return {(result.op, dtype) for dtype in result.dtypes[:1]}
    return {(op, dtype) for op, dtypes in result.operators.items() for dtype in dtypes}


@dataclass
class Tally:
    counts: Counter[Status] = field(default_factory=Counter)
    _examples: dict[tuple[Cell, object], list[Result]] = field(default_factory=dict)
    """By cell and symptom. The last of each list also stands for the results that were dropped."""
    _seen: Counter[Cell] = field(default_factory=Counter)
    _bad_alone: set[tuple[Status, tuple[str, str]]] = field(default_factory=set)

    def add(self, result: Result) -> None:
        self.counts[result.status] += 1
        cell = _cell(result)
        key = cell, self._symptom(result)
        if key not in self._examples and len(self._examples) >= _SYMPTOMS:
            key = cell, None
        examples = self._examples.setdefault(key, [])
        self._seen[cell] += 1
        if not examples or (self._seen[cell] <= _EXAMPLES and not result.status.is_good):
            examples.append(result)
        else:  # of the passes, the one nearest to its bound says most
            shown = max(examples[-1], result, key=lambda one: one.bound_used or 0)
            examples[-1] = structs.replace(shown, count=examples[-1].count + 1)
        if result.op != GRAPH and not result.status.is_good:
            self._bad_alone |= {(result.status, one) for one in typed_operators(result)}

    def withdraw_pass(self, result: Result) -> None:
        """That test was counted as a pass, and has since been found to cause a crash."""
        key = _cell(structs.replace(result, status=Status.PASS)), None
        for example in self._examples.pop(key, ()):
            self.counts[Status.PASS] -= 1
            if example.count > 1:
                self._examples[key] = [structs.replace(example, count=example.count - 1)]

    def results(self) -> Iterator[Result]:
        return (result for examples in self._examples.values() for result in examples)

    def _symptom(self, result: Result) -> object:
        if result.status is Status.PASS:
            return None
        if result.op == GRAPH and result.failures:
            held = (
                one for one in typed_operators(result) if (result.status, one) in self._bad_alone
            )
            return min(held, default=result.edges)
        if result.failures:
            return tuple(worth_saying(result.failures[0].hints)[:1])
        return _PARTICULARS.sub("", result.message.partition("\n")[0][:200])


def _cell(result: Result) -> Cell:
    """All that the table and the claims of a report count by."""
    was = result.message.partition(",")[0] if result.status is Status.XFAIL else ""
    kind = result.op, result.dtypes[:1], result.profiles, result.extensions, result.dynamic
    return *kind, result.status, was
