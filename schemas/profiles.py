"""The names that select tests: profiles, extensions, types and tiers."""

from tosavec.schemas.formats.table import FORMATS
from tosavec.schemas.spec import TOSA_1_1, Spec

PRO_INT = "tosa-pro-int"
PRO_FP = "tosa-pro-fp"
PROFILES = (PRO_INT, PRO_FP)
PROFILE_NAMES = {PRO_INT: PRO_INT, PRO_FP: PRO_FP, "tosa-bi": PRO_INT, "tosa-mi": PRO_FP}
"""With the names that Arm's profiles of 2024 use."""
EXTENSIONS = (
    "tosa-ext-int16",
    "tosa-ext-int4",
    "tosa-ext-bf16",
    "tosa-ext-fp8e4m3",
    "tosa-ext-fp8e5m2",
    "tosa-ext-fft",
    "tosa-ext-variable",
    "tosa-ext-controlflow",
    "tosa-ext-dynamic",
    "tosa-ext-doubleround",
    "tosa-ext-inexactround",
)
EXTENSIONS_1_1 = (
    "tosa-ext-int64",
    "tosa-ext-shape",
    "tosa-ext-argmin",
    "tosa-ext-mx-common",
    "tosa-ext-mx-fp8e4m3",
    "tosa-ext-mx-fp8e5m2",
    "tosa-ext-mx-fp6e3m2",
    "tosa-ext-mx-fp6e2m3",
    "tosa-ext-mx-fp4e2m1",
    "tosa-ext-mx-int8",
    "tosa-ext-mxfp-conv",
)
"""Those that TOSA 1.1 adds."""


def extensions_of(spec: Spec) -> tuple[str, ...]:
    return EXTENSIONS + EXTENSIONS_1_1 if spec.has(TOSA_1_1) else EXTENSIONS


TYPE_NAMES = tuple(row.label for row in FORMATS if row.label != "shape")
TIERS = ("smoke", "standard", "thorough")
"""Each contains the one before."""
DEFAULT_TIER = "standard"
