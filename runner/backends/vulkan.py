"""Arm's ML SDK for Vulkan: its converter makes a VGF file, which its emulation layer runs."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

from emulation_layer.cli import get_deploy_paths

from tosavec.runner.backends.protocol import CannotStart, Crashed, Overwrote, Rejected
from tosavec.runner.workers.worker import describe_exit
from tosavec.schemas.errors import BadInput, Unsupported
from tosavec.schemas.formats.dtypes import Array, Shape
from tosavec.schemas.formats.npy import read_tensor, write_tensor
from tosavec.schemas.graph import Tensor
from tosavec.schemas.graph.file import encode_graph
from tosavec.schemas.suite.testcase import GRAPH_FILE, Test

_CONVERTER = files("model_converter") / "binaries/bin/model-converter"
_DUMPER = files("vgf_lib") / "binaries/bin/vgf_dump"
_RUNNER = files("scenario_runner") / "binaries/bin/scenario-runner"

LAVAPIPE = Path(sys.prefix, "lavapipe")
"""Where lavapipe is found without an option."""
_DRIVERS = "share/vulkan/icd.d/lvp_icd*.json"
_ERROR_EXIT = 255
_DIAGNOSTIC = re.compile(r"(?:error|ERROR): (.*)")
_LOG_PREFIX = re.compile(r"^[\d :,-]+\[Scenario-Runner\] ", re.MULTILINE)
"""Its time would make each message differ from the last."""
_OPERATION = re.compile(r': (?:%\S+ = )?"')
"""Where a diagnostic turns from its cause to a dump of the operation."""


class _Model:
    """A test that the converter took, in a folder of its own, and its part of a scenario."""

    def __init__(self, test: Test, folder: Path) -> None:
        self.test, self.folder = test, folder
        template = json.loads(_dump(_convert(test, folder)))
        (command,) = template["commands"]
        bindings = command["dispatch_graph"]["bindings"]
        declared = {x["tensor"]["uid"]: x["tensor"] for x in template["resources"] if "tensor" in x}
        # The converter drops an input that it does not need, but each binding keeps its number.
        self.declared = {binding["id"]: declared[binding["resource_ref"]] for binding in bindings}
        self.names = test.graph.main.inputs + test.graph.main.outputs
        self.first_output = len(test.graph.main.inputs)

    def prepare(self, scenario: dict[str, list[Any]]) -> None:
        """Write the inputs, and add the model to the scenario. Paths serve as identifiers."""
        vgf, bindings = str(self.folder / "model.vgf"), []
        scenario["resources"].append({"graph": {"uid": vgf, "src": vgf}})
        for number, declared in self.declared.items():
            after = str(self.folder / f"after-{number}.npy")
            resource = declared | {"uid": after, "dst": after}
            if number < self.first_output:
                resource["src"] = str(self.folder / f"before-{number}.npy")
                tensor = self._tensor(number)
                values = self.test.inputs[tensor.name].reshape(self._stored_shape(number))
                write_tensor(Path(resource["src"]), tensor.dtype, values)
            scenario["resources"].append({"tensor": resource})
            bindings.append({"set": 0, "id": number, "resource_ref": after})
        scenario["commands"].append({"dispatch_vgf": {"graph_ref": vgf, "bindings": bindings}})

    def outputs(self) -> list[Array]:
        for number, name in enumerate(self.names[: self.first_output]):
            given = self.test.inputs[name]
            if number in self.declared and self._read(number).tobytes() != given.tobytes():
                raise Overwrote(name)
        names = self.test.descriptor.ofm_name
        return [self._read(self.names.index(name, self.first_output)) for name in names]

    def _tensor(self, number: int) -> Tensor:
        return self.test.graph.main.tensors[self.names[number]]

    def _stored_shape(self, number: int) -> Shape:
        """The converter may give a scalar an axis."""
        return self._tensor(number).shape or tuple(self.declared[number]["dims"])

    def _read(self, number: int) -> Array:
        tensor = self._tensor(number)
        if number not in self.declared:
            raise Crashed(f"the converted model lacks the output {tensor.name}")
        stored = replace(tensor, shape=self._stored_shape(number))
        return read_tensor(self.folder / f"after-{number}.npy", stored).reshape(tensor.shape)


class Vulkan:
    """`lavapipe` is the prefix that holds it and a loader, or none for the system's driver."""

    def __init__(self, lavapipe: str = "") -> None:
        is_given = lavapipe not in ("", "none")
        self.prefix = Path(lavapipe).expanduser().absolute() if is_given else LAVAPIPE
        self.drivers = [] if lavapipe == "none" else sorted(self.prefix.glob(_DRIVERS))
        if is_given and not self.drivers:
            raise BadInput(f"--backend-option: {lavapipe} holds no lavapipe; {self._hint}")

    def compile(self, test: Test) -> None:
        """Only the converter runs, so this needs no driver."""
        with tempfile.TemporaryDirectory(prefix="tosavec-") as scratch:
            _convert(test, Path(scratch, "test"))

    def run(self, test: Test) -> list[Array]:
        (answer,) = self.run_batch([test])
        if isinstance(answer, Exception):
            raise answer
        return answer

    def run_batch(self, tests: Sequence[Test]) -> list[list[Array] | Exception]:
        """Each test is converted alone. They share the runner, which is slow to start."""
        environment = self._environment
        answers: list[list[Array] | Exception] = [[] for _ in tests]
        models = {}
        with tempfile.TemporaryDirectory(prefix="tosavec-") as scratch:
            for index, test in enumerate(tests):
                try:
                    if test.negative:
                        _convert(test, Path(scratch, str(index)))
                    else:
                        models[index] = _Model(test, Path(scratch, str(index)))
                except (Rejected, Unsupported, Crashed) as error:
                    answers[index] = error
            if models:
                _run_scenario(list(models.values()), Path(scratch), environment)
            for index, model in models.items():
                answers[index] = model.outputs()
        return answers

    @cached_property
    def _environment(self) -> dict[str, str]:
        """That of the runner, once it has shown that it finds a device."""
        layers = get_deploy_paths()
        libraries = [layers["LD_LIBRARY_PATH"]]
        self._cache = tempfile.TemporaryDirectory(prefix="tosavec-")
        environment = {
            "MESA_SHADER_CACHE_DIR": self._cache.name,  # many tests share a shader
            "LP_NUM_THREADS": "1",  # the workers already fill the cores
            **os.environ,
            "VK_LAYER_PATH": layers["VK_LAYER_PATH"],
            "VK_INSTANCE_LAYERS": "VK_LAYER_ML_Graph_Emulation:VK_LAYER_ML_Tensor_Emulation",
        }
        if self.drivers:
            libraries.append(str(self.prefix / "lib"))
            environment["VK_DRIVER_FILES"] = os.pathsep.join(map(str, self.drivers))
        libraries += filter(None, [os.environ.get("LD_LIBRARY_PATH")])
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(libraries)
        try:
            _run_scenario([], Path(self._cache.name), environment)
        except (Crashed, Unsupported) as error:
            raise CannotStart(f"Vulkan has no usable device: {error}\n{self._hint}") from None
        return environment

    @property
    def _hint(self) -> str:
        prefix = shlex.quote(str(self.prefix))
        return (
            "with no GPU, install lavapipe with conda, mamba or micromamba: "
            f"micromamba create -p {prefix} -c conda-forge mesa-lavapipe libvulkan-loader"
        )


