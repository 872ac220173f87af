"""Reads a test's folder, ours or Arm's, with its inputs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import structs

from tosavec.operators.facts import facts_of, is_unsigned
from tosavec.schemas.formats.npy import read_tensor
from tosavec.schemas.graph import MAIN, Block, Graph
from tosavec.schemas.selection import GRAPH, Facts
from tosavec.schemas.suite.descriptor import DESCRIPTOR_FILE, read_descriptor
from tosavec.schemas.suite.testcase import Test, folder_name_of, present_file, read_outline
from tosavec.verify.arm_lazy import absent_inputs, generated


def read_facts(folder: Path, with_dtypes: bool) -> Facts:
    """Only the types need the graph, unless the descriptor names no single operator."""
    descriptor = read_descriptor(folder / DESCRIPTOR_FILE)
    if with_dtypes or not descriptor.test_details or descriptor.test_details.operator == GRAPH:
        return facts_of(read_outline(folder))
    no_graph = Graph.of(Block(MAIN, {}, (), (), ()))
    return facts_of(Test(folder_name_of(folder), no_graph, descriptor, {}))


def read_test(folder: Path) -> Test:
    """A test with its inputs, unless it is a lazy one of ours."""
    test = read_outline(folder)
    if test.lazy:
        return test
    descriptor, main = test.descriptor, test.graph.main
    absent = absent_inputs(test, folder)
    inputs = generated(test, folder, absent)
    for name, file in zip(descriptor.ifm_name, descriptor.ifm_file, strict=True):
        tensor = main.tensors[name]
        if test.negative and tensor.dtype.is_mx and not tensor.has_whole_blocks:
            inputs[name] = tensor.dtype.store(np.ones(tensor.shape))  # files have no form for it
        elif name not in absent:
            path = folder / present_file(folder, file)
            inputs[name] = read_tensor(path, tensor, is_unsigned(test.graph, name))
    inputs = {name: inputs[name] for name in descriptor.ifm_name}
    test = replace(test, inputs=inputs, folder=None if absent else folder)
    return _with_constants(test, folder) if descriptor.meta.data_gen else test


def _with_constants(test: Test, folder: Path) -> Test:
    """A lazy test of Arm's lists its constants as inputs, and its graph lacks their data."""
    main, descriptor = test.graph.main, test.descriptor
    constants = (main.tensors.get(n) for x in main.nodes if x.is_constant for n in x.outputs)
    empty = {t.name: t for t in constants if t and (t.data is None or t.name in test.inputs)}
    if not empty:
        return test
    data = {**test.inputs, **generated(test, folder, empty.keys() - test.inputs.keys())}
    files = dict(zip(descriptor.ifm_name, descriptor.ifm_file, strict=True))
    inputs = {name: data[name] for name in test.inputs if name not in empty}
    main = replace(
        main,
        tensors={**main.tensors, **{n: t.holding(data[n]) for n, t in empty.items()}},
        inputs=tuple(name for name in main.inputs if name not in empty),
    )
    descriptor = structs.replace(
        descriptor, ifm_name=tuple(inputs), ifm_file=tuple(files[name] for name in inputs)
    )
    return Test(test.name, test.graph.with_main(main), descriptor, inputs)
