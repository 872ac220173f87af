"""A model from any of its file forms, with the shapes and the inputs that a user gives it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from tosavec.generator.models.shapes import is_unknown, with_input_shapes
from tosavec.lowering.arm import from_mlir
from tosavec.operators.facts import is_unsigned
from tosavec.schemas.errors import BadInput, blaming, suggest
from tosavec.schemas.formats.dtypes import Array, Shape
from tosavec.schemas.formats.npy import read_tensor
from tosavec.schemas.graph import Graph, Tensor
from tosavec.schemas.graph.file import decode_graph, read_graph
from tosavec.schemas.suite.descriptor import DESCRIPTOR_FILE
from tosavec.verify.loading import read_test

_MLIR_SUFFIXES = (".mlir", ".mlirbc")


@dataclass(frozen=True, eq=False)
class Model:
    path: Path
    graph: Graph
    inputs: Mapping[str, Array] = field(default_factory=dict)
    """The values of those inputs that have one."""
    is_drawn: bool = False
    """Whether those values are random."""

    @property
    def input_tensors(self) -> list[Tensor]:
        return [self.graph.main.tensors[name] for name in self.graph.main.inputs]

    @contextmanager
    def listing_inputs(self) -> Iterator[None]:
        """End any message about bad input with the inputs that the model has."""
        try:
            yield
        except BadInput as error:
            lines = "".join(f"\n  {tensor.name}: {tensor}" for tensor in self.input_tensors)
            have = (
                f"The inputs of {self.path} are:{lines}" if lines else f"{self.path} has no input"
            )
            raise BadInput(f"{error}\n{have}") from None

    def by_input(self, flag: str, words: Sequence[str]) -> dict[str, str]:
        """From the NAME=VALUE of each use of a flag. A lone input needs no name."""
        names, values = self.graph.main.inputs, {}
        with self.listing_inputs():
            for word in words:
                name = max((n for n in names if word.startswith(f"{n}=")), key=len, default=None)
                is_named = "=" in word and not Path(word).exists()
                if name is None and is_named:
                    typed = word.partition("=")[0]
                    raise BadInput(f"{flag}: unknown input {typed!r}{suggest(typed, names)}")
                if name is None and len(names) != 1:
                    raise BadInput(f"{flag} {word}: say which input this is for, as NAME={word}")
                if (name or names[0]) in values:
                    raise BadInput(f"{flag} is given twice for {name or names[0]}")
                values[name or names[0]] = word.removeprefix(f"{name}=") if name else word
        return values

    def bound(self, shapes: Sequence[str] = (), files: Mapping[str, Path] = {}) -> Model:
        """With every dimension known, and the data of `files`. `shapes` are as for --shape."""
        typed = self.by_input("--shape", shapes)
        with self.listing_inputs():
            known = {
                tensor.name: _shape(tensor, typed.get(tensor.name), files.get(tensor.name))
                for tensor in self.input_tensors
            }
        with blaming(self.path):
            graph = with_input_shapes(self.graph, known)
        with self.listing_inputs():
            read = {
                name: read_tensor(file, graph.main.tensors[name], is_unsigned(graph, name))
                for name, file in files.items()
            }
        return replace(self, graph=graph, inputs={**self.inputs, **read})


def read_model(path: Path) -> Model:
    """From a .tosa file, its JSON form, MLIR, or a test's folder, which brings its inputs."""
    if path.is_dir() or path.name == DESCRIPTOR_FILE:
        return _from_test(path if path.is_dir() else path.parent)
    if path.suffix.lower() in _MLIR_SUFFIXES:
        with blaming(path):
            graph = decode_graph(from_mlir(path.read_bytes()))
    else:
        graph = read_graph(path)
    for name in graph.main.inputs + graph.main.outputs:
        if name not in graph.main.tensors:
            raise BadInput(f"{path}: the graph lists {name!r}, but has no such tensor")
    return Model(path, graph)


def _from_test(folder: Path) -> Model:
    if not (folder / DESCRIPTOR_FILE).exists():
        files = sorted(folder.glob("*.tosa"))
        hint = f"name the model's file, such as {files[0]}" if files else "name a .tosa file"
        raise BadInput(f"{folder}: this folder holds no {DESCRIPTOR_FILE}; {hint}")
    test = read_test(folder)
    if test.lazy:
        raise BadInput(f"{folder}: the test is lazy; run `tosavec materialize` first")
    return Model(folder, test.graph, test.inputs)


def _shape(tensor: Tensor, typed: str | None, file: Path | None) -> Shape:
    if typed is not None:
        shape, source = _parsed(typed), f"--shape {typed}"
    elif not is_unknown(tensor):
        return tensor.shape
    elif file and file.suffix.lower() == ".npy":
        shape, source = _shape_in(file), f"{file}, of shape {list(_shape_in(file))},"
        element = tensor.dtype.element
        if element.is_float and element.bits < 8 and shape and shape[-1:] != tensor.shape[-1:]:
            shape = (*shape[:-1], shape[-1] * 8 // element.bits)  # the last axis counts bytes
    else:
        example = ",".join(str(max(size, 1)) for size in tensor.shape)
        raise BadInput(
            f"{tensor.name} has a dimension of unknown size: "
            f"give its shape, as in --shape {tensor.name}={example}"
        )
    pairs = zip(tensor.shape, shape, strict=False)
    if len(shape) != tensor.rank or any(own not in (-1, size) or size < 1 for own, size in pairs):
        raise BadInput(f"{source} does not fit {tensor.name}")
    return shape


def _parsed(typed: str) -> Shape:
    sizes = typed.strip("[]() ").lower().replace("x", ",").replace(",", " ").split()
    if not all(size.isdecimal() for size in sizes):
        raise BadInput(f"--shape {typed} is not a list of sizes, such as 1,96,96,3")
    return tuple(map(int, sizes))


def _shape_in(file: Path) -> Shape:
    with blaming(file):
        try:
            return tuple(np.load(file, mmap_mode="r").shape)
        except (ValueError, EOFError) as error:
            raise BadInput(f"its shape cannot be read ({error}); give it with --shape") from None
