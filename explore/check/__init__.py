"""Says whether an implementation runs a model right, and if not, which layers it gets wrong.

`subject` cuts pieces out of the model, and `bench` runs many of them at a time. `search` decides
which to run, or `dumps` which to grade, and both write in a `ledger`. `drift` and `casts` measure
what no bound can, `shapes` tries the shape operators, `narrowing` bisects, and `proofs` shrinks
each finding to a test.
"""
