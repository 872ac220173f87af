"""The part of docs/operators.md about what the TOSA 1.1 draft adds and changes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from tosavec.generator.coverage.compact_rows import SETS, Product, compact, names_of
from tosavec.generator.negative import error_rules
from tosavec.generator.profiles.tolerance import KEYS
from tosavec.operators import OPERATORS, Operator, operators_for
from tosavec.operators.pairs import joined_types, unpaired
from tosavec.operators.record import Arg
from tosavec.operators.support import TypeRow
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.spec import DRAFT_SPEC, TOSA_1_1
from tosavec.schemas.suite.compliance import Mode, SpecialCase, Tolerance
from tosavec.verify.tolerances import builtin_tolerance

Cells = tuple[str, ...]

_SHARED_RULES = ("WrongInputList", "WrongOutputList", "WrongType", "WrongRank")
"""Every operator has these, so no table lists them."""
_INTRODUCTION = """
## The TOSA 1.1 draft

[The draft](tosa-1.1.md) has {operators} operators and {rows:,} type rows. These tables have what it
adds to those above.

- A line of types stands for every combination of the types in its braces, and `=` for the type
  before it.
  {sets}
- A row needs pro-fp if it has a float, and the extension of each of its types: int64, bf16, FP8,
  and [those of block scaling](block-scaled.md). A line names only what it needs beyond that.
- A paired operator, `*_BLOCK_SCALED`, takes each MX tensor as two: elements and scales.
- Arguments are the inputs, and after a semicolon the attributes.
- A tolerance is that of floating-point results. The first case below it that fits a call changes
  it, and [ops_info](ops_info.md#tolerances) explains the keys.
- [A few rules](tosa-1.1.md#tolerances-and-rules-that-differ) differ beyond these columns."""
_CHANGED = """
### Changed operators

A cell is empty where nothing changes. The types and the rules are the new ones, with the older
floating-point rows where that takes fewer lines.
"""


def draft_lines() -> Iterator[str]:
    operators = operators_for(DRAFT_SPEC).values()
    yield _INTRODUCTION.format(
        operators=len(operators),
        rows=sum(len(operator.rows) for operator in operators),
        sets=" ".join(f"{name} is {', '.join(_labels(types))}." for name, types in SETS.items()),
    )
    yield "\n### New operators\n"
    yield from _table((op for op in operators if op.name not in OPERATORS), _of_new)
    yield _CHANGED
    yield from _table((op for op in operators if op.name in OPERATORS), _of_changed)


def _labels(types: frozenset[DType]) -> list[str]:
    return [dtype.label for dtype in DType if dtype in types]


def _table(operators: Iterable[Operator], cells_of: Callable[[Operator], Cells]) -> Iterator[str]:
    """Operators with the same facts share a line."""
    names = defaultdict(list)
    for operator in operators:
        if any(cells := cells_of(operator)):
            names[cells].append(operator.name)
    yield "| Operator | Arguments | Types | Tolerance | ERROR_IF rules |\n|---|---|---|---|---|"
    for cells, alike in names.items():
        yield f"| {' | '.join([', '.join(alike), *cells])} |"


def _of_new(operator: Operator) -> Cells:
    rules = ", ".join(own_rules(operator))
    return _arguments(operator), _types(operator.rows), _tolerance(operator), rules


def _of_changed(operator: Operator) -> Cells:
    old = OPERATORS[operator.name]
    arguments = _arguments(operator)
    new = [row for row in operator.rows if _is_new(row)]
    with_floats = [row for row in operator.rows if row in new or (new and row.dtype.is_float)]
    return (
        "" if arguments == _arguments(old) else arguments,
        min(_types(new), _types(with_floats), key=lambda text: text.count("<br>")),
        "" if builtin_tolerance(operator) == builtin_tolerance(old) else _tolerance(operator),
        ", ".join(name for name in own_rules(operator) if name not in own_rules(old)),
    )


def _is_new(row: TypeRow) -> bool:
    """Or has other profiles than it had."""
    return row.support.since >= TOSA_1_1 or bool(row.was and row.was.support != row.support)


def own_rules(operator: Operator) -> list[str]:
    return [rule.name for rule in error_rules(operator) if rule.name not in _SHARED_RULES]


def _arguments(operator: Operator) -> str:
    lists = map(_input, operator.inputs), operator.attributes
    return "; ".join(filter(None, map(", ".join, lists)))


def _input(arg: Arg) -> str:
    axes = ("...", *arg.axes[1:]) if arg.batched else arg.axes
    text = f"{arg.name}[{','.join(axes)}]" if set(axes) - {"*", "1"} else arg.name
    if arg.is_list:
        return f"{text} (a list)"
    return f"{text} (with MX)" if arg.omittable else text


def _types(rows: Iterable[TypeRow]) -> str:
    rows, lines = list(rows), []
    if rows and len(variables := joined_types(rows[0])) > 1:
        lines.append(f"*{'/'.join(variables)}*")
    for needs, products in compact(rows).items():
        prefix = f"{' and '.join(needs).replace('tosa-', '')}: " if needs else ""
        lines += [prefix + _product(product) for product in products]
    return "<br>".join(lines)


def _product(product: Product) -> str:
    return "/".join(map(_one_of, product))


def _one_of(types: Iterable[str]) -> str:
    names = names_of(types)
    return names[0] if len(names) == 1 else f"{{{', '.join(names)}}}"


def _tolerance(operator: Operator) -> str:
    if operator.is_paired:
        return f"as {unpaired(operator).name}"
    if not any(dtype.is_float for row in operator.rows for dtype in row.types.values()):
        return ""
    tolerance = builtin_tolerance(operator)
    cases = [f"{_condition(case)}: {_change(case)}" for case in tolerance.special_cases]
    return "<br>".join([_settings(tolerance, KEYS.get(tolerance.mode, ())), *cases])


def _settings(given: Tolerance | SpecialCase, keys: Iterable[str]) -> str:
    numbers = [f"{key} {value:g}" for key in keys if (value := getattr(given, key))]
    return ", ".join([given.mode, *numbers] if given.mode else numbers)


def _condition(case: SpecialCase) -> str:
    types = {"from": case.input, "to": case.output, "summed in": case.accumulator}
    words = [f"{word} {_one_of(named)}" for word, named in types.items() if named]
    return " ".join([*words, "nearest"] if case.moves_data else words)


def _change(case: SpecialCase) -> str:
    return Mode.EXACT if case.exact else _settings(case, ("ulp", "abs_bound", "lost_bits"))
