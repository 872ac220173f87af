"""What several rewrites ask of a graph."""

from collections.abc import Callable

import numpy as np

from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.verify.variants.sequences.folds import lookalikes
from tosavec.verify.variants.sequences.terms import Inapplicable, Term, constant, new


def given(condition: object) -> None:
    """A guard: the rewrite leaves the graph alone unless it holds."""
    if not condition:
        raise Inapplicable


def duplicate_of(term: Term, agree: Callable[[Term, Term], bool]) -> Term | None:
    """An earlier use of its operator with the same attributes, whose operands all `agree`."""
    for other in lookalikes(term):
        is_similar = other.attributes == term.attributes
        is_similar = is_similar and len(other.operands) == len(term.operands)
        if is_similar and all(map(agree, other.operands, term.operands)):
            return other
    return None


def inverse(perms: Shape) -> Shape:
    return tuple(np.argsort(perms).tolist())


def reshaped(x: Term, shape: Shape) -> Term:
    return new("RESHAPE", x, constant(DType.SHAPE, shape), dtype=x.dtype)


def scale_of(rescale: Term) -> float:
    """Of a RESCALE that has one scale for all channels."""
    return float(rescale["multiplier"].splat / 2.0 ** rescale["shift"].splat)


def is_per_channel(term: Term) -> bool:
    """Whether it varies along the last axis at most."""
    return all(size == 1 for size in term.shape[:-1])


def softmax(x: Term, axis: int, subtract_maximum: bool = True) -> Term:
    if subtract_maximum:
        x = new("SUB", x, new("REDUCE_MAX", x, axis=axis))
    powers = new("EXP", x)
    return new("MUL", powers, new("RECIPROCAL", new("REDUCE_SUM", powers, axis=axis)))


SOFTMAX = "MUL(_e := EXP(SUB(x, peak := REDUCE_MAX(x))), RECIPROCAL(total := REDUCE_SUM(_e)))"
