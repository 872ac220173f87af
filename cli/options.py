"""The flags that several commands share. Each group reaches its command as one record."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from tosavec.cli.help import GENERATOR_FLAGS, OWN, Option
from tosavec.cli.output.terminal import echo
from tosavec.generator.limits import selection_of
from tosavec.schemas.errors import BadInput
from tosavec.schemas.ops_info.generator_args import FLAGS, GeneratorArgs, args_from_words
from tosavec.schemas.profiles import TIERS
from tosavec.schemas.selection import KINDS, TEST_TYPES, Selection
from tosavec.schemas.spec import DEFAULT_SPEC, LEVELS, SPECS
from tosavec.schemas.suite.manifest import SUITE_FILE, Provenance, read_manifest

if TYPE_CHECKING:
    from tosavec.generator.planning import Plan
    from tosavec.runner.sources import Source

T = TypeVar("T")
Function = Callable[..., Any]
PATH = click.Path(path_type=Path)


def grouped(
    name: str, heading: str, build: Callable[..., object], *options: Option
) -> Callable[[Function], Function]:
    """Add the options to a command, which gets what `build` makes of them as `name`."""
    for one in options:
        if one.heading == OWN:
            one.heading = heading

    def decorate(command: Function) -> Function:
        @wraps(command)
        def gather(**values: Any) -> Any:
            own = {option.name: values.pop(option.name) for option in options if option.name}
            return command(**values, **{name: build(**own)})

        gather.__click_params__ = [  # type: ignore[attr-defined]
            *getattr(command, "__click_params__", []),
            *reversed(options),
        ]
        return gather

    return decorate


def option(*names: str, heading: str = OWN, **details: Any) -> Option:
    made = Option(list(names), **details)
    made.heading = heading
    return made


def _list(flag: str, metavar: str, text: str) -> Option:
    return option(flag, multiple=True, metavar=metavar, help=text)


selection_options = grouped(
    "selection",
    "Which tests",
    selection_of,
    _list("--profile", "NAME", "tosa-pro-int or tosa-pro-fp; alone, it means no extension."),
    _list("--extension", "NAME", "An extension that tests may need, such as bf16; or all, none."),
    _list("--op", "NAME", "Only these operators; a graph test needs all of its own named."),
    _list("--dtype", "TYPE", "Only tests with a data input or output of these types."),
    _list("-k", "GLOB", "Only tests whose whole name matches."),
    option(
        "--kind",
        type=click.Choice(KINDS, case_sensitive=False),
        help="Tests of one operator, or of several together. Default: both.",
    ),
    option(
        "--test-type",
        type=click.Choice(TEST_TYPES, case_sensitive=False),
        default="both",
        help="Legal graphs, or illegal ones that must be refused. Default: both.",
    ),
    option(
        "--tier",
        type=click.Choice(TIERS, case_sensitive=False),
        help="Each contains the one before. Default: standard, or all of a given SUITE.",
    ),
    option(
        "--level",
        type=click.Choice(list(LEVELS), case_sensitive=False),
        help="The TOSA level that the implementation claims. Default: 8k, or a given SUITE's.",
    ),
    option(
        "--tosa-version",
        metavar="|".join(SPECS),
        help=f"The version of TOSA. Default: {DEFAULT_SPEC.version}, or all of a given SUITE.",
    ),
    option(
        "--limits", type=PATH, help="A JSON file of what the device can run. Tests adapt to it."
    ),
    option("--shard", metavar="I/N", help="The I-th of N even parts, I from 1."),
)

jobs_option = click.option(
    "-j", "--jobs", type=click.IntRange(min=1), help="Worker processes. Default: all cores."
)


@dataclass(frozen=True)
class Generation:
    """The flags that decide which tests are made."""

    ops_info: Path | None = None
    seed: int | None = None
    args: GeneratorArgs | None = None
    model: Path | None = None
    shapes: tuple[str, ...] = ()

    def plan(self, selection: Selection) -> Plan:
        from tosavec.generator.planning import plan

        if self.model:
            from tosavec.generator.from_model.suite import plan_model

            made = plan_model(self.model, self.shapes, selection, self.seed or 0)
        else:
            made = plan(selection, self.ops_info, self.seed or 0, self.args)
        for note in made.notes:
            echo(f"note: {note}", err=True)
        return made

    def tests(
        self, suite: Path | None, selection: Selection
    ) -> tuple[Sequence[Source], Provenance | None]:
        """The selected tests of `suite`, or without one, tests to make in memory."""
        if not suite:
            made = self.plan(selection)
            return made.cases, made.provenance
        if self != Generation():
            raise BadInput(
                "--ops-info, --from-model, --seed and generator flags do not go with SUITE"
            )
        from tosavec.runner.limited import select_within
        from tosavec.schemas.suite.manifest import open_suite

        opened = open_suite(suite)
        return select_within(opened, selection), opened.manifest and opened.manifest.provenance


def in_version_of(suite: Path | None, selection: Selection) -> Selection:
    """For commands that count what is missing: a suite of ours says which version it is for."""
    if not suite or selection.tosa_version or not (suite / SUITE_FILE).is_file():
        return selection
    version = read_manifest(suite / SUITE_FILE).spec_version
    is_default = version == str(DEFAULT_SPEC.version) or version not in SPECS
    return selection if is_default else replace(selection, tosa_version=version)


def _once(context: click.Context, param: click.Parameter, paths: Sequence[Path]) -> Path | None:
    if len(paths) > 1:
        raise click.BadParameter("give it once; a folder can hold several files")
    return paths[0] if paths else None


def _generation(
    ops_info: Path | None,
    seed: int | None,
    from_model: Path | None,
    shape: tuple[str, ...],
    **flags: Any,
) -> Generation:
    words = {name: () if value is True else value for name, value in flags.items() if value}
    if from_model and (ops_info or words):
        raise BadInput("--from-model takes the place of --ops-info and of generator flags")
    if shape and not from_model:
        raise BadInput("--shape is for the inputs of --from-model; did you mean --target-shape?")
    return Generation(ops_info, seed, args_from_words(words) if words else None, from_model, shape)


generation_options = grouped(
    "generation",
    "Tests of your own",
    _generation,
    option("--ops-info", type=PATH, multiple=True, callback=_once,
           help="An ops_info file, or a folder of them. Default: built in."),
    option("--from-model", type=PATH, metavar="MODEL",
           help="Tests at this model's own shapes, types and attributes."),
    _list("--shape", "NAME=DIMS", "The shape of an input of MODEL that has unknown dimensions."),
    option("--seed", type=click.IntRange(min=0), help="Changes data, not names. Default: 0."),
    *(
        option(*flag.spellings, flag.name, help=flag.help, heading=GENERATOR_FLAGS, **(
            {"multiple": True, "metavar": flag.metavar} if flag.metavar else {"is_flag": True}
        ))
        for flag in FLAGS.values()
        if flag.name not in ("seed", "tosa_version")
    ),
)  # fmt: skip


def typed_words(is_wanted: Callable[[str], bool]) -> Iterator[str]:
    """The running command's arguments and flags, as given, for the wanted parameters."""
    context = click.get_current_context()
    for param in context.command.params:
        name = str(param.name)
        is_given = context.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT
        if is_given and is_wanted(name):
            flag = param.opts[:1] if isinstance(param, click.Option) else []
            value = context.params[name]
            for one in value if isinstance(value, tuple) else [value]:
                yield from flag if one is True else [*flag, str(one)]


def with_progress(items: Iterable[T], total: int, what: str) -> Iterator[T]:
    """Show a progress bar on a terminal, for work that is long enough to need one."""
    stream = sys.stderr
    hidden = total < 2 or not stream.isatty()
    with click.progressbar(
        items, total, what, hidden, show_pos=True, file=stream, update_min_steps=total // 500 + 1
    ) as bar:
        yield from bar
