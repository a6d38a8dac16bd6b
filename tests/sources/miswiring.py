"""Ways to spoil a floor's readings, (samples, inputs), in place. Inputs count from 0."""

import numpy as np


def dead(*inputs):
    def rewire(counts):
        counts[:, inputs] = np.random.default_rng(0).normal(40, 0.3, (len(counts), len(inputs)))

    return rewire


def inverted(*inputs):
    def rewire(counts):
        counts[:, inputs] *= -1

    return rewire


def swapped(one, other):
    def rewire(counts):
        counts[:, [one, other]] = counts[:, [other, one]]

    return rewire
