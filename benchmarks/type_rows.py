"""Compares the operators' type rows with those of the specification, and prints their digest.

The digest is the one that tests/operators/test_type_rows.py pins.

    python benchmarks/type_rows.py PATH/TO/tosa.xml
"""

import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from xml.etree import ElementTree

from tosavec.operators import operators_for
from tosavec.schemas.spec import DEFAULT_SPEC, Spec


def _line(
    op: str, types: Mapping[str, str], profiles: Iterable[str], extensions: Iterable[str]
) -> str:
    pairs = sorted(f"{variable}={name}" for variable, name in types.items())
    return " ".join([op, *pairs, *sorted(profiles), *sorted(extensions)])


def our_rows(spec: Spec = DEFAULT_SPEC) -> Iterator[str]:
    for op in operators_for(spec).values():
        for row in op.rows:
            yield _line(op.name, row.types, row.support.profiles, row.support.extensions)


def _type_name(spelled: str) -> str:
    """i8_t is int8, and fp16_t is fp16."""
    name = spelled.removesuffix("_t")
    return f"int{name[1:]}" if name.startswith("i") else name


def _need(name: str) -> str:
    return f"tosa-{name.lower()}"


def specified_rows(path: str) -> Iterator[str]:
    root = ElementTree.parse(path).getroot()
    profiles_of = {one.attrib["name"]: {one.attrib["name"]} for one in root.iter("profile")}
    for one in root.iter("profile_extension"):
        profiles_of[one.attrib["name"]] = {str(p.text) for p in one.iter("profile_supported")}
    for op in root.iter("operator"):
        variables = [one.attrib["name"] for one in op.iterfind("types/type")]
        for row in op.iterfind("typesupport"):
            profiles, extensions = set[str](), set[str]()
            # Any one op_profile will do, and it needs all that it names.
            for choice in row.iterfind("op_profile"):
                names = choice.attrib.values()
                profiles |= set.intersection(*(profiles_of[name] for name in names))
                extensions |= {name for name in names if name.startswith("EXT-")}
            types = {v: _type_name(row.attrib[v]) for v in variables if v in row.attrib}
            types.pop("TABLE_SIZE", None)  # a rule of ours, not a type
            needs = map(_need, profiles), map(_need, extensions)
            yield _line(op.findtext("name", ""), types, *needs)


def digest(rows: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(sorted(rows)).encode()).hexdigest()[:16]


if __name__ == "__main__":
    specified, ours = set(specified_rows(sys.argv[1])), set(our_rows())
    for line in sorted(specified ^ ours):
        print("missing:" if line in specified else "surplus:", line)
    print(f"the specification has {len(specified)} rows, with the digest {digest(specified)}")
    sys.exit(specified != ours)
