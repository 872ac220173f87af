"""Implementations under test: backends, the run loop, expectations, shrink, sweep and audit."""
