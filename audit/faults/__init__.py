"""Planted faults, which a suite should catch.

Each family of operators has a package, and `common` has the faults of
several families. `tosa_1_1` has those of that version, by subject. Any module in them is found, and
is imported only when its faults are wanted.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path

from tosavec.audit.faults.record import REGISTRY, REGISTRY_1_1, Fault, Kind
from tosavec.operators import OPERATORS
from tosavec.operators.execution.evaluator import Patch
from tosavec.schemas.errors import choose
from tosavec.schemas.spec import DEFAULT_SPEC, DRAFT_SPEC, TOSA_1_1, Spec
from tosavec.verify.variants import VARIANTS, variants_for

__all__ = ["CATALOGUE", "Fault", "Kind", "faults_of", "patch_of"]

_SHARED_PACKAGES = {
    "cast": "conversion",
    "indexing": "layout",
    "lookup": "binary",
    "matrix_product": "convolution",
    "node": "nodes",
    "rescale": "conversion",
    "variable": "nodes",
}
"""For the families that have no package of their own name."""


_OF_1_1 = "tosa_1_1"
_ROOT = Path(__file__).parent


def _files(package: str = "*") -> list[Path]:
    """Those of TOSA 1.1 only if their package is named."""
    files = _ROOT.glob(f"{package}/**/[a-z]*.py")
    is_draft = package == _OF_1_1
    return sorted(file for file in files if file.is_relative_to(_ROOT / _OF_1_1) == is_draft)


def _spelling(name: str, files: list[Path]) -> list[Path]:
    return [file for file in files if name in file.read_text("utf-8")]


def _load(files: list[Path]) -> None:
    for file in files:
        import_module(".".join([__name__, *file.relative_to(_ROOT).with_suffix("").parts]))


def package_of(op: str) -> str:
    family = OPERATORS[op].family or "node"
    return _SHARED_PACKAGES.get(family, family)


@cache
def faults_of(op: str, spec: Spec = DEFAULT_SPEC) -> tuple[Fault, ...]:
    """The faults that are planted in some row of an operator.

    For TOSA 1.1 they are those in what it adds or changes. It allows some that 1.0 does not.
    """
    if spec.has(TOSA_1_1):
        _load(_files(_OF_1_1))
        return tuple(fault for fault in REGISTRY_1_1.values() if op in dict(fault.rows))
    _load(_files(package_of(op)) + _files("common"))
    return tuple(fault for fault in REGISTRY.values() if op in dict(fault.rows))


class _Catalogue(Mapping[str, Fault]):
    """Every name that `--fault` takes: the faults, and the legal variants as Kind.LEGAL.

    Those of TOSA 1.1 are found by name, but not listed.
    """

    def __getitem__(self, name: str) -> Fault:
        if name not in REGISTRY and name not in VARIANTS:
            _load(_spelling(name, _files()))
            if name not in REGISTRY:
                _load(_spelling(name, _files(_OF_1_1)))
        if found := REGISTRY.get(name) or REGISTRY_1_1.get(name):
            return found
        variant = VARIANTS.get(name) or variants_for(DRAFT_SPEC)[name]
        return Fault(name, variant.summary, variant.rows, variant.function, Kind.LEGAL)

    def __iter__(self) -> Iterator[str]:
        _load(_files())
        return iter([*sorted(REGISTRY), *VARIANTS])

    def __len__(self) -> int:
        return sum(1 for _ in self)


CATALOGUE = _Catalogue()


def patch_of(name: str) -> Patch:
    """The fault or legal variant of that name. Raises BadInput."""
    # `choose` forgives letter case and suggests near names, but has to load every fault.
    return CATALOGUE[name if name in CATALOGUE else choose(name, CATALOGUE, "fault")].patch
