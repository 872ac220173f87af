"""The flags that leave a graph's dimensions unknown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tosavec.cli.options import grouped, option
from tosavec.cli.output.terminal import echo
from tosavec.schemas.errors import BadInput
from tosavec.schemas.results import Result
from tosavec.schemas.selection import Selection

if TYPE_CHECKING:
    from tosavec.generator.dynamic_shapes import DynamicShapes


@dataclass(frozen=True)
class Unknowns:
    dynamic_shapes: bool
    dynamic_batch: bool

    def __post_init__(self) -> None:
        if self.dynamic_shapes and self.dynamic_batch:
            raise BadInput("give --dynamic-shapes or --dynamic-batch, and not both")

    def __bool__(self) -> bool:
        return self.dynamic_shapes or self.dynamic_batch

    def within(self, selection: Selection) -> "DynamicShapes | None":
        if not self:
            return None
        from tosavec.generator.dynamic_shapes import DynamicShapes

        return DynamicShapes(self.dynamic_batch, selection.limits)

    def say_how_many(self, results: Sequence[Result]) -> None:
        """A test with no dimension that can vary runs as it is, and its pass says nothing new."""
        if self:
            count = sum(result.count for result in results if result.dynamic)
            total = sum(result.count for result in results)
            echo(f"{count:,} of {total:,} tests had unknown dimensions", err=True)


dynamic_options = grouped(
    "unknowns",
    "The implementation",
    Unknowns,
    option(
        "--dynamic-shapes",
        is_flag=True,
        help="Leave dimensions unknown where the operators allow it, and run each compilation at"
        " several sizes.",
    ),
    option("--dynamic-batch", is_flag=True, help="The same, for the inputs' first axis only."),
)
