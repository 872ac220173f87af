"""The data of a lazy test of Arm's, which only Arm's own generator can make."""

from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tosavec.operators.facts import is_unsigned
from tosavec.schemas.errors import BadInput, blaming, install_hint
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.npy import conform, write_tensor
from tosavec.schemas.graph import Tensor
from tosavec.schemas.suite.descriptor import DESCRIPTOR_FILE
from tosavec.schemas.suite.testcase import Test, present_file

_LIBRARY = "tosa_reference_model/libtosa_reference_generate_lib.so"


def absent_inputs(test: Test, folder: Path) -> dict[str, str]:
    """The files, by tensor name, that the test leaves to Arm's generator and does not have."""
    descriptor = test.descriptor
    if not descriptor.meta.data_gen:
        return {}
    files = zip(descriptor.ifm_name, descriptor.ifm_file, strict=True)
    return {name: file for name, file in files if not _has(folder, file)}


def generated(test: Test, folder: Path, names: Iterable[str]) -> dict[str, Array]:
    """Raises BadInput."""
    with blaming(folder / DESCRIPTOR_FILE):
        return {name: _generate(test, test.graph.main.tensors[name]) for name in names}


def write_absent_inputs(test: Test, folder: Path) -> None:
    files = absent_inputs(test, folder)
    for name, data in generated(test, folder, files).items():
        if Path(files[name]).name != files[name]:
            raise BadInput(f"ifm_file {files[name]!r} is not in the test's own folder")
        write_tensor(folder / files[name], test.graph.main.tensors[name].dtype, data)


def _has(folder: Path, file: str) -> bool:
    return (folder / present_file(folder, file)).exists()


def _generate(test: Test, tensor: Tensor) -> Array:
    generator, config = _generator(), test.descriptor.meta.data_gen
    if _shape_in(config, tensor.name) != list(tensor.shape):
        raise BadInput(f"{tensor.name} has no data, and meta.data_gen has no recipe for {tensor}")
    try:
        data = generator.get_tensor_data(tensor.name, config, use_packed_data=False)
    except Exception as error:  # its exceptions share no base class
        cause = str(error).partition("\n")[0][:300]
        raise BadInput(f"Arm's generator cannot make {tensor.name}: {cause}") from None
    return conform(data.reshape(tensor.shape), tensor, is_unsigned(test.graph, tensor.name))


def _shape_in(config: Any, name: str) -> object:
    """The generator allocates what this says, while only the graph is held to our size limits."""
    try:
        return config["tensors"][name]["shape"]
    except (KeyError, TypeError):
        return None


@cache
def _generator() -> Any:
    package = find_spec("tosa_tools")
    if not package or not package.submodule_search_locations:
        raise BadInput(
            f"this test of Arm's is lazy, and needs Arm's generator; {install_hint('refmodel')}"
        )
    from tosa_tools.generator.datagenerator import GenerateLibrary

    return GenerateLibrary(Path(next(iter(package.submodule_search_locations)), _LIBRARY))
