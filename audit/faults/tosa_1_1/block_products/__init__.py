"""Faults in MATMUL_T and the convolutions, where an operand is block-scaled."""
