"""The families that TOSA 1.1 adds or changes. They are loaded only for its tests."""

from tosavec.generator.families.tosa_1_1.matrices import MATRIX_PRODUCT
from tosavec.generator.families.tosa_1_1.row_gather import ROW_GATHER
from tosavec.generator.families.tosa_1_1.shapes import SHAPE

FAMILIES_1_1 = {"matrix_product": MATRIX_PRODUCT, "ROW_GATHER": ROW_GATHER, "shape": SHAPE}
