"""Graph records to and from .tosa files, and from their JSON form."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from tosavec.schemas import limits
from tosavec.schemas.errors import BadInput, blaming
from tosavec.schemas.formats.dtypes import Array, DType, Shape
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import (
    NO_ATTRIBUTES,
    Attributes,
    Block,
    Graph,
    NanMode,
    Node,
    ResizeMode,
    RoundingMode,
    Tensor,
    flatbuffer,
    wire,
)
from tosavec.schemas.graph.flatbuffer import Fields
from tosavec.schemas.graph.json_form import fields_from_json
from tosavec.schemas.graph.regions import named_blocks
from tosavec.schemas.jsonfile import read_json
from tosavec.schemas.spec import DRAFT_SPEC, TOSA_1_1, Spec, spec_of_minor

_ENUMS: dict[str, Any] = {
    kind.__name__: kind.__members__ for kind in (DType, NanMode, ResizeMode, RoundingMode)
}
_OPS = {name: wire.ENUMS["Op"].index(name) for name in f"{wire.OPS_1_0} {wire.OPS_1_1}".split()}
_OPS_1_1 = frozenset(wire.OPS_1_1.split())
_ELEMENTS = {dtype.element for dtype in DType if dtype.is_block_scaled}
_CLAMP_BOUNDS = ("min_val", "max_val")


def read_graph(path: Path) -> Graph:
    document = read_json(path) if path.suffix.lower() == ".json" else None
    with blaming(path):
        if document is None:
            return decode_graph(path.read_bytes())
        return _graph(fields_from_json(document), b"")


def decode_graph(buffer: bytes) -> Graph:
    return _graph(flatbuffer.unpack(buffer), buffer)


def _graph(root: Fields, buffer: bytes) -> Graph:
    if not root["version"] or root["version"]["_major"] != 1:
        raise BadInput("the graph is not stamped with a TOSA 1.x version")
    spec = spec_of_minor(root["version"]["_minor"])
    blocks = [_block(block, buffer, spec) for block in named_blocks(root["regions"])]
    elements = sum(max(t.size, 0) for block in blocks for t in block.tensors.values())
    if elements > limits.MAX_GRAPH_ELEMENTS:
        raise BadInput(f"{elements:,} elements in all; the limit is {limits.MAX_GRAPH_ELEMENTS:,}")
    return Graph.of(*blocks, spec=spec)


def _block(block: Fields, buffer: bytes, spec: Spec) -> Block:
    tensors = {fields["name"]: _tensor(fields, buffer, spec) for fields in block["tensors"]}
    for fields in block["shapes"]:
        name, shape = fields["name"], (fields["rank"],)
        data = _unpack(name, DType.SHAPE, shape, fields["data"])
        tensors[name] = Tensor(name, DType.SHAPE, shape, data)
    nodes = tuple(_node(fields, tensors, spec) for fields in block["operators"])
    return Block(block["name"], tensors, nodes, block["inputs"], block["outputs"])


def _too_new(what: str) -> BadInput:
    stamps = f"the graph is stamped 1.0 and not {DRAFT_SPEC.version}"
    return BadInput(f"{what} belongs to TOSA 1.1, but {stamps}")


def _tensor(fields: Fields, buffer: bytes, spec: Spec) -> Tensor:
    name, shape = fields["name"], fields["shape"]
    if fields["type"] not in wire.ENUMS["DType"][1:]:
        raise BadInput(f"unknown type {fields['type']}")
    if fields["is_unranked"]:
        raise BadInput(f"tensor {name} is unranked, which TOSA does not allow")
    check_size(name, shape)
    dtype = DType[fields["type"]]
    if not spec.has(dtype.since):
        raise _too_new(f"type {dtype.name}")
    if dtype is DType.SHAPE and len(shape) != 1:
        raise BadInput(f"shape {name} is not a list of values")
    data = fields["data"] or buffer[fields["offset"] : fields["offset"] + fields["size"]]
    variable = (fields["variable_name"] or name) if fields["variable"] else None
    tensor = Tensor(name, dtype, shape, _unpack(name, dtype, shape, data), variable)
    if fields["scale_type"] == wire.UNKNOWN:
        return tensor
    if not spec.has(TOSA_1_1):
        raise _too_new(f"the block-scaled tensor {name}")
    return _with_scales(tensor, fields, buffer)


def _with_scales(elements: Tensor, fields: Fields, buffer: bytes) -> Tensor:
    kind = fields["block_shape"], fields["scale_type"]
    if kind != (BLOCK_SIZE, DType.FP8UE8M0.name) or elements.dtype not in _ELEMENTS:
        raise BadInput(
            f"tensor {elements.name} has blocks of {kind[0]} {elements.dtype.name} with a scale of"
            f" {kind[1]}, which is no TOSA type"
        )
    tensor = elements.with_scales(None)
    if elements.data is None:
        return tensor
    start, part = fields["scale_offset"], tensor.parts[1]
    data = fields["scale_data"] or buffer[start : start + fields["scale_size"]]
    if not tensor.has_whole_blocks:  # an illegal graph, whose blocks writers count differently
        data = np.resize(np.frombuffer(data, np.uint8), part.size).tobytes()
    scales = _unpack(part.name, part.dtype, part.shape, data)
    if scales is None:
        raise BadInput(f"constant {tensor.name} holds its elements, but not their scales")
    return elements.with_scales(scales)


def check_size(name: str, shape: Shape) -> None:
    if len(shape) > limits.MAX_RANK:
        raise BadInput(f"tensor {name} has rank {len(shape)}; the limit is {limits.MAX_RANK}")
    # An empty dimension does not excuse the others: NumPy could not even hold the shape.
    if (size := math.prod([length for length in shape if length > 1])) > limits.MAX_ELEMENTS:
        raise BadInput(f"tensor {name} has {size:,} elements; the limit is {limits.MAX_ELEMENTS:,}")


def _node(fields: Fields, tensors: dict[str, Tensor], spec: Spec) -> Node:
    op, values = fields["op"], fields["attribute"]
    if op not in _OPS:
        raise BadInput(f"unknown operator {op}")
    if op in _OPS_1_1 and not spec.has(TOSA_1_1):
        raise _too_new(f"operator {op}")
    known = wire.attribute_fields(op, spec.version)
    for field in wire.TABLES[op]:
        if field not in known and (values or {}).get(field.name):
            raise _too_new(f"{op} with {field.name}")
    location = fields["location"]["text"] if fields["location"] else ""
    if not known or (values is None and all(field.since >= TOSA_1_1 for field in known)):
        return Node(op, fields["inputs"], fields["outputs"], NO_ATTRIBUTES, location)
    if values is None or fields["attribute_type"] != _OPS[op]:
        raise BadInput(f"a {op} operator lacks its attributes")
    attributes = {}
    for field in known:
        value = values[field.name]
        if field.kind in _ENUMS:
            value = _ENUMS[field.kind].get(value)
        elif field.name in _CLAMP_BOUNDS:
            dtype = _clamp_type(fields["inputs"], fields["outputs"], tensors)
            bound = _unpack(field.name, dtype, (), value)
            if bound is None:
                raise BadInput(f"a CLAMP operator lacks its {field.name}")
            value = dtype.widen(bound).item()
        elif field.kind == "bytes":
            value = bytes(value)
        attributes[field.name] = value
    return Node(op, fields["inputs"], fields["outputs"], Attributes(**attributes), location)


def _clamp_type(inputs: tuple[str, ...], outputs: tuple[str, ...], tensors: Any) -> DType:
    """CLAMP's bounds are raw bytes of the input type; an illegal graph may lack the input."""
    return next((tensors[n].dtype for n in inputs + outputs if n in tensors), DType.INT8)


