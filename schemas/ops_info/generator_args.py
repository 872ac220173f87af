"""The generator's options, defined once for JSON objects, Arm's flag lists and the command line."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, get_args

from msgspec import Meta, Struct

from tosavec.schemas.errors import BadInput
from tosavec.schemas.jsonfile import convert
from tosavec.schemas.ops_info.findings import Place

Scalar = bool | int | float | str
Value = Scalar | tuple[int, ...]
Count = Annotated[int, Meta(ge=1)]
Size = Annotated[int, Meta(ge=0)]
WindowSize = Annotated[int, Meta(ge=1, le=8192)]
"""A kernel, a stride or a dilation, within level 8K."""
Padding = Annotated[int, Meta(ge=0, le=8192)]
Names = tuple[str, ...]
Range = tuple[int | float | str, int | float | str]


def scalar(word: str) -> Scalar:
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    return int(word) if re.fullmatch(r"[+-]?\d{1,18}", word) else word


def _scalars(words: Sequence[str]) -> list[Scalar]:
    return [scalar(item.strip()) for word in words for item in word.split(",") if item.strip()]


def _names(words: Sequence[str]) -> list[str]:
    return list(map(str, _scalars(words)))


def _assignments(words: Sequence[str]) -> dict[str, list[Any]]:
    """stride=1,2 lists values; pad=0x0x1x1 is one value with a number for each side."""
    values: dict[str, list[Any]] = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not equals:
            raise BadInput(f"{word!r} is not NAME=VALUES")
        for item in _names([text]):
            is_list = re.fullmatch(r"-?\d+(x-?\d+)+", item)
            values.setdefault(name, []).append(
                _scalars(item.split("x")) if is_list else scalar(item)
            )
    return values


_READERS: dict[str, Callable[[Sequence[str]], object]] = {
    "": lambda words: True,
    "N": lambda words: scalar(words[-1]),
    "TEXT": lambda words: words[-1],
    "N,...": _scalars,
    "NAME,...": _names,
    "MIN,MAX": lambda words: _scalars(words[-1:]),
    "DIMS": lambda words: [_scalars([word]) for word in words],
    "NAME=VALUES": _assignments,
}


def _flag(metavar: str, text: str, alias: str = "") -> Meta:
    return Meta(description=text, extra={"metavar": metavar, "alias": alias})


class GeneratorArgs(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One set of options, which gives tests for each of its types and shapes."""

    target_dtype: Annotated[
        Names, _flag("NAME,...", "The input's types. Default: all that the operator has.")
    ] = ()
    output_dtype: Annotated[
        Names, _flag("NAME,...", "The output's types. Default: all that go with the input's.")
    ] = ()
    type_rows: Annotated[
        Names, _flag("NAME,...", "Only type rows of all these kinds, such as 1.1 or mixed.")
    ] = ()
    target_shape: Annotated[
        tuple[tuple[int, ...], ...], _flag("DIMS", "The first input's shapes, such as 1,8,8,3.")
    ] = ()
    target_rank: Annotated[
        tuple[Size, ...], _flag("N,...", "Ranks for random shapes. Default: 0 to 4.")
    ] = ()
    tensor_dim_range: Annotated[
        tuple[int, int], _flag("MIN,MAX", "The dimensions of random shapes. Default: 1,12.")
    ] = (1, 12)
    num_rand_permutations: Annotated[
        Annotated[int, Meta(ge=1, le=1000)], _flag("N", "How many times random choices are drawn.")
    ] = 1
    long_dims: Annotated[
        tuple[Count, ...], _flag("N,...", "Sizes that each of the long roles takes in turn.")
    ] = ()
    long_roles: Annotated[
        Names, _flag("NAME,...", "Dimensions to make long, such as dim0, ic or kernel_x.")
    ] = ()
    data: Annotated[
        Names, _flag("NAME,...", "Data recipes. Default: random and special values.")
    ] = ()
    fp_values_range: Annotated[
        Range | None, _flag("MIN,MAX", "The range of floating-point data; -max,max is all.")
    ] = None
    int_values_range: Annotated[Range | None, _flag("MIN,MAX", "The range of integer data.")] = None
    arguments: Annotated[
        dict[str, tuple[Value, ...]],
        _flag("NAME=VALUES", "The values of an attribute or dimension, such as stride=1,2."),
    ] = {}
    constants: Annotated[
        Names,
        _flag("NAME,...", "Which data inputs are constants: none (default), all, first, rest."),
    ] = ()
    dynamic: Annotated[
        tuple[bool, ...],
        _flag("BOOL,...", "Whether zero points and the like arrive at run time: true, false."),
    ] = ()
    splat: Annotated[
        dict[str, tuple[Scalar, ...]],
        _flag("NAME=VALUES", "Make an input a constant of one value, such as input2=0,1."),
    ] = {}
    combine: Annotated[
        str, _flag("TEXT", "Cover value combinations: all, pairwise (default), each or cycle.")
    ] = "pairwise"
    negative_tests: Annotated[
        str, _flag("TEXT", "Negative tests to add: none (default), one, rules or positions.")
    ] = "none"
    seed: Annotated[Size, _flag("N", "Changes the random shapes and attributes.")] = 0
    no_special_tests: Annotated[
        bool, _flag("", "Leave special and full-range values out of the default data.")
    ] = False
    level_8k_sizes: Annotated[
        bool, _flag("", "Use kernels, strides, padding and scales at the limits of level 8K.")
    ] = False
    oversize: Annotated[
        bool,
        _flag("", "Add large kernels, strides and padding.", "allow_pooling_and_conv_oversizes"),
    ] = False
    random_const_inputs: Annotated[bool, _flag("", "Make some data inputs constants.")] = False
    num_const_inputs_concat: Annotated[
        Size | None, _flag("N", "How many of CONCAT's inputs are constants.")
    ] = None
    zero_point: Annotated[int | None, _flag("N", "Every int8 zero point.")] = None
    max_batch_size: Annotated[Count | None, _flag("N", "The largest random batch.")] = None
    conv_kernel: Annotated[
        tuple[tuple[WindowSize, ...], ...], _flag("DIMS", "Convolution kernels, such as 3,3.")
    ] = ()
    max_conv_padding: Annotated[Padding | None, _flag("N", "The largest convolution padding.")] = (
        None
    )
    max_conv_dilation: Annotated[WindowSize | None, _flag("N", "The largest dilation.")] = None
    max_conv_stride: Annotated[WindowSize | None, _flag("N", "The largest convolution stride.")] = (
        None
    )
    max_pooling_padding: Annotated[Padding | None, _flag("N", "The largest pool padding.")] = None
    max_pooling_stride: Annotated[WindowSize | None, _flag("N", "The largest pool stride.")] = None
    max_pooling_kernel: Annotated[WindowSize | None, _flag("N", "The largest pool kernel.")] = None
    max_resize_output_dim: Annotated[
        Count | None, _flag("N", "The largest height or width out of RESIZE.")
    ] = None
    filter: Annotated[str, _flag("TEXT", "Only operators whose name matches this regex.")] = ""
    tosa_version: Annotated[str, _flag("TEXT", "Make the tests only for this version.")] = ""


