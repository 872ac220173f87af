"""Runs random tests for a time or a count.

`search` runs them, and `tally` counts the results and keeps a few of each kind. `known` sets aside
what an expectation file lists, and `findings` shrinks one example of each distinct failure.
"""
