"""One test: its record, and its folder on disk."""

import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from msgspec import Struct, structs

from tosavec.schemas import TOOL_VERSION
from tosavec.schemas.device import Device
from tosavec.schemas.errors import BadInput
from tosavec.schemas.files import write_file, write_new_file
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.npy import write_tensor
from tosavec.schemas.graph import Graph, Tensor
from tosavec.schemas.graph.file import encode_graph, read_graph
from tosavec.schemas.jsonfile import read_record, to_json, with_a_line_a_key
from tosavec.schemas.limits import MAX_INVOCATIONS
from tosavec.schemas.selection import GRAPH
from tosavec.schemas.spec import LEVEL_NONE, TOSA_1_1
from tosavec.schemas.suite.descriptor import (
    DESCRIPTOR_FILE,
    Descriptor,
    read_descriptor,
)

TIER_TAG = "tosavec-"
LEVEL_NONE_TAG = "tosavec-level-none"
"""The test goes past level 8K."""
INVOCATIONS_TAG = "tosavec-invocations-"
"""With a number after it: the graph is invoked so many times, and keeps its variables."""
_INVOCATIONS = {f"{INVOCATIONS_TAG}{count}": count for count in range(2, MAX_INVOCATIONS + 1)}
EDITED_TAG = "tosavec-edited-tolerance"
GRAPH_FILE = "test.tosa"
RECIPE_FILE = "recipe.json"
REJECTED_FILE = "rejected.txt"