def _convert(test: Test, folder: Path) -> Path:
    folder.mkdir()
    graph, vgf = folder / GRAPH_FILE, folder / "model.vgf"
    graph.write_bytes(encode_graph(test.graph))
    code, said = _execute([_CONVERTER, "--input", graph, "--output", vgf])
    if not code:
        return vgf
    diagnostic = _DIAGNOSTIC.search(said)
    if code != _ERROR_EXIT or not diagnostic:
        raise Crashed(f"model-converter {describe_exit(code)}: {said[:500]}".rstrip(": "))
    cause = _OPERATION.split(diagnostic[1])[0][:300]
    raise Rejected(cause) if test.negative else Unsupported(f"it cannot be converted: {cause}")


def _dump(vgf: Path) -> str:
    code, said = _execute([_DUMPER, "--input", vgf, "--output", "-", "--scenario-template"])
    if code:
        raise Crashed(f"vgf_dump {describe_exit(code)}: {said[:500]}")
    return said


def _run_scenario(models: Sequence[_Model], folder: Path, environment: dict[str, str]) -> None:
    scenario: dict[str, list[Any]] = {"commands": [], "resources": []}
    for model in models:
        model.prepare(scenario)
    path = folder / "scenario.json"
    path.write_text(json.dumps(scenario))
    code, said = _execute([_RUNNER, "--scenario", path, "--log-level", "error"], environment)
    if code:
        said = _LOG_PREFIX.sub("", said)
        raise Crashed(f"scenario-runner {describe_exit(code)}: {said[:1500]}".rstrip(": "))


def _execute(words: list[Any], environment: dict[str, str] | None = None) -> tuple[int, str]:
    """A program's exit code, and all that it says."""
    done = subprocess.run(
        words,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return done.returncode, done.stdout.decode(errors="replace").strip()
