"""Prints docs/operators.md."""

from tosavec.generator.coverage.operators import page

print(page(), end="")
