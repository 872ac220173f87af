"""The argument and the flags that name a model and its inputs."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tosavec.cli.options import grouped, option
from tosavec.schemas.errors import BadInput

if TYPE_CHECKING:
    from tosavec.generator.models import Model

SHAPE_HELP = "The shape of an input that has a dimension of -1, such as x=1,96,96,3."


@dataclass(frozen=True)
class Inputs:
    files: tuple[str, ...]
    shapes: tuple[str, ...]
    seed: int | None

    def paths(self, model: Model) -> dict[str, Path]:
        named = model.by_input("--input", self.files)
        return {name: Path(file).expanduser() for name, file in named.items()}

    def give(self, model: Model, dumped: dict[str, Path] | None = None) -> Model:
        """The model with its inputs. `dumped` are files for them too, and rule out drawn data."""
        from tosavec.generator.models.values import with_drawn_inputs

        files = (dumped or {}) | self.paths(model)
        if self.seed is not None and files:
            raise BadInput("--seed draws the inputs, so it does not go with files of them")
        if self.seed is not None or not (files or model.inputs or dumped is not None):
            return with_drawn_inputs(model.bound(self.shapes), self.seed or 0)
        with model.listing_inputs():
            for name in model.graph.main.inputs:
                if name not in files and name not in model.inputs:
                    raise BadInput(f"no data is given for {name}: add --input {name}=FILE")
        return model.bound(self.shapes, files)


input_options = grouped(
    "inputs",
    "Inputs",
    Inputs,
    option(
        "--input",
        "files",
        multiple=True,
        metavar="NAME=FILE",
        help="An input's data, as .npy or .bin. A lone input needs no name.",
    ),
    option("--shape", "shapes", multiple=True, metavar="NAME=SIZES", help=SHAPE_HELP),
    option("--seed", type=click.IntRange(min=0), help="Without --input, draws data. Default: 0."),
)
