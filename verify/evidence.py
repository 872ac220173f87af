"""What a failure shows: the worst elements, their operands, and what was allowed."""

import numpy as np

from tosavec.operators import image, windows
from tosavec.operators.conversion import as_read
from tosavec.operators.convolution import kernel_shape
from tosavec.operators.step import Region, Step
from tosavec.schemas.dtypes import Array, DType, Shape
from tosavec.schemas.results import Element, Failure
from tosavec.verify.allowed import Allowed
from tosavec.verify.oracle import Oracle

WORST = 5
"""How many wrong elements a failure keeps."""
_SHOWN = 6
"""How many values of one operand are shown."""


class Evidence:
    """Collects the wrong elements of one output, a piece at a time."""

    def __init__(self, oracle: Oracle) -> None:
        self.oracle = oracle
        self.count = 0
        self.worst: list[tuple[float, Element]] = []

    def add(self, region: Region, piece: Step, allowed: Allowed, got: Array, wrong: Array) -> None:
        self.count += wrong.size
        badness = _badness(allowed.take(wrong), got[wrong])
        shape = piece.exact[self.oracle.index].shape
        origin = [cut.start for cut in region] + [0] * (len(shape) - len(region))
        for rank in np.argsort(-badness, kind="stable")[:WORST]:
            if len(self.worst) == WORST and badness[rank] <= self.worst[-1][0]:
                break
            at = wrong[rank]
            index = tuple(
                int(i) + o for i, o in zip(np.unravel_index(at, shape), origin, strict=True)
            )
            element = self._element(index, allowed.take(np.array([at])), got[at])
            self.worst.append((float(badness[rank]), element))
            self.worst = sorted(self.worst, key=lambda pair: -pair[0])[:WORST]

    def failure(self) -> Failure | None:
        if not self.count:
            return None
        tensor, worst = self.oracle.tensor, tuple(element for _, element in self.worst)
        return Failure(tensor.name, self.oracle.compliance.kind, self.count, tensor.size, worst)

    def _element(self, index: Shape, allowed: Allowed, got: float) -> Element:
        dtype, step = allowed.dtype, self.oracle.step

        def show(value: float) -> str:
            return dtype.show(
                as_read(dtype, step.call.attributes.output_unsigned, np.array(value)).item()
            )

        expected = allowed.reference[0]
        shown = (
            f"{expected:.9g}"
            if dtype.show(expected) == repr(float(expected)) and len(str(expected)) > 11
            else show(expected)
        )
        choices = _choices(allowed)
        only = choices == [dtype.show(expected)]
        return Element(
            index, show(got), shown, "" if only else " or ".join(choices), _operands(step, index)
        )


def _badness(allowed: Allowed, got: Array) -> Array:
    """Larger is worse: the share of the bound, or the plain error where there is no bound."""
    error = np.abs(got.astype(np.float64) - allowed.reference)
    room = np.subtract(allowed.high, allowed.low, dtype=np.float64)
    return np.nan_to_num(error / np.where(room > 0, room, 1), nan=np.finfo(float).max)


def _choices(allowed: Allowed) -> list[str]:
    if allowed.nan_required[0]:
        return ["nan"]
    dtype = allowed.dtype
    low, high = (end[0] for end in allowed.ends)
    choices = [dtype.show(low) if low == high else f"[{dtype.show(low)}, {dtype.show(high)}]"]
    if dtype.is_float:
        zeros = [text for text in ("0.0", "-0.0") if allowed.zero_allowed(text[0] == "-")[0]]
        if low == high == 0:
            choices = zeros
        elif not low <= 0 <= high:
            choices += zeros
        elif len(zeros) == 1:
            choices[0] += f" with zero as {zeros[0]}"
        choices += ["nan"] * bool(allowed.nan_allowed[0])
    return choices


def _operands(step: Step, index: Shape) -> dict[str, str]:
    """The input values behind the output element at `index`."""
    call = step.call
    args = call.operator.input_args(len(call.inputs))
    shown = {}
    for position, values in _reads(step, index).items():
        dtype = call.inputs[position].dtype
        is_unsigned = call.attributes.input_unsigned and position == 0
        shown[args[position].name] = _show(
            dtype, as_read(dtype, is_unsigned, dtype.widen(values.ravel()))
        )
    return shown


def _reads(step: Step, index: Shape) -> dict[int, Array]:
    call, operands = step.call, step.operands
    operator, axis = call.operator, call.attributes.axis
    if operator.elementwise:
        return {
            position: np.asarray(np.broadcast_to(x, call.output.shape or x.shape)[index])
            for position, x in enumerate(operands)
            if not operator.inputs[position].constant or x.any()
        }
    if operator.name in ("TABLE", "IDENTITY"):
        return {0: np.asarray(operands[0][index])}
    if operator.group == "reduction" or operator.name == "ARGMAX":
        lane = index[:axis] + index[axis + (operator.group == "reduction") :]
        return {0: np.moveaxis(operands[0], axis, -1)[lane]}
    if operator.name == "MATMUL":
        return {0: operands[0][index[:2]], 1: operands[1][index[0], :, index[2]]}
    if operator.name == "RESIZE":
        taps = [
            np.unique([s.neighbours()[0][i], s.neighbours()[1][i]])
            for s, i in zip(image.samplings(call), index[1:], strict=False)
        ]
    elif "stride" in operator.attributes:
        axes = windows.windows(call, call.attributes.kernel or kernel_shape(call))
        taps = [
            np.setdiff1d(w.taps(i, i + 1), [w.size]) for w, i in zip(axes, index[1:], strict=False)
        ]
    else:
        return {}
    window = operands[0][index[0]][np.ix_(*taps)]
    return {0: window if "weight" in operator.position else window[..., index[-1]]}


def _show(dtype: DType, values: Array) -> str:
    if values.size == 1:
        return dtype.show(values[0])
    texts = [dtype.show(value) for value in values[:_SHOWN]]
    return f"[{', '.join(texts)}{f', ... {values.size} in all' if values.size > _SHOWN else ''}]"
