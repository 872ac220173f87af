"""OpenVINO's CPU plugin, through our ONNX lowering."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

from tosavec.lowering.onnx import to_onnx
from tosavec.runner.backends.protocol import Crashed, Overwrote, at_each_size
from tosavec.schemas.errors import Unsupported
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.suite.testcase import Test

# Importing openvino sends an event, unless this package is missing: then it uses its own stub.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino  # noqa: E402

_CONFIG = {
    "INFERENCE_PRECISION_HINT": "f32",  # the default is bf16 or fp16 on some CPUs
    "INFERENCE_NUM_THREADS": 1,
    "ENABLE_CPU_PINNING": False,  # or every worker would sit on the first core
}
_LACKS = re.compile(r"unsupported|not supported|n[o']t support|no conversion rule", re.IGNORECASE)
_SOURCE_LINE = re.compile(r"(Exception from|Check '.*' failed at) \S+:\d+:")


class OpenVino:
    @cached_property
    def _core(self) -> Any:
        return openvino.Core()

    def run(self, test: Test) -> list[Array]:
        return self.compile_once(test)(test)

    def run_sizes(self, test: Test) -> list[Array]:
        return at_each_size(test, self.compile_once(test))

    def compile_once(self, test: Test) -> Callable[[Test], list[Array]]:
        model = to_onnx(test)
        with _translated_errors():
            compiled = self._core.compile_model(self._core.read_model(model), "CPU", _CONFIG)
            return partial(_infer, compiled.create_infer_request())


def _infer(request: Any, test: Test) -> list[Array]:
    with _translated_errors():
        # Tensors cross as bits, because its NumPy bridge has no bf16 or fp8.
        for tensor, array in zip(request.input_tensors, test.inputs.values(), strict=True):
            tensor.shape = array.shape
            tensor.data.view(array.dtype)[...] = array
        request.infer()
    for tensor, (name, array) in zip(request.input_tensors, test.inputs.items(), strict=True):
        if tensor.data.tobytes() != array.tobytes():  # a copy, which the runner cannot check
            raise Overwrote(name)
    return [
        output.data.view(tensor.dtype.storage).copy()
        for output, tensor in zip(request.output_tensors, test.outputs, strict=True)
    ]


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, openvino.frontend.OpConversionFailure) as error:
        message = " ".join(_SOURCE_LINE.sub("", str(error)).split())
        raise (Unsupported if _LACKS.search(message) else Crashed)(message) from None