def _unpack(name: str, dtype: DType, shape: Shape, data: bytes | memoryview) -> Array | None:
    """A constant's bytes as an array, or None where it has none.

    Spare bytes are ignored, as Arm's tools ignore them. Writers pad, and ExecuTorch puts a zero
    point for each channel into a constant of shape [1].
    """
    size = math.prod(shape)
    if min(shape, default=0) < 0 or (size and not data):
        return None
    length = dtype.packed_size(size)
    if len(data) < length:
        raise BadInput(f"constant {name} holds {len(data)} bytes, but its shape needs {length}")
    return dtype.unpack(data, size).reshape(shape)


def encode_graph(graph: Graph) -> bytes:
    version = {f"_{part}": value for part, value in graph.spec.version._asdict().items()}
    regions = [{"name": name, "blocks": [_block_fields(b)]} for name, b in graph.blocks.items()]
    return flatbuffer.pack({"version": version, "regions": regions})


def _packed(tensor: Tensor) -> bytes:
    return b"" if tensor.data is None else tensor.dtype.pack(tensor.data)


def _block_fields(block: Block) -> Fields:
    tensors, shapes = [], []
    for tensor in block.tensors.values():
        fields: Fields = {"name": tensor.name}
        if tensor.dtype.is_block_scaled:
            elements, scales = tensor.parts
            fields |= {"data": _packed(elements), "scale_data": _packed(scales)}
            fields |= {"scale_type": scales.dtype.name, "block_shape": BLOCK_SIZE}
        else:
            fields["data"] = _packed(tensor)
        if tensor.dtype is DType.SHAPE:
            shapes.append(fields | {"rank": tensor.size})
            continue
        if tensor.variable is not None:
            fields |= {"variable": True, "variable_name": tensor.variable}
        tensors.append(fields | {"shape": tensor.shape, "type": tensor.dtype.element.name})
    return {
        "name": block.name,
        "operators": [_node_fields(node, block) for node in block.nodes],
        "tensors": tensors,
        "shapes": shapes,
        "inputs": block.inputs,
        "outputs": block.outputs,
    }


def _node_fields(node: Node, block: Block) -> Fields:
    attributes = {}
    for field in wire.TABLES[node.op]:
        value = getattr(node.attributes, field.name)
        if field.kind in _ENUMS:
            value = wire.UNKNOWN if value is None else value.name
        elif field.name in _CLAMP_BOUNDS:
            dtype = _clamp_type(node.inputs, node.outputs, block.tensors)
            value = dtype.pack(dtype.store(value)).ljust(8, b"\0")
        attributes[field.name] = value
    return {
        "op": node.op,
        "attribute_type": _OPS[block.role(node)],
        "attribute": attributes,
        "inputs": node.inputs,
        "outputs": node.outputs,
    }
