"""XLA, on the CPU or a GPU, through jax.lax."""

import os
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from tosavec.lowering.tracing import COMPOSITES, lower
from tosavec.lowering.tracing.walk import check_lowerable
from tosavec.lowering.xla import elementwise, layout, tensor
from tosavec.lowering.xla.target import Lax
from tosavec.runner.backends.protocol import CannotStart, Crashed
from tosavec.schemas.errors import Unsupported, choose
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.suite.testcase import Test

_TARGET = Lax(COMPOSITES | elementwise.OPERATORS | layout.OPERATORS | tensor.OPERATORS)


class Xla:
    def __init__(self, device: str = "cpu") -> None:
        self.platform = choose(device, ("cpu", "gpu"), "device")

    @cached_property
    def _device(self) -> Any:
        os.environ.setdefault("PJRT_NPROC", "1")  # the workers already fill the cores
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # and share a GPU
        if self.platform == "cpu":
            jax.config.update("jax_platforms", "cpu")  # so that it looks for no accelerator
        try:
            return jax.devices(self.platform)[0]
        except RuntimeError as error:
            raise CannotStart(f"jax finds no {self.platform}: {error}") from None

    def run(self, test: Test) -> list[Array]:
        return self.compile_once(test)(test)

    def compile_once(self, test: Test) -> Callable[[Test], list[Array]]:
        check_lowerable(_TARGET, test)  # jax would refuse some inputs before it traces
        return partial(self._call, jax.jit(partial(lower, _TARGET, test)))

    def _call(self, jitted: Any, test: Test) -> list[Array]:
        # On a GPU, the default precision would round fp32 operands to 10 bits.
        with (
            jax.default_device(self._device),
            jax.enable_x64(True),
            jax.default_matmul_precision("highest"),
        ):
            try:
                outputs = jitted(dict(test.inputs))
                return [np.asarray(output) for output in outputs]
            except jax.errors.JaxRuntimeError as error:
                kind = Unsupported if "UNIMPLEMENTED" in str(error) else Crashed
                raise kind(str(error).strip()) from None
