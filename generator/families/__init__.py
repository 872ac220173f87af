"""Argument generators: from a type row, a shape and chosen values to a call or a graph."""

from tosavec.generator.families import elementwise, layout, stateful, windowed  # noqa: F401
from tosavec.generator.families.draft import FAMILIES

__all__ = ["FAMILIES"]
