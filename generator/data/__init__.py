"""Data recipes, and what the families build their own from."""

from tosavec.generator.data import (  # noqa: F401
    block_products,
    blocks,
    dot_product,
    lookalikes,
    mixtures,
    planted,
    ties,
    values,
)
from tosavec.generator.data.filling import RECIPES

__all__ = ["RECIPES"]
