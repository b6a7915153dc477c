"""The user's own module, which has the name of one of rlsweep's packages."""

import numpy as np


def distance(drift, seed):
    return np.random.default_rng(seed).normal(drift, size=100).sum()
