"""Whether a graph fits a device, and why not."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tosavec.generator.building.windows import GEOMETRY
from tosavec.generator.limits.measures import AnyOf, arguments_of, measured_names
from tosavec.generator.profiles.arguments import stem
from tosavec.operators import OPERATORS, Call, IllegalGraph, Operator
from tosavec.operators.execution.evaluator import bind
from tosavec.operators.record import Arg
from tosavec.operators.support import TypeRow
from tosavec.schemas.device import Allowed, Device, Range
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import Graph, Node, Tensor

IMAGE_RANK = 4
"""From this rank on, max_batch applies. A device takes a lower rank for a batch of 1."""
FITTED = "fitted"
"""Ends the name of a test that limits have changed, where nothing else in it shows that."""


def misfit(device: Device, graph: Graph, dynamic: bool = False) -> str:
    """The first limit that the graph breaks, or nothing. It may be illegal, and lack bulk data.

    With `dynamic`, zero points and the like may arrive at run time.
    """
    return next((text for _, text in _misfits(device, graph, dynamic)), "")


def misfits(device: Device, graph: Graph, dynamic: bool = False) -> list[str]:
    """As `misfit`, for each limit that the graph breaks."""
    first: dict[str, str] = {}
    for limit, text in _misfits(device, graph, dynamic):
        first.setdefault(limit, text)
    return list(first.values())


def _misfits(device: Device, graph: Graph, dynamic: bool) -> Iterator[tuple[str, str]]:
    """Each limit's key or argument, and how it is broken."""
    for block in graph.blocks.values():
        alone = replace(graph, blocks={block.name: block, **graph.blocks})
        constants = {name for node in block.nodes if node.is_constant for name in node.outputs}
        parameters = set()
        for node in block.nodes:
            if device.ops and not node.is_constant and block.role(node) not in device.ops:
                yield "ops", f"{block.role(node)} is not among its ops"
            with suppress(IllegalGraph):  # a negative test may name what does not exist
                call = bind(alone, node)
                for arg, tensor in call.arguments:
                    is_needed = arg.name.lower() in device.constants or (
                        arg.constant and not dynamic
                    )
                    if is_needed and tensor.name not in constants:
                        yield "constants", f"{arg.name} of {node.op} is not a constant"
                    if arg.constant:
                        parameters.add(tensor.name)
                for name, value, _ in broken_arguments(device, call):
                    yield stem(name), f"{name} of {node.op} is {_shown(value)}"
                for tensor in large_batches(device, call):
                    # Only its readers know whether a constant is a weight.
                    if not node.is_constant or tensor.name in block.outputs:
                        yield "max_batch", f"{tensor} has a batch above max_batch"
        for tensor in block.tensors.values():
            if tensor.name not in parameters and tensor.dtype is not DType.SHAPE:
                yield from _tensor_misfits(device, tensor)
    if device.max_bytes and (size := bytes_of(graph.tensors)) > device.max_bytes:
        yield "max_bytes", f"its tensors take {size:,} bytes, more than max_bytes"


def _shown(value: Any) -> str:
    if isinstance(value, AnyOf):
        return str(value[0]) if value else "none of those named"
    if value is None:
        return "left to the data"
    return str(list(value) if isinstance(value, tuple) else value)


def _tensor_misfits(device: Device, tensor: Tensor) -> Iterator[tuple[str, str]]:
    if device.dtypes and tensor.dtype not in device.dtypes:
        yield "dtypes", f"{tensor.dtype} is not among its dtypes"
    if device.max_rank and tensor.rank > device.max_rank:
        yield "max_rank", f"{tensor} has a rank above max_rank"
    if device.max_dim and max(tensor.shape, default=1) > device.max_dim:
        yield "max_dim", f"{tensor} has a dimension above max_dim"


def large_batches(device: Device, call: Call) -> list[Tensor]:
    """The operands that are above max_batch."""
    return [
        tensor
        for arg, tensor in call.operands
        if device.max_batch and has_batch_axis(arg, tensor)
        if tensor.rank >= IMAGE_RANK and tensor.shape[0] > device.max_batch
    ]


