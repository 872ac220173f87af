"""Faults in int64, most of them on a machine with words of 32 bits."""
