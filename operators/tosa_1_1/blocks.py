"""The operators that cast or move block-scaled tensors. The products are in products.py."""

from tosavec.operators.call import Call
from tosavec.operators.record import Rule
from tosavec.operators.support import BLOCK_SCALED, EXT_INT64, F32, FLOATS, FP8S, I32, I64, MX_PARTS
from tosavec.operators.tosa_1_1 import changes, relatives  # noqa: F401  (these add to their records)
from tosavec.operators.tosa_1_1.records import RECORDS, amend
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import ResizeMode

amend("CONST", MX_PARTS)
amend("CONST IDENTITY CONCAT RESHAPE REVERSE SLICE TILE TRANSPOSE", BLOCK_SCALED)
amend("GATHER SCATTER ROW_GATHER", {(t, I32): needs for t, needs in BLOCK_SCALED.items()})
amend("GATHER SCATTER ROW_GATHER", {(t, I64): s & EXT_INT64 for t, s in BLOCK_SCALED.items()})
amend("RESIZE", {(t, t, F32): needs for t, needs in BLOCK_SCALED.items()})

_CASTS = {
    (plain, scaled): needs & its_needs
    for plain, needs in (FP8S | FLOATS).items()
    for scaled, its_needs in BLOCK_SCALED.items()
}
amend("CAST", _CASTS | {(b, a): needs for (a, b), needs in _CASTS.items()}, makes_blocks=True)


def _add_rule(op: str, rule: Rule) -> None:
    """It holds for block-scaled tensors alone."""

    def broken(call: Call) -> object:
        return call.has_blocks and rule.broken(call)

    amend(op, rules=(*RECORDS[op].rules, Rule(rule.name, rule.text, broken)))


_add_rule(
    "SLICE",
    Rule(
        "StartInsideBlock",
        "a slice of a block-scaled tensor starts at a block",
        lambda call: call.values("start")[-1] % BLOCK_SIZE,
    ),
)
_add_rule(
    "TRANSPOSE",
    Rule(
        "BlockAxisMoved",
        "a block-scaled tensor's last axis stays last",
        lambda call: call.attributes.perms[-1] != call.output.rank - 1,
    ),
)
_add_rule(
    "RESIZE",
    Rule(
        "BlocksInterpolated",
        "a block-scaled tensor has the mode NEAREST",
        lambda call: call.attributes.mode is not ResizeMode.NEAREST,
    ),
)
