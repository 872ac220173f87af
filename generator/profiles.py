"""Reads ops_info profiles: the built-in ones, a file, or a folder of files."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tosavec import ops_info
from tosavec.operators import OPERATORS, Operator
from tosavec.schemas.errors import BadInput, blaming, choose
from tosavec.schemas.jsonfile import convert, read_json
from tosavec.schemas.ops_info import Entry


@dataclass(frozen=True)
class Profile:
    operator: Operator
    entry: Entry
    source: str
    """The file and the key, for messages."""


def read_profiles(path: Path | None) -> list[Profile]:
    path = path or ops_info.FOLDER
    files = sorted(path.glob("*.json")) if path.is_dir() else [path]
    profiles = []
    for file in files:
        if file.name.endswith(".schema.json"):
            continue
        document = read_json(file)
        with blaming(file):
            for key, entry in convert(document, dict[str, object]).items():
                if not key.startswith("$"):
                    operator = OPERATORS[choose(key, OPERATORS, "operator")]
                    with blaming(key):
                        profiles.append(Profile(operator, convert(entry, Entry), f"{file}: {key}"))
    if not profiles:
        raise BadInput(f"{path}: no operator is described here")
    return profiles


def digest(profiles: Collection[Profile]) -> str:
    """Depends on what the profiles say, not on their layout or their files."""
    entries = sorted(msgspec.json.encode([p.operator.name, p.entry]) for p in profiles)
    return hashlib.sha256(b"".join(entries)).hexdigest()[:16]
