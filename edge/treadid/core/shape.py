"""The measurements that the quality gate judges a contact by."""

from dataclasses import dataclass, fields
from struct import Struct

import numpy as np

from treadid.core._native import ffi, lib
from treadid.core.detector import Contact
from treadid.signals import Floats


@dataclass(slots=True)
class Shape:
    """A contact's measurements. `tid_shape` in csrc/treadid.h describes each, in this order."""

    forward_x: float
    forward_y: float
    advance_m: float
    rightward: float
    thrust: float
    second_braking: float
    peak_n: float
    crest_at: float
    crest_n: float
    mean_n: float
    support_n: float
    balance: float
    push_off: float
    hump: float
    onset: float
    release: float
    jump_in: float
    jump_out: float
    other_load: float
    lasting_other_load: float
    nearby_peak_n: float
    has_dropout: bool
    clipped: bool
    centre_x_m: float
    centre_y_m: float
    roll_m: float
    length_m: float
    width_m: float
    wheeled_m: float
    edge_m: float
    centre_edge_m: float
    edge_share: float
    room_behind_m: float
    room_ahead_m: float
    toe_gap_m: float


# Unpacking the C struct's bytes in one call is quicker than reading its fields one by one.
_SHAPE = Struct("".join("?" if field.type is bool else "d" for field in fields(Shape)))
_DOUBLES = ffi.typeof("double[]")


def measure(contact: Contact, rate_hz: float) -> Shape:
    """Measure a contact's stance. Distances to an edge are infinite where none can be known."""
    rows = _stance_rows(contact)
    loads = contact.loads[rows]
    shape = ffi.new("tid_shape *")
    lib.tid_measure(
        ffi.from_buffer(_DOUBLES, loads),
        ffi.from_buffer(_DOUBLES, contact.nearby_fz_n[rows]),
        len(loads),
        rate_hz,
        contact.floor,
        shape,
    )
    return Shape(*_SHAPE.unpack(ffi.buffer(shape)))


def wheeled_m(loads: Floats) -> float:
    """Return a shape's `wheeled_m` for any loads, (samples >= 1, 6)."""
    buffer = ffi.from_buffer(_DOUBLES, np.ascontiguousarray(loads, np.float64))
    return float(lib.tid_wheeled_m(buffer, len(loads)))


def share_seen(part: Contact, whole: Contact, forward: tuple[float, float]) -> float:
    """Return the share of its stance in which the floor bore all of a foot that hangs over an edge.

    A positive share counts from the start, and a negative one back from the end. `whole` is the
    walker's other foot, which points `forward`.
    """
    one, other = part.loads[_stance_rows(part)], whole.loads[_stance_rows(whole)]
    buffers = ffi.from_buffer(_DOUBLES, one), len(one), ffi.from_buffer(_DOUBLES, other)
    return float(lib.tid_share_seen(*buffers, len(other), part.floor, forward))


def turn(loads: Floats, forward_x: float, forward_y: float) -> Floats:
    """Return loads, (samples, 6), in the frame whose y axis is the given unit vector."""
    turned = np.empty(loads.shape)
    lib.tid_turn(
        ffi.from_buffer(_DOUBLES, np.ascontiguousarray(loads, np.float64)),
        loads.size // 6,
        forward_x,
        forward_y,
        ffi.from_buffer(_DOUBLES, turned),
    )
    return turned


def _stance_rows(contact: Contact) -> slice:
    """Return the rows of a contact's loads that lie between its margins."""
    return slice(
        contact.start_sample - contact.first_sample, contact.end_sample - contact.first_sample
    )
