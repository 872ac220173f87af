"""The fuzzer's random graphs of block-scaled tensors."""

from functools import cache
from itertools import islice

import numpy as np
import pytest

from tests.cli.commands import tosavec
from tests.tosa_1_1.blocks.tensors import Blocks
from tests.tosa_1_1.draft import VERSION
from tosavec.audit.examination import Chosen, Findings, examine
from tosavec.generator import random_cases
from tosavec.generator.bulk import with_data
from tosavec.generator.graphs.case import GraphCase
from tosavec.generator.graphs.data import calls_of
from tosavec.generator.graphs.text import sketch_of
from tosavec.operators.support import BLOCK_SCALED
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.spec import DRAFT_SPEC
from tosavec.verify.variants import variants_for
from tosavec.verify.variants.sequences import SEQUENCE_VARIANTS

TYPES = ",".join([*BLOCK_SCALED, "fp8ue8m0"])


def drawn(count, **selection):
    return list(islice(random_cases(kind="graph", tosa_version=VERSION[1], **selection), count))


@cache
def sample():
    return [case.load() for case in drawn(120, dtype=TYPES)]


def block_leaves(test):
    for name, tensor in test.graph.main.tensors.items():
        stored = test.inputs.get(name, tensor.data)
        if tensor.dtype.is_block_scaled and stored is not None:
            yield Blocks.read(tensor.dtype.element, stored)  # it asserts one scale for each block


def test_they_are_legal_sharp_and_fair():
    found, chosen = Findings(), Chosen((), (), {*variants_for(DRAFT_SPEC), *SEQUENCE_VARIANTS})
    for test in sample():
        examine(test, chosen, found)
    assert found.graph_types > BLOCK_SCALED.keys()
    assert found.unfair | found.lenient | found.undecided == set()


def test_blocks_are_moved_multiplied_and_cast_both_ways():
    calls = [call for test in sample() for call in calls_of(test.graph)]
    readers = {call.operator.name for call in calls if call.inputs[0].dtype.is_block_scaled}
    assert readers > {"RESHAPE", "SLICE", "CONCAT", "GATHER", "TRANSPOSE", "CAST", "CONV2D"}
    assert any(call.operator.name == "CAST" and call.output.dtype.is_block_scaled for call in calls)
    assert any(call.operator.name == "MATMUL_T_BLOCK_SCALED" for call in calls)
    weights = [call.inputs[1] for call in calls if call.operator.name == "MATMUL_T"]
    sources = {tensor.name.partition("-")[0] for tensor in weights if tensor.dtype.is_block_scaled}
    assert sources == {"input", "const", "result"}


def test_the_blocks_of_a_tensor_have_unlike_scales():
    codes = [leaf.scale_codes for test in sample() for leaf in block_leaves(test)]
    assert all(len(np.unique(own)) > 2 for own in codes if own.size >= 16)
    assert {0, 254, 255} < {int(code) for own in codes for code in own.flat}


def test_a_lazy_one_gets_the_same_data():
    for case in drawn(10, dtype=TYPES):
        made, again = case.load().inputs, with_data(case.lazy()).inputs
        assert [x.tobytes() for x in made.values()] == [x.tobytes() for x in again.values()]


def test_a_selection_keeps_them_to_its_extensions():
    graphs = [case.graph for case in drawn(30, extension="mx-fp4e2m1")]
    types = {tensor.dtype for graph in graphs for tensor in graph.tensors if tensor.dtype.is_mx}
    assert "bs32_fp4e2m1" in types
    assert types <= {"bs32_fp4e2m1", "fp4e2m1", "fp8ue8m0"}


def test_repairing_a_value_keeps_one_scale_for_each_block():
    lines = ["cast(cast(input([8, 64]), to=fp32), to=int16)"]  # NaN has no integer
    sketch = sketch_of(lines, DType("bs32_fp8e4m3"), {}, (), spec=DRAFT_SPEC)
    recipes = ("graph_blocks_hard", "graph_blocks_cast")
    test = GraphCase("mine", "mine", "standard", 0, (), lambda: sketch, recipes=recipes).load()
    (leaf,) = block_leaves(test)
    assert test.recipe.name == "graph_blocks_hard"
    assert not np.isnan(leaf.values).any()


@pytest.mark.parametrize(
    ("fault", "ops", "smallest"),
    [
        ("weights_have_one_scale_a_row", "matmul_t,reshape,add", "fp32[1, 1, 1] = MATMUL_T"),
        ("reverse_moves_whole_bytes", "reverse,slice,cast", "bs32_fp4e2m1[32] = REVERSE"),
    ],
)
def test_fuzzing_graphs_finds_a_fault_and_shrinks_it(fault, ops, smallest):
    words = "--kind", "graph", "--dtype", "bs32_fp4e2m1", "--op", ops, "--tests", 12, "-j", 1
    assert smallest in tosavec("fuzz", *VERSION, *words, "--fault", fault, code=1)
