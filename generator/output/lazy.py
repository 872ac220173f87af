"""Gives a stored lazy test its data, so that it stays the same test wherever the writing stops.

A recipe fills the constants that a graph lacks, so it makes other data for a graph that has them.
The graph and the recipe cannot be replaced in one step. Until both are, the lazy graph is kept.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tosavec.generator.bulk import with_data
from tosavec.schemas.errors import BadInput
from tosavec.schemas.files import write_file
from tosavec.schemas.formats.npy import write_tensor
from tosavec.schemas.graph.file import encode_graph, read_graph
from tosavec.schemas.jsonfile import read_record
from tosavec.schemas.suite.testcase import RECIPE_FILE, Recipe, Test, as_stored

LAZY_GRAPH_FILE = "lazy.tosa"


def is_lazy(folder: Path) -> bool:
    with suppress(BadInput):
        return read_record(folder / RECIPE_FILE, Recipe).lazy
    return False


def write_data(test: Test, complete: Test, folder: Path) -> None:
    """Write only what the lazy `test` lacks. The recipe comes last, and makes it complete."""
    descriptor = test.descriptor
    before, after = test.graph.main.tensors, complete.graph.main.tensors
    if any(before[name].data is None and after[name].data is not None for name in before):
        if not (folder / LAZY_GRAPH_FILE).exists():
            write_file(folder / LAZY_GRAPH_FILE, encode_graph(test.graph))
        write_file(folder / descriptor.tosa_file, encode_graph(complete.graph))
    for name, file in zip(descriptor.ifm_name, descriptor.ifm_file, strict=True):
        if name in complete.inputs:
            write_tensor(folder / file, after[name].dtype, complete.inputs[name])
    write_file(folder / RECIPE_FILE, as_stored(complete.recipe, complete))


def completed(test: Test, folder: Path) -> Test:
    """The lazy test that was read from that folder, with its data."""
    kept = folder / LAZY_GRAPH_FILE
    return with_data(replace(test, graph=read_graph(kept)) if kept.exists() else test)
