"""Endless random tests.

`stream` numbers them, and takes each from one of the `subjects`. For an operator, `calls` and
`windows` make `choices` from the `domains`, which `device` narrows, and `data` fills the tensors.
`block_graphs` grows the graphs that have block-scaled tensors.
"""
