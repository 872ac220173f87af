"""Faults in the casts that are neither block-scaled nor of int64."""
