"""Faults in the casts from block-scaled types."""
