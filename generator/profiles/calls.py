"""A group's `calls`: a table with a line for each call, such as "1x8x8x3 layer=same3 oc=16"."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from msgspec import structs

from tosavec.generator.profiles.options import OptionSet
from tosavec.schemas.errors import BadInput
from tosavec.schemas.ops_info.findings import Place
from tosavec.schemas.ops_info.generator_args import FLAGS, GeneratorArgs


@dataclass(frozen=True)
class _Line(Place):
    """The words of a line have no places of their own."""

    def __truediv__(self, key: str | int) -> Place:
        return self


def with_calls(given: Iterable[OptionSet], lines: Sequence[str], place: Place) -> list[OptionSet]:
    """Each set of options as each line changes it; without lines, the sets as they are."""
    if not lines:
        return list(given)
    changed = []
    for options, (index, line) in product(given, enumerate(lines)):
        at = _Line(**vars(place / index))
        with at.checking():
            changed.append(replace(options, args=_changed(options.args, line), place=at))
    return changed


def _changed(args: GeneratorArgs, line: str) -> GeneratorArgs:
    """A bare word is a shape of the first input. Any other sets an option, or else an argument."""
    if not line.strip():
        raise BadInput("this line is empty")
    shapes = tuple(_shape(word) for word in line.split() if "=" not in word)
    options: dict[str, Any] = {"target_shape": shapes} if shapes else {}
    arguments = dict(args.arguments)
    for name, text in _settings(line).items():
        if name in FLAGS:
            options[name] = FLAGS[name].read([text])
        else:
            arguments |= FLAGS["arguments"].read([f"{name}={text}"])
    return structs.replace(args, **{"arguments": arguments, **options})


def _settings(line: str) -> dict[str, str]:
    settings = {}
    for name, text in (word.split("=", 1) for word in line.split() if "=" in word):
        if not text.strip(","):
            raise BadInput(f"{name} lists no value")
        if name.lower() in settings:
            raise BadInput(f"this line sets {name} twice; give several values as {name}=A,B")
        settings[name.lower()] = text
    return settings


def _shape(word: str) -> tuple[int, ...]:
    sizes = word.lower().split("x")
    if not all(size.isdecimal() and len(size) < 19 for size in sizes):
        raise BadInput(
            f"{word!r} is neither a shape, such as 1x8x8x3, nor NAME=VALUES without spaces"
        )
    return tuple(map(int, sizes))
