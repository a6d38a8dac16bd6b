"""Splits loaded samples into rough contacts, for the checks that run before steps are found.

Steps are found by `core.StanceDetector` alone, which needs a true Fz in newtons. A file reader that
is still working out signs and units has none, and a guard that looks for a dead channel cannot
trust it. Each marks the loaded samples in its own way, and this module makes contacts of them.
"""

import numpy as np
from numpy.typing import NDArray


def split_contacts(
    rows: NDArray[np.intp], most_apart: float = 1, limit: int | None = None
) -> list[NDArray[np.intp]]:
    """Split the rising indexes of loaded rows wherever two are more than `most_apart` apart.

    With a `limit`, only that many contacts are returned, which is quicker on a noisy signal.
    """
    starts = np.flatnonzero(np.diff(rows) > most_apart)[:limit] + 1
    return np.split(rows, starts)[:limit] if len(rows) else []
