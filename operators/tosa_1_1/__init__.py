"""The operators of the TOSA 1.1 draft: those of 1.0 with its changes, and those that it adds."""

from tosavec.operators.tosa_1_1 import (  # noqa: F401  (each module amends or adds its records)
    blocks,
    changes,
    paired,
    products,
    relatives,
    shapes,
)
from tosavec.operators.tosa_1_1.records import RECORDS

__all__ = ["RECORDS"]
