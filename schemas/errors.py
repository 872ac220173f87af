"""The errors that users are meant to read."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from os import PathLike


class BadInput(Exception):
    """A file, name or option cannot be used. The message says which, and why."""


class Unsupported(Exception):
    """An implementation or a target format lacks this operator, type or attribute."""


@contextmanager
def blaming(source: str | PathLike[str]) -> Iterator[None]:
    """Name `source` in any bad input or file error that arises inside."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{source}: {error}") from None
    except OSError as error:
        raise BadInput(f"{error.filename or source}: {error.strerror}") from None


def suggest(name: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest choices, or all of a few."""
    by_key = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(name.lower(), by_key, n=3, cutoff=0.6)
    if near:
        return did_you_mean(by_key[key] for key in near)
    return "; choose from " + ", ".join(by_key.values()) if 0 < len(by_key) <= 16 else ""


def did_you_mean(names: Iterable[str]) -> str:
    return f"; did you mean {' or '.join(names)}?"


def choose(name: str, choices: Iterable[str], kind: str) -> str:
    """The choice that `name` spells, in any letter case."""
    by_key, key = _by_lower_case(tuple(choices)), name.strip().lower()
    if key not in by_key:
        raise BadInput(f"unknown {kind} {name!r}{suggest(name, by_key.values())}")
    return by_key[key]


@lru_cache(maxsize=256)
def _by_lower_case(choices: tuple[str, ...]) -> dict[str, str]:
    return {choice.lower(): choice for choice in choices}


def install_hint(extra: str) -> str:
    return f"install it with: pip install 'tosavec[{extra}]' (in a checkout: '.[{extra}]')"
