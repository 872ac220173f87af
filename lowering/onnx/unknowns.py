"""One ONNX model for several sizes."""

from collections.abc import Iterator, Sequence
from typing import Any

from tosavec.schemas.errors import Unsupported


def with_unknowns(models: Sequence[Any]) -> Any:
    """The dimensions that differ between the models get names.

    All else must be equal, which proves that the result is a right lowering at each size.
    """
    names: dict[tuple[int, ...], str] = {}
    for dimensions in zip(*(_dimensions(model.graph) for model in models), strict=False):
        lengths = tuple(dimension.dim_value for dimension in dimensions)
        if len(set(lengths)) > 1:
            for dimension in dimensions:
                dimension.dim_param = names.setdefault(lengths, f"d{len(names)}")
    if len({model.SerializeToString() for model in models}) > 1:
        raise Unsupported(
            "its ONNX form is built for one height and width; --dynamic-batch leaves those known"
        )
    return models[0]


def _dimensions(graph: Any) -> Iterator[Any]:
    for value in (*graph.input, *graph.output):
        yield from value.type.tensor_type.shape.dim
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _dimensions(attribute.g)
