"""Faults in what TOSA 1.1 adds or changes."""
