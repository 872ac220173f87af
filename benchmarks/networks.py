"""Whole networks with random weights, evaluated by `tosavec eval` and by Arm's model."""

from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing import Process
from pathlib import Path

import numpy as np
from timing import Table, best, cost, fresh, marked, tosavec

from tosavec.generator.building.builder import Builder
from tosavec.lowering.arm import ENVIRONMENT, arm_program
from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.schemas.graph import Attributes, RoundingMode, Tensor
from tosavec.schemas.graph.file import encode_graph, read_graph
from tosavec.schemas.spec import DEFAULT_SPEC

I8, I32 = DType.INT8, DType.INT32


class Network:
    """Layers as a converter writes them: in int8, with a RESCALE around each wide result."""

    def __init__(self, dtype: DType, shape: Shape) -> None:
        self.builder, self.dtype, self.dice = Builder(), dtype, np.random.default_rng(0)
        self.input = self.builder.input(Tensor("", dtype, shape))

    def random(self, shape: Shape, scale: float = 1) -> np.ndarray:
        if self.dtype.is_float:
            return self.dtype.store(self.dice.normal(0, scale, shape))
        return self.dice.integers(-127, 128, shape, np.int8)

    def constant(self, dtype: DType, values: Sequence[float] | np.ndarray) -> Tensor:
        data = np.asarray(values, dtype.storage)
        return self.builder.constant(Tensor("", dtype, data.shape, data))

    def apply(self, op: str, inputs: list[Tensor], like: Tensor, **attributes: object) -> Tensor:
        return self.builder.apply(op, inputs, [like], Attributes(**attributes))[0]

    def rescaled(self, x: Tensor, dtype: DType, scale: float) -> Tensor:
        fraction, exponent = np.frexp(scale)
        scaling = self.constant(I32, [fraction * 2**31]), self.constant(I8, [31 - exponent])
        zero_points = (self.constant(t, [-5 if t is I8 else 0]) for t in (x.dtype, dtype))
        like, mode = Tensor("", dtype, x.shape), RoundingMode.SINGLE_ROUND
        inputs = [x, *scaling, *zero_points]
        return self.apply("RESCALE", inputs, like, scale32=True, rounding_mode=mode)

    def conv(self, x: Tensor, filters: int, kernel: int, stride: int = 1) -> Tensor:
        _, size, _, channels = x.shape
        if kernel < stride:  # the stride has to divide what is left
            start, kept = (0, 0, 0, 0), (1, size - 1, size - 1, channels)
            bounds = [self.constant(DType.SHAPE, values) for values in (start, kept)]
            x = self.apply("SLICE", [x, *bounds], Tensor("", x.dtype, kept))
        wide, spread = I32 if self.dtype is I8 else self.dtype, (kernel**2 * channels) ** -0.5
        shape = filters, kernel, kernel, channels
        weights = self.constant(self.dtype, self.random(shape, spread))
        zero_points = [self.constant(self.dtype, [zp]) for zp in (-5 if wide is I32 else 0, 0)]
        sums = self.apply(
            "CONV2D",
            [x, weights, self.constant(wide, np.ones(filters)), *zero_points],
            Tensor("", wide, (1, size // stride, size // stride, filters)),
            pad=(kernel // 2, max(kernel // 2 + 1 - stride, 0)) * 2,
            stride=(stride, stride),
            dilation=(1, 1),
            acc_type=wide,
        )
        return self.rescaled(sums, I8, spread / 60) if wide is I32 else sums

    def relu(self, x: Tensor) -> Tensor:
        low = 0 if self.dtype.is_float else -5
        return self.apply("CLAMP", [x], x, min_val=low, max_val=self.dtype.max)

    def add(self, a: Tensor, b: Tensor) -> Tensor:
        if self.dtype.is_float:
            return self.apply("ADD", [a, b], a)
        wide = [self.rescaled(x, I32, 2.0**19) for x in (a, b)]
        return self.rescaled(self.apply("ADD", wide, wide[0]), I8, 0.7 / 2**19)

    def write(self, output: Tensor, folder: Path) -> None:
        graph = self.builder.graph([output], DEFAULT_SPEC)
        (folder / "model.tosa").write_bytes(encode_graph(graph))
        np.save(folder / "input.npy", self.random(self.input.shape))


def _chain(folder: Path) -> None:
    network = Network(I8, (1, 56, 56, 64))
    x = network.input
    for _ in range(48):
        x = network.relu(network.conv(x, 64, 3))
    network.write(x, folder)


def _resnet50(dtype: DType, folder: Path) -> None:
    """Up to its last pool."""
    net = Network(dtype, (1, 224, 224, 3))
    x, pooled = net.relu(net.conv(net.input, 64, 7, 2)), Tensor("", dtype, (1, 56, 56, 64))
    x = net.apply("MAX_POOL2D", [x], pooled, kernel=(3, 3), stride=(2, 2), pad=(1, 0, 1, 0))
    for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(count):
            stride = 2 if block == 0 and width > 64 else 1
            y = net.relu(net.conv(net.relu(net.conv(x, width, 1)), width, 3, stride))
            shortcut = x if block else net.conv(x, 4 * width, 1, stride)
            x = net.relu(net.add(net.conv(y, 4 * width, 1), shortcut))
    net.write(x, folder)


_NETWORKS: dict[str, Callable[[Path], None]] = {
    "48 int8 convolutions of 3x3 at 56x56x64": _chain,
    "ResNet-50's layers, int8": partial(_resnet50, I8),
    "ResNet-50's layers, fp32": partial(_resnet50, DType.FP32),
}


def networks(out: Path) -> Table:
    yield "CPU time to evaluate", "tosavec", "Arm's model", "Times as fast (goal: 3)", "Peaks"
    for label, write in _NETWORKS.items():
        folder = fresh(out / "network")
        writer = Process(target=write, args=[folder])  # a child's peak would count our own size
        writer.start()
        writer.join()
        model, data = folder / "model.tosa", folder / "input.npy"
        (name,) = read_graph(model).main.outputs
        arm = arm_program("tosa_reference_model"), "--tosa_file", model, "--output_dir", folder
        arm += "--ifm_name", "input-0", "--ifm_file", data
        arm += "--ofm_name", name, "--ofm_file", "a.npy"
        ours, theirs = best(
            3,
            partial(tosavec, "eval", model, "--input", data, "--out", folder / "ours"),
            partial(cost, *arm, env=ENVIRONMENT),
        )
        got, wanted = np.load(folder / "ours" / f"{name}.npy"), np.load(folder / "a.npy")
        np.testing.assert_allclose(got, wanted, atol=1e-4 * wanted.max())
        ratio = theirs.cpu / ours.cpu
        peaks = f"{ours.megabytes:.0f} and {theirs.megabytes:.0f} MB"
        yield (
            label,
            f"{ours.cpu:.2f} s",
            f"{theirs.cpu:.2f} s",
            marked(f"{ratio:.1f}", ratio >= 3),
            peaks,
        )
