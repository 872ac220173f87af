"""What tosavec refuses to attempt. Each limit is far above what a conformance test needs."""

MAX_ELEMENTS = 1 << 28
"""In one tensor."""
MAX_GRAPH_ELEMENTS = 1 << 31
"""In all the tensors of one graph."""
MAX_RANK = 32
MAX_ITERATIONS = 20_000
"""Loop iterations in one run of a graph, all loops together."""
MAX_LOOP_ELEMENTS = 1 << 31
"""Elements that those iterations compute."""
MAX_PRODUCTS = 1 << 38
"""Multiplications in one convolution or matrix product."""
MAX_INVOCATIONS = 16
"""Of one test's graph."""
