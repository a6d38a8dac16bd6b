"""The binding of the C core, and the only package that touches cffi.

Its modules follow a sample's way: `wire` gives loads, `detector` finds each foot's contact, `shape`
measures it, and `curves` filters and resamples it. `limits` has the C constants that Python needs.
csrc/treadid.h declares all that they call.
"""

from treadid.core.curves import CUTOFF_HZ, FRAMES, Stance, normalise
from treadid.core.detector import Change, Contact, ContactFlag, Landing, StanceDetector, is_placed
from treadid.core.limits import (
    COP_TRIM_SHARE,
    LARGEST_LOAD_N,
    LEAST_WHEELED_M,
    LIGHTEST_WALKER_N,
    MARGIN_S,
    MAX_RATE_HZ,
    MAX_STANCE_S,
    MIN_RATE_HZ,
    THRESHOLD_N,
)
from treadid.core.shape import Shape, measure, share_seen, turn, wheeled_m
from treadid.core.wire import (
    Description,
    FrameDecoder,
    LinkStats,
    Samples,
    Status,
    calibrate,
    encode_description,
    encode_samples,
    encode_status,
)

__all__ = [
    "COP_TRIM_SHARE",
    "CUTOFF_HZ",
    "FRAMES",
    "LARGEST_LOAD_N",
    "LEAST_WHEELED_M",
    "LIGHTEST_WALKER_N",
    "MARGIN_S",
    "MAX_RATE_HZ",
    "MAX_STANCE_S",
    "MIN_RATE_HZ",
    "THRESHOLD_N",
    "Change",
    "Contact",
    "ContactFlag",
    "Description",
    "FrameDecoder",
    "Landing",
    "LinkStats",
    "Samples",
    "Shape",
    "Stance",
    "StanceDetector",
    "Status",
    "calibrate",
    "encode_description",
    "encode_samples",
    "encode_status",
    "is_placed",
    "measure",
    "normalise",
    "share_seen",
    "turn",
    "wheeled_m",
]
