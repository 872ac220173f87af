"""JSON files to and from typed records."""

import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tosavec.schemas.errors import BadInput, blaming

T = TypeVar("T")


def read_json(path: Path, **options: Any) -> Any:
    options.setdefault("object_pairs_hook", without_duplicates)
    with blaming(path):
        try:
            return json.loads(path.read_bytes(), **options)
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise BadInput(f"broken JSON at {place}: {_cause(error)}") from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise BadInput(f"line {line} is not UTF-8 text; save the file as UTF-8") from None
        except (ValueError, RecursionError) as error:
            raise BadInput(f"not JSON text: {error}") from None


def without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise BadInput(f"duplicate key {key!r}: only one of them could count")
    return values


def _cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if "trailing comma" in error.msg or (before.endswith(",") and after.startswith(("]", "}"))):
        return "JSON allows no trailing comma"
    return error.msg


def convert(value: Any, record: type[T]) -> T:
    try:
        return msgspec.convert(value, record)
    except msgspec.ValidationError as error:
        raise BadInput(str(error)) from None
    except UnicodeEncodeError:
        raise BadInput("a string holds half of a surrogate pair") from None


def read_record(path: Path, record: type[T], tidy: Callable[[Any], Any] = lambda x: x) -> T:
    """`tidy` gets the JSON of a file that is not such a record as it stands."""
    # msgspec is ten times as quick, but `json` reads more encodings and says where text is broken.
    with suppress(OSError, ValueError, RecursionError, msgspec.DecodeError):
        text = path.read_bytes()
        # msgspec drops a duplicate key in silence, and its colon with it.
        if msgspec.json.encode(msgspec.json.decode(text)).count(b":") == text.count(b":"):
            return msgspec.json.decode(text, type=record)
    value = read_json(path)
    with blaming(path):
        return convert(tidy(value), record)


def to_json(record: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record), indent=2) + b"\n"


def with_a_line_a_key(text: bytes) -> bytes:
    """What `to_json` gave, with each top-level key and its whole value on one line."""
    return re.sub(rb"\n {3,}|\n  (?=[]}])", b"", text)
