"""A test at several sizes, for an implementation that compiles with dimensions left unknown.

`shapes` carries new input shapes through a graph, `dimensions` finds the ones that may vary, and
`siblings` makes the tests.
"""

from tosavec.generator.dynamic_shapes.siblings import DynamicShapes

__all__ = ["DynamicShapes"]
