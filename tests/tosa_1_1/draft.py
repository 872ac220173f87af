"""Tests of TOSA 1.1, built by hand or planned."""

from dataclasses import replace
from functools import cache

from tosavec.generator import select_cases
from tosavec.schemas.spec import DRAFT_SPEC

VERSION = ("--tosa-version", "1.1.0-draft")


def in_draft(test):
    return replace(test, graph=replace(test.graph, spec=DRAFT_SPEC))


@cache
def cases(**selection):
    return select_cases(tosa_version="1.1.0-draft", **{"kind": "operator"} | selection)
