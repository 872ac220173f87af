"""A second set of guards and faults, which the sampler was not tuned on."""