class Recipe(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How a test's bulk data is made. Together with the graph it fixes every byte."""

    name: str
    seed: int
    fp_range: tuple[str, str] | None = None
    int_range: tuple[str, str] | None = None
    fixed: dict[str, tuple[str, ...]] = {}
    """Literal values by tensor name, repeated to fill the tensor."""
    leaves: dict[str, tuple[str, ...]] = {}
    """Of a graph test: the inputs and constants to fill, each with its range if it has one."""
    parts: dict[str, tuple[str, int]] = {}
    """Another name and seed for unconnected parts of the graph, by their first result."""
    lazy: bool = False
    """Whether the data is still to be written."""
    limits: Device | None = None
    """Of a negative test that was adapted to a device: its twin must fit that too."""

    @property
    def names(self) -> list[str]:
        """Its own name and those of its parts, each once."""
        return list(dict.fromkeys([self.name, *(name for name, _ in self.parts.values())]))


@dataclass(frozen=True, eq=False)
class Test:
    """A graph, its inputs, and how its outputs are graded."""

    __test__ = False  # not a class for pytest to collect

    name: str
    graph: Graph
    descriptor: Descriptor
    inputs: Mapping[str, Array]
    """By tensor name, in `ifm_name` order. Empty while the test is lazy."""
    recipe: Recipe | None = None
    folder: Path | None = None
    """Where the complete test lies; None for one made or completed in memory."""
    sizes: tuple["Test", ...] = ()
    """With dynamic shapes: the test at each size that one compilation of it runs at, in order."""

    @property
    def negative(self) -> bool:
        """Whether the graph is illegal, so that an implementation must refuse it."""
        return bool(self.descriptor.expected_failure)

    @property
    def lazy(self) -> bool:
        return bool(self.recipe and self.recipe.lazy)

    @cached_property
    def invocations(self) -> int:
        """How often the graph is invoked, each time with the same inputs."""
        return max((_INVOCATIONS.get(tag, 1) for tag in self.descriptor.tag), default=1)

    @property
    def first_invocation(self) -> "Test":
        if self.invocations == 1:
            return self
        tags = tuple(tag for tag in self.descriptor.tag if tag not in _INVOCATIONS)
        return replace(self, descriptor=structs.replace(self.descriptor, tag=tags))

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        """The graded tensors, in `ofm_name` order, for one invocation after the other."""
        names = self.descriptor.ofm_name * self.invocations
        return tuple(self.graph.main.tensors[name] for name in names)

    @property
    def open_graph(self) -> Graph:
        """The graph with -1 for each dimension that differs between the `sizes`."""
        if not self.sizes:
            return self.graph
        blocks = {}
        for key, block in self.graph.blocks.items():
            tensors = {}
            for name, tensor in block.tensors.items():
                shapes = (size.graph.blocks[key].tensors[name].shape for size in self.sizes)
                axes = map(set, zip(*shapes, strict=True))
                shape = tuple(lengths.pop() if len(lengths) == 1 else -1 for lengths in axes)
                tensors[name] = replace(tensor, shape=shape)
            blocks[key] = replace(block, tensors=tensors)
        return replace(self.graph, blocks=blocks)

    @property
    def output_files(self) -> tuple[str, ...]:
        numbers = range(1, self.invocations + 1)
        return tuple(in_invocation(n, file) for n in numbers for file in self.descriptor.ofm_file)

    @property
    def op(self) -> str:
        """The test's subject: the operator under test, or GRAPH for several together."""
        if self.descriptor.test_details:
            return self.descriptor.test_details.operator.upper()
        nodes = self.graph.main.nodes
        subjects = [node for node in nodes if not node.is_constant] or nodes[:1]
        return subjects[0].op if len(subjects) == 1 else GRAPH


def in_invocation(number: int, name: str) -> str:
    """What an output, or its file, is called in that invocation, counting from 1."""
    return name if number == 1 else f"invocation-{number}/{name}"


def folder_name_of(folder: Path) -> str:
    return os.path.basename(os.path.abspath(folder))


def read_outline(folder: Path) -> Test:
    """A test without its inputs."""
    descriptor = read_descriptor(folder / DESCRIPTOR_FILE)
    descriptor = structs.replace(descriptor, tosa_file=present_file(folder, descriptor.tosa_file))
    graph = read_graph(folder / descriptor.tosa_file)
    if LEVEL_NONE_TAG in descriptor.tag:
        graph = replace(graph, spec=graph.spec.at_level(LEVEL_NONE.name))
    names = () if descriptor.expected_failure else descriptor.ofm_name
    for name in descriptor.ifm_name + names:
        if name not in graph.main.tensors:
            raise BadInput(f"{folder / DESCRIPTOR_FILE}: the graph has no tensor {name!r}")
    recipe_path = folder / RECIPE_FILE
    recipe = read_record(recipe_path, Recipe) if recipe_path.exists() else None
    return Test(folder_name_of(folder), graph, descriptor, {}, recipe, folder)


def present_file(folder: Path, file: str) -> str:
    """Arm's JSON suites name the binary file that a .json file beside it stands for."""
    twin = f"{os.path.splitext(file)[0]}.json"
    return twin if not (folder / file).exists() and (folder / twin).exists() else file


def checksum_of(values: Array, start: int = 0) -> int:
    return zlib.crc32(values.ravel().view("u1").data, start)


def data_checksum(test: Test) -> int:
    """Of the graph and the inputs. The graph's file, if there is one, saves encoding it again."""
    if test.folder:
        return _checksum((test.folder / test.descriptor.tosa_file).read_bytes(), test)
    return _checksum(encode_graph(test.graph), test)


def stored_checksum(test: Test, folder: Path) -> int:
    """Of all of a complete test of ours. It differs between versions, as their tolerances may."""
    names = test.descriptor.tosa_file, DESCRIPTOR_FILE, RECIPE_FILE
    graph, descriptor, recipe = ((folder / name).read_bytes() for name in names)
    return _checksum(graph, test, descriptor + recipe)


def _checksum(graph: bytes, test: Test, records: bytes = b"") -> int:
    checksum = zlib.crc32(graph)
    for values in test.inputs.values():
        checksum = checksum_of(values, checksum)
    return zlib.crc32(records + TOOL_VERSION.encode(), checksum) if records else checksum


def as_stored(record: object, test: Test) -> bytes:
    """The draft's bundles have long lists, so its records are compact. 1.0's are as released."""
    text = to_json(record)
    return with_a_line_a_key(text) if test.graph.spec.has(TOSA_1_1) else text


def write_test(test: Test, folder: Path) -> int:
    """Returns its `stored_checksum`.

    The recipe says that the data is complete, and desc.json makes a test, so they come last.
    """
    write = write_file if os.path.lexists(folder) else write_new_file
    folder.mkdir(parents=True, exist_ok=True)
    graph = encode_graph(test.graph)
    descriptor, recipe = as_stored(test.descriptor, test), as_stored(test.recipe, test)
    write(folder / test.descriptor.tosa_file, graph)
    for name, file in zip(test.descriptor.ifm_name, test.descriptor.ifm_file, strict=True):
        if name in test.inputs:
            dtype = test.graph.main.tensors[name].dtype
            write_tensor(folder / file, dtype, test.inputs[name], write)
    if test.recipe:
        write(folder / RECIPE_FILE, recipe)
    write_file(folder / DESCRIPTOR_FILE, descriptor)
    return _checksum(graph, test, descriptor + recipe)
