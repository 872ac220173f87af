"""Faults in the adaptive pools."""
