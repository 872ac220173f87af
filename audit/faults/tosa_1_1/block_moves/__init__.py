"""Faults in the operators that hold, move, resize or measure block-scaled tensors."""
