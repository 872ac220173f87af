"""Faults in the matrix products and convolutions of types that are not block-scaled."""
