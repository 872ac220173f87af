"""Data for a model's inputs, and the reference's values for its tensors."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from tosavec.generator.draw import Draw, seed_of
from tosavec.generator.models.layers import Layers
from tosavec.generator.models.reading import Model
from tosavec.operators import Call, IllegalGraph, Unpredictable
from tosavec.operators.execution.evaluator import trace
from tosavec.operators.execution.step import Step
from tosavec.operators.rules import check
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import Tensor

_DRAWS = ((1000, True), (1000, False), (1, False), (0, False))
"""The largest wide integer, and whether values may be negative: from lively to surely legal."""


def with_drawn_inputs(model: Model, seed: int) -> Model:
    """Inputs may be indices or feed a LOG, so tamer data is tried until the model takes it."""
    for largest, is_signed in _DRAWS:
        drawn = {t.name: _drawn(t, seed, largest, is_signed) for t in model.input_tensors}
        with suppress(Unpredictable, IllegalGraph):
            _ = [value.array for value in trace(model.graph, drawn).values()]
            break
    return replace(model, inputs=drawn, is_drawn=bool(drawn))


def _drawn(tensor: Tensor, seed: int, largest: int, is_signed: bool) -> Array:
    draw, dtype = Draw(seed_of(seed, tensor.name)), tensor.dtype
    if dtype.is_float:
        values = draw.words(tensor.shape) / 2.0**31
        return dtype.store(values if is_signed and dtype.is_signed else abs(values))
    if dtype is DType.BOOL:
        return dtype.store(draw.integers(tensor.shape, 0, 1))
    high = int(dtype.max) if dtype.bits <= 16 and is_signed else min(largest, int(dtype.max))
    return dtype.store(draw.integers(tensor.shape, -high if is_signed else 0, high))


def broken_rules(layers: Layers) -> Iterator[tuple[int, str]]:
    """Each illegal layer, with its rule. Parameters that arrive at run time cannot be checked."""
    for layer in layers:
        if any(arg.constant and tensor.data is None for arg, tensor in layer.call.arguments):
            continue
        try:
            check(layer.call)
        except (IllegalGraph, Unpredictable) as error:
            yield layer.position, str(error)


def broken_shape_rules(layers: Layers) -> Iterator[str]:
    """Each shape operator that breaks a rule or a REQUIRE, with the values that it is given."""
    for call in layers.shape_calls:
        try:
            check(call)
            call.operator.reference(call, *(tensor.data for tensor in call.inputs))
        except (IllegalGraph, Unpredictable) as error:
            yield f"{error}\n  {_signature(call)}"


def _signature(call: Call) -> str:
    def shown(tensor: Tensor) -> str:
        if tensor.dtype is DType.SHAPE and tensor.data is not None:
            return str(tensor.data.tolist())
        return str(tensor)

    outputs = ", ".join(f"{tensor.name}: {tensor}" for tensor in call.outputs)
    return f"{outputs or '()'} = {call.operator.name}({', '.join(map(shown, call.inputs))})"


def reference_values(model: Model, layers: Layers, wanted: Sequence[str]) -> dict[str, Array]:
    """Raises BadInput, naming the layer, if the model has no defined result."""
    for rule in broken_shape_rules(layers):
        raise BadInput(f"{model.path}: a shape operator is illegal at these sizes: {rule}")
    for position, rule in broken_rules(layers):
        signature = _signature(layers[position].call)
        raise BadInput(f"{model.path}: {layers[position]} is illegal: {rule}\n  {signature}")
    latest: list[Step] = []

    def watch(step: Step) -> None:
        if step.call.outputs:
            latest[:] = [step]
        _ = step.outputs  # now, so that an error is this step's
        step.forget_wide_values()

    try:
        values = trace(model.graph, model.inputs, wanted=wanted, watch=watch)
    except (IllegalGraph, Unpredictable) as error:
        layer = layers.producers.get(latest[0].call.output.name) if latest else None
        where = f", at {layer}" if layer else ""
        raise BadInput(
            f"{model.path} has no defined result on these inputs{where}: {error}"
        ) from None
    return {name: value.array for name, value in values.items()}