@dataclass(frozen=True)
class Flag:
    name: str
    metavar: str
    """Empty for a switch."""
    help: str
    alias: str

    @property
    def spellings(self) -> list[str]:
        return ["--" + name.replace("_", "-") for name in (self.name, self.alias) if name]

    def read(self, words: Sequence[str]) -> Any:
        """The option's value. One that does not suit it is refused under the flag's name."""
        if bool(words) != bool(self.metavar):
            raise BadInput(f"{self.spellings[0]} takes {self.metavar or 'no value'}")
        value = _READERS[self.metavar](words)
        try:
            return convert(value, GeneratorArgs.__annotations__[self.name])
        except BadInput as error:
            cause = str(error).partition(" - at ")[0].replace("`", "").lower()
            given = " ".join([self.spellings[0], *words])
            raise BadInput(f"{given}: takes {self.metavar}; {cause}") from None


FLAGS = {
    name: Flag(name, help=meta.description, **meta.extra)
    for name, annotation in GeneratorArgs.__annotations__.items()
    for meta in get_args(annotation)[-1:]
}


@dataclass(frozen=True)
class FlagPlace(Place):
    """Options that were given as flags. Each goes by its flag, and its values have no places."""

    def __truediv__(self, key: str | int) -> Place:
        if str(self.keys[-1]).startswith("--"):
            return self
        return super().__truediv__(FLAGS[str(key)].spellings[0])


def args_from_words(words: Mapping[str, Sequence[str]]) -> GeneratorArgs:
    """`words` are those that follow each option's flag."""
    return GeneratorArgs(**{name: FLAGS[name].read(given) for name, given in words.items()})
