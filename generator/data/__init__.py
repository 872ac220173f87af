"""Data recipes, and what the families build their own from."""

from tosavec.generator.data import blocks, dot_product, mixtures, planted, ties, values  # noqa: F401
from tosavec.generator.data.filling import RECIPES

__all__ = ["RECIPES"]
