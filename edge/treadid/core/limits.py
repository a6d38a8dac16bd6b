"""The C core's limits that Python needs too. csrc/floor_limits.h sets and explains them."""

from treadid.core._native import lib
from treadid.errors import TreadidError

THRESHOLD_N: float = float(lib.THRESHOLD_N)
MARGIN_S: float = lib.MARGIN_MS / 1000
MIN_RATE_HZ: float = lib.MIN_RATE_HZ
MAX_RATE_HZ: float = lib.MAX_RATE_HZ
LARGEST_LOAD_N: float = lib.LARGEST_LOAD_N
LIGHTEST_WALKER_N: float = lib.LIGHTEST_WALKER_N
MAX_STANCE_S: float = lib.MAX_STANCE_S
LONGEST_FED_GAP_S: float = lib.LONGEST_FED_GAP_S
LEAST_WHEELED_M: float = lib.LEAST_WHEELED_M
COP_TRIM_SHARE: float = lib.COP_TRIM_SHARE


def check_rate(rate_hz: float) -> None:
    """Raise TreadidError if the core cannot work at this sampling rate."""
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise TreadidError(
            f"a rate of {rate_hz:g} Hz is not supported: "
            f"record at {MIN_RATE_HZ:g} to {MAX_RATE_HZ:g} Hz"
        )
