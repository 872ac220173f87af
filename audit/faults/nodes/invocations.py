"""Variables that lose their values between two invocations of a graph."""

from tosavec.audit.faults.record import Kind, instead
from tosavec.operators.execution.invocations import is_between_invocations

instead("variable_forgotten_between_invocations", Kind.STATE, "VARIABLE_WRITE").does(
    "Each invocation starts from the initial value again.",
    lambda call, x: call.output.data,
    only_if=is_between_invocations,
)
