"""Test names. A name tells its case from every other, so that it can seed the data."""

from collections.abc import Iterable, Iterator
from functools import cache

from tosavec.generator.draw import seed_of
from tosavec.operators import Call, Operator
from tosavec.operators.support import TypeRow
from tosavec.schemas.formats.dtypes import Shape
from tosavec.schemas.graph import NO_ATTRIBUTES
from tosavec.schemas.spec import LEVEL_8K, SUFFIX_1_1, TOSA_1_1, Spec

MAX_LENGTH = 120
_SHORT = {
    "weight_t": "w",
    "out_t": "out",
    "acc_t": "acc",
    "index_t": "idx",
    "scale_t": "scale",
    "block_size": "block",
    "new_value_shape": "to",
    "kernel": "k",
    "stride": "st",
    "dilation": "dil",
    "out_pad": "pad",
    "padding": "pad",
    "pad_const": "with",
    "local_bound": "local",
    "nan_mode": "nan",
    "mode": "",
    "rounding_mode": "",
    "min_val": "min",
    "max_val": "max",
    "per_channel": "perch",
    "input_unsigned": "uin",
    "output_unsigned": "uout",
    "multiplier": "mul",
    "input_zp": "izp",
    "input1_zp": "izp",
    "output_zp": "ozp",
    "weight_zp": "wzp",
    "A_zp": "azp",
    "B_zp": "bzp",
    "shape": "to",
    "row_count": "rows",
    "offset": "off",
    "border": "bor",
}


def name_of(op: str, words: Iterable[str]) -> str:
    name = "_".join([op.lower(), *words])
    if len(name) <= MAX_LENGTH:
        return name
    return f"{name[: MAX_LENGTH - 9]}_{seed_of(name) % 16**8:08x}"


def level_words(spec: Spec) -> list[str]:
    return [] if spec.level == LEVEL_8K else [f"level{spec.level.name}"]


def version_suffix(spec: Spec) -> str:
    """Ends each name, so that the name alone says which test it is."""
    return SUFFIX_1_1 if spec.has(TOSA_1_1) else ""


def shape_word(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "scalar"


def number_word(value: object) -> str:
    return f"{value:.9g}".replace("+", "") if isinstance(value, float) else str(value).lower()


@cache
def type_words(operator: Operator, row: TypeRow) -> list[str]:
    """The data's type, and each further one that tells this row from another with that type."""
    (first, dtype), *rest = row.types.items()
    words = [dtype.short]
    known = (other for other in operator.rows if other.support.since <= row.support.since)
    rivals = [other for other in known if other.types.get(first) is dtype]
    for variable, dtype in rest:
        if any(other.types.get(variable) is not dtype for other in rivals):
            words.append(_SHORT[variable] + dtype.short)
            rivals = [other for other in rivals if other.types.get(variable) is dtype]
    return words


def call_words(call: Call, row: TypeRow) -> Iterator[str]:
    """Shapes, types, and each attribute and small input that is not zero or the default."""
    data = [t for arg, t in call.arguments if not (arg.constant or arg.holds_scales)]
    data = data or [call.output]
    yield shape_word(data[0].shape)
    yield from type_words(call.operator, row)
    if any(arg.is_list for arg in call.operator.inputs):
        sizes = tuple(tensor.shape[call.attributes.axis] for tensor in data[1:])
        yield "and" + shape_word(sizes or (0,))
    elif any(tensor.shape != data[0].shape for tensor in data):
        yield from (shape_word(tensor.shape) for tensor in data[1:])
    if len(set(map(id, data))) < len(data):
        yield "same"
    if any(tensor.data is not None for tensor in data):
        yield "inner"  # the only data that a call holds is that of `indices: inner`
    for name in call.operator.attributes:
        value = getattr(call.attributes, name)
        is_always_named = name == "axis" or name in call.operator.value_attributes
        if name != "acc_type" and (is_always_named or value != getattr(NO_ATTRIBUTES, name)):
            yield from _word(name, value)
    for arg, tensor in call.arguments:
        if arg.constant and tensor.data is not None and tensor.data.tobytes().strip(b"\0"):
            yield from _word(arg.name, call.values(arg.name))


def constants_word(call: Call, positions: list[int]) -> str:
    is_all = positions == call.data_positions
    return "const" if is_all else "const" + "".join(map(str, positions[:4]))


def _word(name: str, value: object) -> Iterator[str]:
    label = _SHORT.get(name, name)
    if value is True:
        yield label
    elif isinstance(value, tuple):
        plain = {"stride": {1}, "dilation": {1}, "pad": {0}, "out_pad": {0}}.get(name)
        if set(value) != plain:
            yield label + "x".join(map(number_word, value))
    else:
        yield label + number_word(value).removesuffix("_round")
