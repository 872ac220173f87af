"""Pieces of indexing that the faults of several packages share."""

import math

import numpy as np

from tosavec.audit.faults.mistakes import whole_vectors
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array


def last_refreshed(is_new: Array) -> Array:
    """For each place: the latest one up to it that is new, whose value a stale register holds."""
    return np.maximum.accumulate(np.where(is_new, np.arange(len(is_new)), 0))


def in_tail(length: int, width: int) -> Array:
    """For each place of an axis: whether it follows the last of one or more full vectors."""
    return np.arange(length) >= whole_vectors(length, width)


def run_before(flags: Array) -> Array:
    """For each place: how many flags in a row are set just before it."""
    places = np.arange(flags.size)
    runs = places - np.maximum.accumulate(np.where(flags, -1, places))
    return np.append(0, runs[:-1])


def output_rows(call: Call) -> int:
    """The height of the one matrix product that a convolution or a batch can run as."""
    return math.prod(call.output.shape[:-1])
