"""What each name under `arguments` means and takes, for checks, the schema and the manual."""

from dataclasses import dataclass

from tosavec.schemas.errors import BadInput, choose
from tosavec.schemas.limits import MAX_ELEMENTS, MAX_INVOCATIONS, MAX_ITERATIONS
from tosavec.schemas.ops_info.generator_args import Value
from tosavec.schemas.spec import LEVEL_NONE

_INT16 = (-(1 << 15), (1 << 15) - 1)
_INT64 = (-(1 << 63), (1 << 63) - 1)
_MAX_LETTERS = 16
_SIDES = ("d", "y", "x", "d0", "d1", "top", "bottom", "left", "right")


@dataclass(frozen=True)
class Argument:
    text: str
    words: str = ""
    """Its named values, with spaces between."""
    numbers: tuple[int, int] | None = None
    """The lowest and the highest whole number that it takes."""
    form: str = ""
    """What else it takes: a `switch`, a `list` of numbers, any `value` of a type, or `letters`."""

    def check(self, value: Value) -> None:
        if isinstance(value, tuple):
            low, high = self.numbers or (-MAX_ELEMENTS, MAX_ELEMENTS)
            fits = self.form == "list" and all(low <= item <= high for item in value)
        elif self.form == "switch":
            fits = value in (False, True)
        elif self.form == "value":
            fits = True  # the type decides
        elif self.form == "letters":
            fits = isinstance(value, str) and len(value) <= _MAX_LETTERS
        elif isinstance(value, str) and self.words:
            fits = bool(choose(value, self.words.split(), "value"))
        else:
            low, high = self.numbers or (1, 0)
            fits = type(value) is int and low <= value <= high
        if not fits:
            shown = list(value) if isinstance(value, tuple) else value
            raise BadInput(f"takes {self.takes}; not {shown!r}")

    @property
    def takes(self) -> str:
        forms = {
            "switch": "true, false",
            "list": "a list of numbers",
            "value": "a value of the type",
            "letters": f"up to {_MAX_LETTERS} letters",
        }
        numbers = self.numbers and f"{self.numbers[0]} to {self.numbers[1]}"
        return ", ".join(filter(None, [*self.words.split(), numbers, forms.get(self.form)]))


def _switch(text: str) -> Argument:
    return Argument(text, form="switch")


def _value(text: str) -> Argument:
    return Argument(text, "random min max", form="value")


