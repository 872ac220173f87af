"""ONNX Runtime's CPU provider, through our ONNX lowering."""

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from tosavec.lowering.onnx import to_onnx
from tosavec.lowering.onnx.builder import element_type
from tosavec.runner.backends.protocol import Crashed, at_each_size
from tosavec.schemas.errors import Unsupported
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.suite.testcase import Test

# The API's switch comes too late: by then a device identifier is written and an event queued.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

_FATAL_ONLY = 4


class OnnxRuntime:
    def run(self, test: Test) -> list[Array]:
        return self.compile_once(test)(test)

    def run_sizes(self, test: Test) -> list[Array]:
        return at_each_size(test, self.compile_once(test))

    def compile_once(self, test: Test) -> Callable[[Test], list[Array]]:
        model = to_onnx(test)
        with _translated_errors():
            session = onnxruntime.InferenceSession(
                model, _options(), ["CPUExecutionProvider"], enable_fallback=False
            )
        return partial(_infer, session)


def _infer(session: Any, test: Test) -> list[Array]:
    feeds = {name: _to_value(array) for name, array in test.inputs.items()}
    with _translated_errors():
        values = session.run_with_ort_values(None, feeds)
    pairs = zip(values, test.outputs, strict=True)
    return [_to_array(value, tensor.dtype.storage) for value, tensor in pairs]


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # its exceptions share no base class
        kind = Unsupported if "NOT_IMPLEMENTED" in str(error) else Crashed
        raise kind(str(error).strip()) from None


def _options() -> Any:
    onnxruntime.disable_telemetry_events()  # for a process that had imported it already
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY  # errors arrive as exceptions
    return options


# Tensors cross as bytes, because its NumPy bridge has no bf16 or fp8.
def _to_value(array: Array) -> Any:
    raw = np.asarray(array, order="C").view(f"u{array.itemsize}")
    return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(raw, element_type(array.dtype))


def _to_array(value: Any, dtype: np.dtype[Any]) -> Array:
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return np.frombuffer(data, dtype).reshape(value.shape())
