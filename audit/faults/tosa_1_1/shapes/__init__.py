"""Faults in the shape operators."""
