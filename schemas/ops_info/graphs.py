"""The records of a file of graph tests, in the graphs/ folder of an ops_info."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from tosavec.schemas.profiles import DEFAULT_TIER

GRAPHS_FOLDER = "graphs"
_SHAPES = ((3, 5, 7), (4, 4, 4), (2, 5, 6, 3), (1, 6, 6, 4), (2, 4, 4, 4), (9, 19), (1, 8, 16))


def _about(text: str) -> Meta:
    return Meta(description=text)


class _Record(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


Names = tuple[str, ...]
Tier = Annotated[str, _about("smoke, standard or thorough.")]
Arguments = Annotated[
    dict[str, dict[str, tuple[bool | int | str, ...]]],
    _about("By operator: the values to draw an argument from, in place of the usual ones."),
]
Skipped = Annotated[Names, _about("Patterns of test names to leave out.")]


class Variant(_Record, frozen=True):
    """One form of a pattern."""

    let: Annotated[dict[str, Any], _about("Other values for the pattern's names.")] = {}
    types: Annotated[Names, _about("Only these of the pattern's types.")] = ()
    outputs: Annotated[Names, _about("In place of the pattern's outputs.")] = ()
    tier: Annotated[str, _about("In place of the pattern's tier.")] = ""


class Pattern(_Record, frozen=True):
    """A graph that is written out. It gives a test for each type and variant."""

    types: Annotated[Names, _about("The values of T.")]
    graph: Annotated[Names, _about("Lines such as `y = add(x, 1)`.")]
    let: Annotated[dict[str, Any], _about("Values for names in the graph.")] = {}
    variants: Annotated[dict[str, Variant], _about("Its forms, by the end of their names.")] = {}
    outputs: Annotated[Names, _about("Default: each result that nothing reads.")] = ()
    thorough_types: Annotated[Names, _about("More values of T, for the thorough tier.")] = ()
    crossed: Annotated[
        dict[str, Annotated[int, Meta(ge=0, le=100_000)]],
        _about("By type: how many forms with random changes it gets, packed into a few tests."),
    ] = {}
    skip: Skipped = ()
    tier: Tier = DEFAULT_TIER


class Pairs(_Record, frozen=True):
    """A test for each operator that can read another's result."""

    operators: Annotated[Names, _about("Default: all that are functions of their inputs.")] = ()
    common: Annotated[Names, _about("The operators that `tier` is for. Default: all.")] = ()
    arguments: Arguments = {}
    skip: Skipped = ()
    tier: Annotated[str, _about("Of one type for each common pair. The rest is thorough.")] = (
        DEFAULT_TIER
    )


class RandomGraphs(_Record, frozen=True):
    """Graphs that grow one random operator at a time."""

    count: Annotated[int, Meta(ge=1, le=100_000), _about("How many.")]
    types: Annotated[Names, _about("The first input's types, in turn.")]
    operators: Annotated[
        dict[str, Annotated[int, Meta(ge=1, le=1000)]], _about("How often each is chosen.")
    ]
    sizes: Annotated[tuple[int, int], _about("The fewest and the most operators.")] = (2, 30)
    shapes: Annotated[
        tuple[tuple[Annotated[int, Meta(ge=1)], ...], ...],
        Meta(min_length=1),
        _about("Those that the first input's shape is drawn from."),
    ] = _SHAPES
    arguments: Arguments = {}
    skip: Skipped = ()
    tier: Tier = DEFAULT_TIER


class GraphFile(_Record, frozen=True):
    """Graph tests."""

    patterns: Annotated[dict[str, Pattern], _about("By the name that their tests get.")] = {}
    in_company: Annotated[
        bool, _about("Whether the patterns also get operators before, after and beside them.")
    ] = False
    pairs: Pairs | None = None
    random: Annotated[dict[str, RandomGraphs], _about("By a word for their tests' names.")] = {}
