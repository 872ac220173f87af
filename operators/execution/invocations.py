"""Several invocations of a graph as one longer graph, which shares only its variables."""

from dataclasses import replace

from msgspec import structs

from tosavec.operators import Call
from tosavec.operators.execution.evaluator import in_order
from tosavec.schemas.graph import Node, Tensor
from tosavec.schemas.suite.testcase import Test, in_invocation

_KEPT = "kept for "


def unrolled(test: Test) -> Test:
    """A test of one invocation with the same outputs, if its nodes run in their listed order."""
    if test.invocations == 1:
        return test
    main = test.graph.main
    shared = {name for name, t in main.tensors.items() if t.variable or name in main.inputs}
    initialised = [t for t in main.tensors.values() if t.variable and t.data is not None]
    tensors, nodes, outputs = dict[str, Tensor](), list[Node](), list[str]()
    for number in range(1, test.invocations + 1):
        new = {n: n if n in shared else in_invocation(number, n) for n in main.tensors}
        tensors |= {new[name]: replace(t, name=new[name]) for name, t in main.tensors.items()}
        for variable in initialised if number > 1 else ():
            kept = _KEPT + in_invocation(number, variable.name)
            tensors[kept] = Tensor(kept, variable.dtype, variable.shape)
            nodes.append(Node("IDENTITY", (variable.name,), (kept,)))
            nodes.append(Node("IDENTITY", (kept,), (variable.name,)))
        nodes += [node.renamed(new) for node in in_order(main)]
        for name in test.descriptor.ofm_name:
            outputs.append(new[name])
            if name in shared:  # a later invocation may write it, so its value is copied now
                copy = outputs[-1] = in_invocation(number, f"{name} at the end")
                tensors[copy] = Tensor(copy, tensors[name].dtype, tensors[name].shape)
                nodes.append(Node("IDENTITY", (name,), (copy,)))
    block = replace(main, tensors=tensors, nodes=tuple(nodes), outputs=tuple(outputs))
    once = test.first_invocation
    descriptor = structs.replace(
        once.descriptor, ofm_name=block.outputs, ofm_file=test.output_files
    )
    return replace(once, graph=test.graph.with_main(block), descriptor=descriptor)


def is_between_invocations(call: Call) -> bool:
    """Whether this write of a variable only hands its value on to the next invocation."""
    return call.inputs[0].name.startswith(_KEPT)
