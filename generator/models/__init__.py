"""Whole models: reading one, giving it shapes and inputs, and cutting pieces out of it."""

from tosavec.generator.models.layers import Layer, Layers
from tosavec.generator.models.reading import Model, read_model

__all__ = ["Layer", "Layers", "Model", "read_model"]