def has_batch_axis(arg: Arg, tensor: Tensor) -> bool:
    """Whether its first axis may be a batch, as that of a weight or a parameter is not."""
    return tensor.rank > 0 and not arg.constant and arg.axes[:1] in ((), ("N",))


def has_types(device: Device, operator: Operator, row: TypeRow) -> bool:
    accumulators = device.arguments.get("acc_type") if "acc_type" in operator.attributes else None
    if isinstance(accumulators, tuple) and row.types["acc_t"] not in accumulators:
        return False
    return not lacking_types(device, operator, row)


def lacking_types(device: Device, operator: Operator, row: TypeRow) -> set[DType]:
    """Those of the row's tensors that the device does not have, parameters aside."""
    names = [arg.type for arg in operator.inputs + operator.outputs if not arg.constant]
    types = {row.types[name] for name in names if name in row.types} or set(row.types.values())
    types |= {name for name in names if isinstance(name, DType)}
    return types.difference(device.dtypes, [DType.SHAPE]) if device.dtypes else set()


def bytes_of(tensors: Sequence[Tensor]) -> int:
    """As the .npy files hold them, which no device needs to exceed."""
    data = (tensor for tensor in tensors if tensor.dtype is not DType.SHAPE)
    return sum(tensor.size * tensor.dtype.storage.itemsize for tensor in data)


def broken_arguments(device: Device, call: Call) -> Iterator[tuple[str, Any, Any]]:
    """Each argument outside the limits, its value, and the nearest allowed one if that is known."""
    is_limited = not device.arguments.keys().isdisjoint(measured_names(call.operator))
    if is_limited and not call.operator.declares:
        for name, value in arguments_of(call).items():
            if (allowed := allowed_for(device, name)) is not None:
                wanted = None if value is None else nearest(allowed, value)
                if wanted is None or wanted not in (value if type(value) is AnyOf else [value]):
                    yield name, value, wanted


def allowed_for(device: Device, name: str) -> Allowed | None:
    """As in ops_info, stride_x overrides stride, and a list in a list is the whole attribute."""
    general = stem(name)
    allowed = device.arguments.get(general)
    is_whole = general in GEOMETRY and _has_lists(allowed)
    if name != general:
        return device.arguments.get(name, None if is_whole else allowed)
    has_parts = general in (*GEOMETRY, "offset", "border")
    return None if has_parts and not is_whole else allowed


def _has_lists(allowed: Allowed | None) -> bool:
    return isinstance(allowed, tuple) and any(isinstance(one, tuple) for one in allowed)


def nearest(allowed: Allowed, value: Any) -> Any:
    """The value itself, if it is allowed. None: no list of its length is."""
    if isinstance(value, AnyOf):
        nearest_ones = [nearest(allowed, one) for one in value or [""]]
        return next((one for one in nearest_ones if one in value), nearest_ones[0])
    if isinstance(value, tuple) and not _has_lists(allowed):
        return tuple(nearest(allowed, item) for item in value)
    if isinstance(allowed, Range):
        value = value if allowed.max is None else min(value, allowed.max)
        return value if allowed.min is None else max(value, allowed.min)
    if isinstance(value, tuple):
        lists = [one if isinstance(one, tuple) else (one,) * len(value) for one in allowed]
        alike = [one for one in lists if len(one) == len(value)]
        return min(alike, key=lambda one: sum(map(_distance, one, value)), default=None)
    return min(allowed, key=lambda one: _distance(one, value))


def _distance(one: Any, other: Any) -> float:
    if one == other:
        return 0
    return 1 if isinstance(one, str) or isinstance(other, str) else abs(one - other)


def with_constants(device: Device, graph: Graph) -> Graph:
    """The inputs that the device needs as constants become such, and keep their names."""
    main, needed = graph.main, set()
    for node in main.nodes:
        args = OPERATORS[node.op].input_args(len(node.inputs))
        pairs = zip(args, node.inputs, strict=False)
        needed |= {name for arg, name in pairs if arg.name.lower() in device.constants}
    nodes = [Node("CONST", (), (name,)) for name in main.inputs if name in needed]
    inputs = tuple(name for name in main.inputs if name not in needed)
    return graph.with_main(replace(main, nodes=(*nodes, *main.nodes), inputs=inputs))
