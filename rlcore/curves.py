"""The bins of a learning curve."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

EVEN_BINS = 40


@cache
def bin_edges(budget: int) -> tuple[int, ...]:
    """The last episode of each bin. Bins start narrow, so that a run which stops early still has a curve."""
    even = -(-budget // EVEN_BINS)
    edges = [1]
    while edges[-1] < budget:
        last = edges[-1]
        wider = last + (last + 1) // 2
        edges.append(min(budget, wider if wider < 2 * even else (last // even + 1) * even))
    return tuple(edges)


def open_edges(episodes: int) -> NDArray[np.int64]:
    """Bins that cover this many episodes, and are the same for runs of any length: each is an eighth further on."""
    edges = [1]
    while edges[-1] < episodes:
        edges.append(edges[-1] + max(1, edges[-1] // 8))
    return np.array(edges, np.int64)
