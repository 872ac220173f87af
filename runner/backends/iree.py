"""IREE on the CPU, fed with our own TOSA MLIR text."""

import re
import shlex
import subprocess
import tempfile
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import iree.runtime as runtime
import numpy as np
from iree.compiler.tools.binaries import find_tool

from tosavec.lowering.mlir import definitions
from tosavec.operators.facts import facts_of
from tosavec.runner.backends.protocol import Crashed, Rejected, at_each_size
from tosavec.runner.workers.worker import describe_exit
from tosavec.schemas.errors import BadInput, Unsupported
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import Tensor
from tosavec.schemas.suite.testcase import Test

Answer = list[Array] | Exception
_Kind = tuple[str, tuple[str, ...], tuple[str, ...]]

_DIAGNOSTIC = re.compile(r"^(?:<stdin>:(\d+):\d+|<unknown>:0|\S*lld): error: (.*)", re.MULTILINE)
_DETAILS = re.compile(r': (?:%\S+ = )?"|, did you mean')
"""Where a diagnostic turns from its cause to a dump of the operation, or to advice."""


class _NotCompiled(Exception):
    """The compiler ended in good order, with these (line, message) pairs."""

    def __init__(self, diagnostics: list[tuple[str, str]]) -> None:
        first = diagnostics[0][1] if diagnostics else "iree-compile fails with no diagnostic"
        super().__init__(_DETAILS.split(first)[0][:300])
        self.is_silent = not diagnostics
        self.lines = {int(line) for line, _ in diagnostics if line}


