"""Faults in CAST's input_unsigned, the cast of fp32 to bool, and RESIZE of fp8."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import with_guard_bits
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import instead, on_input, on_result
from tosavec.operators.support import BOOL, E5M2, F16, F32, I8, I16, I32
from tosavec.schemas.formats.dtypes import unsigned
from tosavec.schemas.graph import ResizeMode
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.record import converts, gives

_MAY_ROUND = converts(lambda a, b: b.is_float and a.bits > b.fraction_bits + 1)

instead(
    "uint8_is_signed_in_its_first_step", Kind.SIGNEDNESS, "CAST", [I8], gives(I32, *FLOATS)
).does(
    "It widens by way of 16 bits, and only the second step knows that it is unsigned.",
    lambda call, x: unsigned(I16, x),
    only_if=lambda call: call.attributes.input_unsigned,
)
on_result("unsigned_cast_to_float_truncates", Kind.ROUNDING, "CAST", [I16, I32], _MAY_ROUND).does(
    "With no instruction for it, the bits are shifted into place, and the rest is dropped.",
    lambda call, x: with_guard_bits(0, call.output.dtype, np.asarray(x)),
    only_if=lambda call: call.attributes.input_unsigned,
)
on_input("float_to_bool_is_tested_in_fp16", Kind.ZERO, "CAST", [F32], gives(BOOL)).does(
    "A value that underflows in fp16 is false.", changes.through(F16)
)
on_result("e5m2_resize_saturates_infinity", Kind.INFINITY, "RESIZE", [E5M2]).does(
    "The nearest value is widened, and comes back through a saturating conversion.",
    changes.saturate,
    only_if=lambda call: call.attributes.mode is ResizeMode.NEAREST,
)
