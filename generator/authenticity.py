"""Whether a stored test of ours still is what its recipe and the specification make it."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from msgspec import structs

from tosavec.generator.bulk import subject_of, with_data
from tosavec.generator.descriptors import compliance_table
from tosavec.generator.families import family_of
from tosavec.operators import IllegalGraph, operators_for
from tosavec.schemas.errors import BadInput
from tosavec.schemas.selection import GRAPH
from tosavec.schemas.suite.bundles import members_of
from tosavec.schemas.suite.testcase import EDITED_TAG, RECIPE_FILE, Test, checksum_of
from tosavec.verify.tolerances import EXACT, builtin_tolerance


def marked_if_edited(test: Test) -> Test:
    """The test, with a tag if its tolerance is not the one that we would write today."""
    if EDITED_TAG in test.descriptor.tag or _has_our_tolerance(test):
        return test
    tags = (*test.descriptor.tag, EDITED_TAG)
    return replace(test, descriptor=structs.replace(test.descriptor, tag=tags))


def _has_our_tolerance(test: Test) -> bool:
    with suppress(BadInput, IllegalGraph, KeyError):
        operators = operators_for(test.graph.spec)
        tolerance = EXACT if test.op == GRAPH else builtin_tolerance(operators[test.op])
        ours = compliance_table(test, tolerance)
        return all(
            test.descriptor.compliance(name) == ours.get(name) for name in test.descriptor.ofm_name
        )
    return False


def check_data(test: Test) -> None:
    """Raise BadInput unless the data is its recipe's.

    An implementation that works in place leaves inputs that suit its own wrong outputs.
    """
    if test.negative:
        return
    for member in members_of(test):
        _check_member(member)


def _check_member(test: Test) -> None:
    try:
        for constants in bulk_constants(test):
            if not (name := _first_difference(test, constants)):
                return
    except IllegalGraph:
        return  # grading says what is wrong with it
    files = dict(zip(test.descriptor.ifm_name, test.descriptor.ifm_file, strict=True))
    raise BadInput(
        f"{files.get(name, test.descriptor.tosa_file)} no longer holds the data of {RECIPE_FILE}: "
        "an implementation overwrote it, or it was edited. Generate the suite again. To test data "
        f"of your own, copy the test's folder without {RECIPE_FILE}"
    )


def bulk_constants(test: Test) -> Iterator[Collection[str]]:
    """The tensors whose data in the graph came from the recipe.

    The file does not say whether indices, a table or scales did, so this gives both readings.
    """
    main, call = test.graph.main, subject_of(test)
    if test.recipe and test.op == GRAPH:
        constants = [node.outputs[0] for node in main.nodes if node.is_constant]
        yield [name for name in constants if name in test.recipe.leaves]
        return
    if not call:
        yield [name for name, tensor in main.tensors.items() if tensor.variable]
        return
    steered = family_of(call.operator).data_rules(call.dtype).steering
    data = [t.name for arg, t in call.arguments if not arg.constant and arg.name not in steered]
    steering = [t.name for arg, t in call.arguments if arg.name in steered and t.data is not None]
    yield data if call.inputs else main.outputs
    if steering:
        yield data + steering


def made_again(test: Test, constants: Collection[str]) -> Test:
    """The test with its inputs, and those constants, as its recipe makes them."""
    return with_data(replace(test, graph=test.graph.holding(dict.fromkeys(constants)), inputs={}))


def _first_difference(test: Test, constants: Collection[str]) -> str:
    made = made_again(test, constants)
    for name in (*test.inputs, *constants):
        ours, stored = (t.inputs.get(name, t.graph.main.tensors[name].data) for t in (made, test))
        if ours is None or stored is None or checksum_of(ours) != checksum_of(stored):
            return name
    return ""