class Iree:
    """`cpu` is LLVM's name for the target, or host; `flags` go to iree-compile."""

    def __init__(self, cpu: str = "generic", flags: str = "") -> None:
        self.compiler = [
            find_tool("iree-compile"),
            "-",
            "--iree-input-type=tosa",
            "--iree-hal-target-device=local",
            "--iree-hal-local-target-device-backends=llvm-cpu",
            f"--iree-llvmcpu-target-cpu={cpu}",
            f"--iree-llvmcpu-embedded-linker-path={find_tool('iree-lld')}",
            "--iree-llvmcpu-debug-symbols=false",
            "--mlir-print-op-on-diagnostic=false",
            "--mlir-disable-threading",  # the workers already fill the cores
            *shlex.split(flags),
        ]
        self.instance = runtime.VmInstance()
        self.device = runtime.get_device("local-sync")
        # A late failure costs a batch its whole compilation, so such kinds of test go alone.
        self.uncompiled: set[_Kind] = set()
        if flags or cpu != "generic":
            try:
                self._compile(_PROBE)
            except (Crashed, _NotCompiled) as error:
                raise BadInput(f"IREE compiles nothing with these options: {error}") from None

    def run(self, test: Test) -> list[Array]:
        return self.compile_once(test)(test)

    def run_invocations(self, test: Test) -> list[Array]:
        invoke = self.compile_once(test)  # the loaded module holds the variables
        return [output for _ in range(test.invocations) for output in invoke(test)]

    def run_sizes(self, test: Test) -> list[Array]:
        return at_each_size(test, self.compile_once(test))

    def compile(self, test: Test) -> None:
        self._binary(test)

    def compile_once(self, test: Test) -> Callable[[Test], list[Array]]:
        binary = self._binary(test)
        if test.negative:
            return lambda test: []
        self.uncompiled.discard(_kind(test))
        return partial(self._invoke, self._load(binary), "test0")

    def _binary(self, test: Test) -> bytes:
        try:
            return self._compile(definitions(test, "test0"))
        except _NotCompiled as error:
            if test.negative:
                raise (Crashed if error.is_silent else Rejected)(str(error)) from None
            self.uncompiled.add(_kind(test))
            raise Unsupported(f"IREE cannot compile it: {error}") from None

    def run_batch(self, tests: Sequence[Test]) -> list[Answer]:
        """Valid graphs share a module. Only a compilation of its own can blame a test."""
        texts = {}
        for index, test in enumerate(tests):
            if not test.negative and _kind(test) not in self.uncompiled:
                with suppress(Unsupported):
                    texts[index] = definitions(test, f"test{index}")
        modules = self._compile_together(texts)
        answers: list[Answer] = []
        for index, test in enumerate(tests):
            try:
                if index in modules:
                    answers.append(self._invoke(modules[index], f"test{index}", test))
                else:
                    answers.append(self.run(test))
            except Exception as error:
                answers.append(error)
        return answers

    def _compile_together(self, texts: dict[int, str]) -> dict[int, Any]:
        """The loaded module of each text that compiles in company."""
        if len(texts) < 2:
            return {}
        indices = list(texts)
        try:
            return dict.fromkeys(indices, self._load(self._compile("".join(texts.values()))))
        except Exception as error:
            lines = error.lines if isinstance(error, _NotCompiled) else set()
        ends = list(accumulate(text.count("\n") for text in texts.values()))
        suspects = {indices[bisect_left(ends, line)] for line in lines if 0 < line <= ends[-1]}
        half = len(indices) // 2
        parts = [set(indices) - suspects] if suspects else [indices[:half], indices[half:]]
        modules: dict[int, Any] = {}
        for part in parts:
            modules |= self._compile_together({index: texts[index] for index in sorted(part)})
        return modules

    def _compile(self, text: str) -> bytes:
        with tempfile.TemporaryDirectory(prefix="tosavec-") as scratch:
            binary = Path(scratch, "module.vmfb")
            words = [*self.compiler, "-o", str(binary)]
            done = subprocess.run(words, input=text.encode(), capture_output=True)
            if not done.returncode:
                return binary.read_bytes()
        said = done.stderr.decode(errors="replace")
        diagnostics = _DIAGNOSTIC.findall(said)
        if done.returncode == 1 and (diagnostics or not said):
            raise _NotCompiled(diagnostics)
        cause = said.partition("Please report issues")[0].strip()[:500]
        raise Crashed(f"iree-compile {describe_exit(done.returncode)}: {cause}".rstrip(": "))

    def _load(self, binary: bytes) -> Any:
        module = runtime.VmModule.copy_buffer(self.instance, binary)
        hal = runtime.create_hal_module(self.instance, self.device)
        return runtime.VmContext(self.instance, [hal, module]), module

    def _invoke(self, loaded: Any, function: str, test: Test) -> list[Array]:
        if lacking := [t for t in test.graph.main.tensors.values() if not t.dtype.iree]:
            raise Unsupported(f"IREE's runtime has no element type for {lacking[0].dtype}")
        context, module = loaded
        arguments = runtime.VmVariantList(len(test.inputs))
        for name in test.descriptor.ifm_name:
            arguments.push_ref(self._to_device(test.graph.main.tensors[name], test.inputs[name]))
        outputs = test.first_invocation.outputs
        results = runtime.VmVariantList(len(outputs))
        try:
            context.invoke(module.lookup_function(function), arguments, results)
        except (RuntimeError, ValueError) as error:
            raise Crashed(f"IREE's runtime failed: {error}") from None
        return [
            _from_device(tensor, results.get_as_object(index, runtime.HalBufferView))
            for index, tensor in enumerate(outputs)
        ]

    def _to_device(self, tensor: Tensor, stored: Array) -> Any:
        octets = np.ascontiguousarray(stored).reshape(-1).view(np.uint8)
        if _is_packed(tensor.dtype):
            octets = np.frombuffer(tensor.dtype.pack(stored), np.uint8).copy()
        buffer = self.device.allocator.allocate_buffer_copy(
            runtime.MemoryType.DEVICE_LOCAL, runtime.BufferUsage.DEFAULT, self.device, octets
        )
        element_type = getattr(runtime.HalElementType, tensor.dtype.iree)
        return runtime.HalBufferView(buffer, tensor.shape, element_type)


def _kind(test: Test) -> _Kind:
    facts = facts_of(test)
    return facts.op, facts.dtypes, facts.extensions


def _from_device(tensor: Tensor, view: Any) -> Array:
    octets = view.map().asarray([view.byte_length], np.dtype(np.uint8)).copy()
    dtype = tensor.dtype
    values = dtype.unpack(octets, tensor.size) if _is_packed(dtype) else octets.view(dtype.storage)
    return dtype.sign_extended(values.reshape(view.shape))


def _is_packed(dtype: DType) -> bool:
    """IREE packs what is narrower than a byte as TOSA does, and widens an int48."""
    return dtype.packed_bits < 8


_PROBE = """
func.func @probe(%x: tensor<4xi32>) -> tensor<4xi32> {
  %y = "tosa.abs"(%x) : (tensor<4xi32>) -> tensor<4xi32>
  func.return %y : tensor<4xi32>
}
"""
