"""Faults in the casts to block-scaled types."""
