"""Patterns of terms, written as calls: `MAXIMUM(x, product := MUL(x, CONST))`.

| Syntax | Matches |
|---|---|
| `x` | Any term, and the same one wherever the name recurs |
| `ADD(a, b)` | That operator. Later operands may be left out; commutative ones match both ways |
| `(ADD | SUB)(a, b)` | Either operator. The names in GROUPS stand for several |
| `CONST` | A constant, or what is computed from constants alone |
| `name := PATTERN` | The pattern, and names the term |
"""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tosavec.operators import OPERATORS
from tosavec.operators.record import OperatorKind
from tosavec.verify.variants import groups
from tosavec.verify.variants.sequences.terms import Term

Captures = dict[str, Term]

_PLAIN = [op for op in OPERATORS.values() if op.kind is OperatorKind.PLAIN]
GROUPS = {
    "OPERATOR": [op.name for op in _PLAIN if len(op.outputs) == 1],
    "UNARY": [op.name for op in _PLAIN if op.group in ("ew_unary", "activation")],
    "BINARY": [op for op in groups.BROADCASTING.split() if OPERATORS[op].group != "ew_ternary"],
    "REDUCTION": groups.REDUCTIONS.split(),
    "CONVOLUTION": groups.FORWARD_CONVOLUTIONS.split(),
}
COMMUTATIVE = {"ADD", "MUL", "MAXIMUM", "MINIMUM", "EQUAL"} | {
    f"{kind}_{logic}" for kind in ("BITWISE", "LOGICAL") for logic in ("AND", "OR", "XOR")
}


@dataclass(frozen=True)
class Pattern:
    ops: frozenset[str] = frozenset()
    """Empty: any term."""
    operands: tuple["Pattern", ...] = ()
    name: str = ""
    is_constant: bool = False

    def needs(self) -> Iterator[frozenset[str]]:
        """A graph that it matches has an operator of each of these sets."""
        if self.ops:
            yield self.ops
        for operand in self.operands:
            yield from operand.needs()

    def matches(self, term: Term, found: Captures) -> Iterator[Captures]:
        """Each way to match the term that agrees with the names found so far."""
        if (self.ops and term.op not in self.ops) or (self.is_constant and not term.is_constant):
            return
        if found.get(self.name, term) is not term or len(term.operands) < len(self.operands):
            return
        if self.name:
            found = {**found, self.name: term}
        yield from _each_matches(self.operands, term.operands, found)
        if self.operands and term.op in COMMUTATIVE:
            first, second, *rest = term.operands
            yield from _each_matches(self.operands, [second, first, *rest], found)


def _each_matches(
    patterns: Sequence[Pattern], terms: Sequence[Term], found: Captures
) -> Iterator[Captures]:
    if not patterns:
        yield found
        return
    for more in patterns[0].matches(terms[0], found):
        yield from _each_matches(patterns[1:], terms[1:], more)


def parse(text: str) -> Pattern:
    return _pattern(ast.parse(text, mode="eval").body)


def _pattern(syntax: ast.expr) -> Pattern:
    match syntax:
        case ast.NamedExpr(ast.Name(name), value):
            return replace(_pattern(value), name=name)
        case ast.Call(function, operands):
            return replace(_pattern(function), operands=tuple(map(_pattern, operands)))
        case ast.BinOp(left, ast.BitOr(), right):
            return Pattern(_pattern(left).ops | _pattern(right).ops)
        case ast.Name("CONST"):
            return Pattern(is_constant=True)
        case ast.Name(name) if name in GROUPS or name in OPERATORS:
            return Pattern(frozenset(GROUPS.get(name, [name])))
        case ast.Name(name) if name.islower():
            return Pattern(name=name)
    raise ValueError(f"{ast.unparse(syntax)} is not a pattern")
