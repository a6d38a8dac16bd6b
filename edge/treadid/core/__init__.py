"""The binding of the C core: the only package that touches cffi."""

from treadid.core.curves import FRAMES, Stance, normalise
from treadid.core.detector import Change, Contact, ContactFlag, Landing, StanceDetector, is_placed
from treadid.core.limits import MARGIN_S, MAX_RATE_HZ, MAX_STANCE_S, MIN_RATE_HZ, THRESHOLD_N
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
    "FRAMES",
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