DIMENSION = Argument("The size of this dimension.", numbers=(1, MAX_ELEMENTS))
ARGUMENTS = {
    "axis": Argument(
        "The axis; -1 is the last.", numbers=(-LEVEL_NONE.max_rank, LEVEL_NONE.max_rank - 1)
    ),
    "nan_mode": Argument("What a NaN does to a floating-point result.", "PROPAGATE IGNORE"),
    "broadcast": Argument(
        "Which operand has size 1 along which axes; with same, one tensor is both.",
        "none first_inner second_inner first_outer second_outer first_middle second_middle"
        " first_channel second_channel first_scalar second_scalar both both_swapped"
        " condition_scalar values_scalar same",
    ),
    "shape2": Argument("The second input's shape; for CONCAT, each later one's.", form="list"),
    "shape3": Argument("The third input's shape.", form="list"),
    "round": _switch("Whether the shift rounds."),
    "shift": Argument(
        "The right shift. For RESCALE, fit maps range onto range, and one undoes that multiplier.",
        "fit one",
        (0, 63),
    ),
    "min_val": _value("The lower limit."),
    "max_val": _value("The upper limit."),
    **dict.fromkeys(
        ("input_zp", "input1_zp", "output_zp", "weight_zp", "a_zp", "b_zp"),
        _value("A zero point, for the types that have one."),
    ),
    "scale32": _switch("Whether the multiplier has 32 bits."),
    "rounding_mode": Argument("How results round.", "SINGLE_ROUND INEXACT_ROUND DOUBLE_ROUND"),
    "per_channel": _switch("Whether each channel has its own scale."),
    "input_unsigned": _switch("Whether the input is read as unsigned."),
    "output_unsigned": _switch("Whether the output is unsigned."),
    "multiplier": Argument(
        "The multiplier; one is a power of two.", "random one max", form="value"
    ),
    "kernel": Argument("The kernel's size.", "", (1, LEVEL_NONE.max_kernel), "list"),
    "stride": Argument("The stride.", "", (1, LEVEL_NONE.max_kernel), "list"),
    "dilation": Argument("The dilation.", "", (1, LEVEL_NONE.max_kernel), "list"),
    "pad": Argument("The padding.", "", (0, LEVEL_NONE.max_kernel), "list"),
    "out_pad": Argument(
        "The output's padding.", "", (-LEVEL_NONE.max_kernel, LEVEL_NONE.max_kernel), "list"
    ),
    "layer": Argument(
        "A geometry that networks use, in place of kernel, stride, padding and dilation.",
        "pointwise same3 dilated3 causal3 down3 down1 patch2 patch2_padded global global_padded"
        " cropped3 up3 up4 overhang enclosing",
    ),
    "bias": Argument("A bias for each channel, or one for all.", "each one"),
    "local_bound": _switch("Whether the error bound is the local one."),
    "inverse": _switch("Whether the transform is the inverse."),
    "count": Argument(
        "How many tensors or variables.", numbers=(0, LEVEL_NONE.max_tensor_list_size)
    ),
    "alike": _switch("Whether the inputs all have one shape."),
    "twice": _switch("Whether one tensor is in the list twice."),
    "padding": Argument("The most on any side, or every side's.", "", (0, MAX_ELEMENTS), "list"),
    "pad_const": _value("The value to pad with."),
    "multiples": Argument("The most on any axis, or every axis's.", "", (1, MAX_ELEMENTS), "list"),
    "rank": Argument("The output's rank.", numbers=(0, LEVEL_NONE.max_rank)),
    "shape": Argument("The output's shape.", form="list"),
    "region": Argument("Which part to take.", "inside head tail end whole"),
    "start": Argument("Where the slice starts.", form="list"),
    "size": Argument("The slice's size.", form="list"),
    "perms": Argument(
        "The order of the axes.", "rotate reverse swap_last keep_last identity random", form="list"
    ),
    "indices": Argument(
        "Which rows: any, in any order; or ascending, without the first and the last.", "any inner"
    ),
    "scale": Argument("A numerator and a denominator.", form="list"),
    "offset": Argument("Where sampling starts.", "zero centred min max random", _INT16),
    "border": Argument("Where sampling ends.", "zero max min random", _INT16),
    "mode": Argument("The sampling of floats; for integers the types decide.", "NEAREST BILINEAR"),
    "nest": Argument("Inner levels: i for COND_IF, w for WHILE_LOOP.", "none", form="letters"),
    "constant_control": _switch("Whether the condition or the counter is a constant."),
    "last_result": Argument(
        "What a branch or body returns last: an input, an earlier result or a constant.",
        "moved again constant",
    ),
    "condition": _switch("Which branch is taken."),
    "condition_rank": Argument("The condition's rank.", numbers=(0, LEVEL_NONE.max_rank)),
    "side_effect": _switch("Whether the branches write to a variable."),
    "iterations": Argument("How often the body runs.", numbers=(0, MAX_ITERATIONS)),
    "count_up": _switch("Whether the counter rises to a limit, or falls to zero."),
    "invocations": Argument(
        "How often the graph runs. From 2, each reads the variables and then writes them.",
        numbers=(1, MAX_INVOCATIONS),
    ),
    "batch": Argument(
        "TOSA 1.1: the batch dimensions of two matrices, and which of them broadcast.",
        "same none a_only b_only a_one b_one deep crossed a_deeper b_deeper a_deep b_deep deepest"
        " heads a_per_batch b_per_batch a_per_head b_per_head a_outer b_outer ones",
    ),
    "row_count": Argument("How many rows each index gathers.", numbers=(1, MAX_ELEMENTS)),
    "first": Argument("The values of a shape operator's first input.", "", _INT64, "list"),
    "second": Argument("The values of its second input.", "", _INT64, "list"),
    "values": Argument(
        "Its values where they are not given: the test's shape, any bits, edges, or a few small.",
        "dims wide edges few",
    ),
    "length": Argument("How many values those are.", numbers=(0, LEVEL_NONE.max_shape_len)),
    "steers": Argument("What a computed shape is an operand of.", "slice reshape tile"),
    "allow_broadcast": _switch("Whether a 1 is equal to any value."),
    "accesses": Argument(
        "Reads, writes and writes of zeros, as in wzr; or reads and write-backs, as in br.",
        form="letters",
    ),
}


def stem(name: str) -> str:
    """stride_y and stride_x share the meaning of stride."""
    general, _, side = name.rpartition("_")
    return general if general and side in _SIDES else name


def argument(name: str) -> Argument:
    return ARGUMENTS.get(stem(name), DIMENSION)
