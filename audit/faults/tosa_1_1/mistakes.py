"""Pieces of indexing that the faults of several packages share."""

import numpy as np

from tosavec.schemas.formats.dtypes import Array


def last_refreshed(is_new: Array) -> Array:
    """For each place: the latest one up to it that is new, whose value a stale register holds."""
    return np.maximum.accumulate(np.where(is_new, np.arange(len(is_new)), 0))
