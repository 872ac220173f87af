"""The flags that the tests of sweeps share."""

import numpy as np

NOT = "--op", "bitwise_not", "--dtype", "int16", "--chunk", 4096
EVERY_INT16 = list(range(-32768, 32768))


def backend(name, **options):
    flags = [f"--backend-option={key}={value}" for key, value in options.items()]
    return "--backend", f"sweepers:{name}", *flags


def seen(log):
    return np.fromfile(log, np.int16).tolist()


def attributes(**values):
    return [f"--attribute={name}={value}" for name, value in values.items()]


def rescale(dtype, to, **values):
    halving = {"scale32": "true", "rounding_mode": "single_round", "multiplier": 1 << 30}
    return "--op", "rescale", "--dtype", dtype, "--to", to, *attributes(**halving | values)
