"""Arm's ML SDK for Vulkan: its converter makes a VGF file, which its emulation layer runs."""

import json
import math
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
from tosavec.schemas.formats.dtypes import Array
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
        resources = (x["tensor"] for x in template["resources"] if "tensor" in x)
        declared = {resource["uid"]: resource for resource in resources}
        main = test.graph.main
        self.declared: dict[int, dict[str, Any]] = {}
        """By binding. An output that is an input, or another output, shares that one's."""
        self.inputs: dict[str, int] = {}
        results = []
        for binding in bindings:
            number, resource = binding["id"], declared[binding["resource_ref"]]
            self.declared.setdefault(number, resource)
            if "dst" in resource:
                results.append(number)
            elif number < len(main.inputs):  # it may drop an input, but the rest keep their numbers
                self.inputs[main.inputs[number]] = number
            else:
                raise Crashed(f"the converted model has an input at binding {number}, beyond ours")
        if len(results) != len(main.outputs):
            raise Crashed(
                f"the converted model has {len(results)} outputs, not {len(main.outputs)}"
            )
        self.results = dict(zip(main.outputs, results, strict=True))
        for name, number in (self.inputs | self.results).items():
            tensor, dims = main.tensors[name], self.declared[number]["dims"]
            if math.prod(dims) != tensor.size:
                raise Crashed(f"the converted model has the shape {dims} for {tensor}")

    def prepare(self, scenario: dict[str, list[Any]]) -> None:
        """Write the inputs, and add the model to the scenario. Paths serve as identifiers."""
        vgf, bindings = str(self.folder / "model.vgf"), []
        scenario["resources"].append({"graph": {"uid": vgf, "src": vgf}})
        sources = {}
        for name, number in self.inputs.items():
            path, stored = self.folder / f"before-{number}.npy", self._stored(name, number)
            write_tensor(path, stored.dtype, self.test.inputs[name].reshape(stored.shape))
            sources[number] = {"src": str(path)}
        for number, declared in self.declared.items():
            after = str(self.folder / f"after-{number}.npy")
            resource = declared | {"uid": after, "dst": after} | sources.get(number, {})
            scenario["resources"].append({"tensor": resource})
            bindings.append({"set": 0, "id": number, "resource_ref": after})
        scenario["commands"].append({"dispatch_vgf": {"graph_ref": vgf, "bindings": bindings}})

    def outputs(self) -> list[Array]:
        for name, number in self.inputs.items():
            if self._read(name, number).tobytes() != self.test.inputs[name].tobytes():
                raise Overwrote(name)
        return [self._read(name, self.results[name]) for name in self.test.descriptor.ofm_name]

    def _stored(self, name: str, number: int) -> Tensor:
        """The converter may give a scalar an axis."""
        tensor = self.test.graph.main.tensors[name]
        return replace(tensor, shape=tensor.shape or tuple(self.declared[number]["dims"]))

    def _read(self, name: str, number: int) -> Array:
        stored = read_tensor(self.folder / f"after-{number}.npy", self._stored(name, number))
        return stored.reshape(self.test.graph.main.tensors[name].shape)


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
