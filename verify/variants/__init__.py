"""Ways to implement an operator that the specification allows, and that no test may fail."""

from collections.abc import Mapping

from tosavec.schemas.spec import TOSA_1_1, Spec
from tosavec.verify.variants import formulas, orders, special_values  # noqa: F401  (they register)
from tosavec.verify.variants.record import VARIANTS, Variant

__all__ = ["VARIANTS", "Variant", "variants_for"]


def variants_for(spec: Spec) -> Mapping[str, Variant]:
    if not spec.has(TOSA_1_1):
        return VARIANTS
    from tosavec.verify.variants.blocks import WITH_BLOCKS

    return WITH_BLOCKS
