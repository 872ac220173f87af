"""Backends that compile once, and keep something of the first size that they should not."""

import numpy as np

from tosavec.runner.backends.builtin import Builtin, compute


class StaleShape(Builtin):
    """It hands back the first size's output buffers."""

    def run_sizes(self, test):
        buffers = test.sizes[0].outputs
        return [
            np.resize(output, buffer.shape)
            for size in test.sizes
            for output, buffer in zip(compute(size), buffers, strict=True)
        ]


class StaleCount(Builtin):
    """Its outputs have the right shapes, but it writes only as many elements as the first time."""

    def run_sizes(self, test):
        outputs = []
        for size in test.sizes:
            for output, first in zip(compute(size), test.sizes[0].outputs, strict=True):
                outputs.append(np.zeros(output.shape, output.dtype))
                outputs[-1].flat[: first.size] = output.flat[: first.size]
        return outputs
