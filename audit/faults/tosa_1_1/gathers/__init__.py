"""Faults in the gathers and SCATTER of types that are not block-scaled."""
