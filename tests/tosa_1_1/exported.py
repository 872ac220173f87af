"""Small models in the form that ExecuTorch exports, with unknown sizes and shape operators."""

from functools import cache
from pathlib import Path

import numpy as np

from tests.graphs import F32, I8, SHAPE, block, data, empty, node
from tosavec.generator.models import Model
from tosavec.generator.models.values import with_drawn_inputs
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import Graph, Tensor
from tosavec.schemas.spec import DRAFT_SPEC


def weights(dtype, *shape):
    values = np.random.default_rng(shape).normal(size=shape) / 8
    return Tensor("", dtype, shape, dtype.store(values))


def paired_layer(element):
    """Layers 0 to 4: MUL, the cast, the product, ADD and a RESHAPE to [1, tokens * 16]."""
    w, w_scales = weights(DType(element).in_blocks, 1, 16, 64).parts
    main = block(
        "main",
        "x",
        "y",
        node("MUL", "x gain shift", "gained"),
        node("CAST_TO_BLOCK_SCALED", "gained", "a a_scales", block_size=32),
        node("MATMUL_T_BLOCK_SCALED", "a a_scales w w_scales", "sums", block_size=32),
        node("ADD", "sums bias", "biased"),
        node("DIM", "x", "tokens", axis=1),
        node("MUL_SHAPE", "tokens width", "length"),
        node("CONCAT_SHAPE", "one length", "flat"),
        node("RESHAPE", "biased flat", "y"),
        x=empty(F32, 1, -1, 64),
        gain=weights(F32, 1, 1, 64),
        shift=data(I8, [0]),
        gained=empty(F32, 1, -1, 64),
        a=empty(w.dtype, 1, -1, 64),
        a_scales=empty(w_scales.dtype, 1, -1, 2),
        w=w,
        w_scales=w_scales,
        sums=empty(F32, 1, -1, 16),
        bias=data(F32, np.linspace(-0.1, 0.1, 16).reshape(1, 1, 16)),
        biased=empty(F32, 1, -1, 16),
        one=data(SHAPE, [1]),
        width=data(SHAPE, [16]),
        tokens=empty(SHAPE, 1),
        length=empty(SHAPE, 1),
        flat=empty(SHAPE, 2),
        y=empty(F32, 1, -1),
    )
    return Graph.of(main, spec=DRAFT_SPEC)


def scaled_layers(element):
    """With block-scaled tensors. Layers 0 to 4: CAST, RESHAPE, MATMUL_T, CAST and CAST."""
    blocks = DType(element).in_blocks
    main = block(
        "main",
        "x b",
        "y",
        node("CAST", "x", "q"),
        node("RESHAPE", "q rows", "a"),
        node("MATMUL_T", "a b zero zero", "q_scale"),
        node("CAST", "q_scale", "r"),
        node("CAST", "r", "y"),
        x=empty(F32, -1, 128),
        b=empty(blocks, 1, -1, 64),
        q=empty(blocks, -1, 128),
        rows=data(SHAPE, [1, -1, 64]),
        a=empty(blocks, 1, -1, 64),
        zero=data(F32, [0]),
        q_scale=empty(F32, 1, -1, -1),  # named like the file of q's scales
        r=empty(blocks, 1, -1, -1),
        y=empty(F32, 1, -1, -1),
    )
    return Graph.of(main, spec=DRAFT_SPEC)


def adaptive_pool():
    """A SLICE takes the lower half of a square image, and a pool with a computed kernel follows."""
    main = block(
        "main",
        "x",
        "y",
        node("DIM", "x", "height", axis=1),
        node("DIM", "x", "width", axis=2),
        node("ASSERT_EQUAL_SHAPE", "height width", ""),
        node("DIV_FLOOR_SHAPE", "height two", "top"),
        node("SUB_SHAPE", "height top", "rows"),
        node("CONCAT_SHAPE", "none top none none", "start"),
        node("CONCAT_SHAPE", "one rows width two", "size"),
        node("SLICE", "x start size", "half"),
        node("SUB_SHAPE", "width two", "columns"),
        node("CONCAT_SHAPE", "rows columns", "kernel"),
        node("AVG_POOL2D_ADAPTIVE", "half zero zero kernel stride pad", "y", acc_type=F32),
        x=empty(F32, 1, -1, -1, 2),
        half=empty(F32, 1, -1, -1, 2),
        y=empty(F32, 1, 1, 3, 2),
        zero=data(F32, [0]),
        none=data(SHAPE, [0]),
        one=data(SHAPE, [1]),
        two=data(SHAPE, [2]),
        stride=data(SHAPE, [1, 1]),
        pad=data(SHAPE, [0, 0, 0, 0]),
        **dict.fromkeys(("height", "width", "top", "rows", "columns"), empty(SHAPE, 1)),
        **dict.fromkeys(("start", "size"), empty(SHAPE, 4)),
        kernel=empty(SHAPE, 2),
    )
    return Graph.of(main, spec=DRAFT_SPEC)


def _ready(graph, *shapes):
    return with_drawn_inputs(Model(Path("model"), graph).bound(shapes), 0)


@cache
def paired(element="fp4e2m1"):
    return _ready(paired_layer(element), "1,5,64")


@cache
def scaled(element="fp4e2m1"):
    return _ready(scaled_layers(element), "x=2,128", "b=1,32,64")


@cache
def pooled():
    return _ready(adaptive_pool(), "1,7,7,2")
