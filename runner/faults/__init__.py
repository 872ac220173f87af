"""Planted faults, which a suite should catch, and legal variants, which it must let pass."""

from tosavec.runner.faults import (  # noqa: F401  (each module registers its family)
    accumulation,
    approximation,
    argmax,
    binary,
    bitwise,
    cast,
    clamp,
    comparison,
    control_flow,
    convolution,
    convolution_padding,
    fft,
    image,
    indexing,
    layout,
    legal,
    logical_reduction,
    matmul,
    max_pool,
    nodes,
    pad,
    pool_geometry,
    pooling,
    power,
    reduction,
    rescale,
    rescale_rounding,
    selection,
    sizes,
    table,
    unary,
    zero_points,
)
from tosavec.runner.faults.record import CATALOGUE, Fault, Kind

__all__ = ["CATALOGUE", "Fault", "Kind"]
