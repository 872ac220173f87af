"""Joins the entries in a profile's folder for TOSA 1.1 to those beside that folder.

An operator with both has two entries. The older keeps to the type rows of TOSA 1.0, and the
addition may take over its groups, or another operator's, for the new rows.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from msgspec import structs

from tosavec.generator.cases.origin import of_kinds, rows_of
from tosavec.generator.families import recipes_for
from tosavec.schemas.errors import choose
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.formats.names import type_named
from tosavec.schemas.ops_info import Entry, Group, Like
from tosavec.schemas.ops_info.generator_args import GeneratorArgs

if TYPE_CHECKING:
    from tosavec.generator.profiles.files import OperatorEntry


def with_additions(
    entries: Sequence[OperatorEntry], additions: Sequence[OperatorEntry]
) -> list[OperatorEntry]:
    records = {entry.operator.name: entry.record for entry in entries}
    joined = {entry.operator: entry for entry in entries}
    added = []
    for addition in additions:
        record, older = addition.record, joined.get(addition.operator)
        if (like := record.like) is not None:
            with (addition.place / "like").checking():
                name = choose(like.op or addition.operator.name, records, "operator with an entry")
                record = _with_groups_of(records[name], like, addition)
        if older:  # one tolerance grades the tests of both
            record = structs.replace(
                record, compliance=record.compliance or older.record.compliance
            )
            groups = _edited(older.record.generation, _for_old_rows)
            kept = structs.replace(older.record, generation=groups, compliance=record.compliance)
            joined[older.operator] = replace(older, record=kept)
        if record.generation or record.cases:
            added.append(replace(addition, record=record))
    return [*joined.values(), *added]


def _for_old_rows(args: GeneratorArgs) -> GeneratorArgs:
    return args if args.type_rows else structs.replace(args, type_rows=("1.0",))


def _with_groups_of(model: Entry, like: Like, addition: OperatorEntry) -> Entry:
    kinds = ("1.1", "plain", *like.type_rows)
    stand_ins = {type_named(new): type_named(old) for new, old in like.types.items()}
    types = dict.fromkeys(str(row.dtype) for row in of_kinds(rows_of(addition.operator), kinds))

    def for_new_rows(args: GeneratorArgs) -> GeneratorArgs | None:
        named = [name.lower() for name in args.target_dtype]
        own = tuple(name for name in types if not named or stand_ins.get(name, name) in named)
        suited = {name for t in own for name in recipes_for(addition.operator, DType(t))}
        data = tuple(name for name in args.data if name.lower() in suited)
        if not own or args.output_dtype or (args.data and not data):
            return None
        # An older operator's own rows already break each of its rules.
        negative_tests = args.negative_tests if like.op else "none"
        return structs.replace(
            args, target_dtype=own, data=data, type_rows=kinds, negative_tests=negative_tests
        )

    taken = _edited(model.generation, for_new_rows)
    groups = {f"like_{name}": group for name, group in taken.items() if group.generator_args}
    record = addition.record
    return structs.replace(
        record, generation=groups | record.generation, selection=model.selection | record.selection
    )


def _edited(
    groups: Mapping[str, Group], edit: Callable[[GeneratorArgs], GeneratorArgs | None]
) -> dict[str, Group]:
    """Options that `edit` makes None are left out. Arm's lists of flags stay as they are."""
    edited = {}
    for name, group in groups.items():
        options = (
            edit(one) if isinstance(one, GeneratorArgs) else one for one in group.generator_args
        )
        edited[name] = structs.replace(group, generator_args=tuple(filter(None, options)))
    return edited
