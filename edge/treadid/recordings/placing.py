"""From a table to a stream."""

from dataclasses import replace

import numpy as np

from treadid.recordings import assembly, geometry, limits
from treadid.recordings.assembly import Axes, Placed
from treadid.recordings.cells import tiles_of
from treadid.recordings.channels import force_of, wire
from treadid.recordings.derived import without_derived
from treadid.recordings.failed import without_dead
from treadid.recordings.options import FileReading
from treadid.recordings.stream import Saturation, Stream, stream_of
from treadid.recordings.table import ForceTable
from treadid.recordings.wiring import ColumnWiring
from treadid.signals import FZ


def stream_table(
    table: ForceTable, reading: FileReading, saturation: Saturation = lambda values: None
) -> Stream:
    rate_hz, excerpt = reading.rate_hz(table.rate_hz), table.samples.excerpt
    limits.check_rate(rate_hz)
    vertical_n = [force_of(plate, reading.options).of(excerpt)[:, FZ] for plate in table.plates]
    layout = tiles_of(table.plates, np.column_stack(vertical_n), reading)
    wirings, up = wire(layout, excerpt, table.in_newtons, reading)
    wirings = [
        without_dead(wiring, excerpt, up, rate_hz, reading) if reading.options.wants(at) else wiring
        for at, wiring in enumerate(wirings)
    ]
    if table.handmade and not len(reading.options.plates):
        kept = without_derived(wirings, excerpt, up)
        for number in (at + 1 for at, wiring in enumerate(wirings) if wiring not in kept):
            reading.note(
                f"Force {number} of {len(wirings)} is a copy or the sum of others, so it is "
                "skipped as no plate (--plates)."
            )
        wirings = kept
    if table.corners_m:
        placed = _by_corners(table, wirings, reading)
    else:
        only_tiles = layout[0].cells and not any(wiring.has_shear for wiring in wirings)
        axes = Axes.LAB if only_tiles else table.axes  # a tile's axes are our own
        placed = assembly.assemble(wirings, excerpt, up, axes, reading)
    stream = stream_of(table.samples, rate_hz, placed, reading, saturation)
    return replace(stream, first_time_s=table.start_s or 0.0)


def _by_corners(table: ForceTable, wirings: list[ColumnWiring], reading: FileReading) -> Placed:
    excerpt = table.samples.excerpt
    floor = geometry.floor_under(np.array(table.corners_m), z_up_votes=1, reading=reading)
    outlines = {
        at: geometry.outline_of(corners, floor) for at, corners in enumerate(table.corners_m)
    }
    if table.axes is not Axes.LAB:
        # A plate reports the force applied to it, which is the opposite of its reaction.
        own = [assembly.about_origin(wiring, excerpt)[0].then(-np.eye(6)) for wiring in wirings]
        turned = geometry.onto_floor(dict(enumerate(own)), outlines, excerpt, reading)
        return [(outline.plate, turned[at]) for at, outline in outlines.items()]
    placed = []
    for outline, in_lab in zip(outlines.values(), wirings, strict=True):
        wiring, pivot_m = assembly.about_origin(in_lab.turned(floor), excerpt)
        if pivot_m is not None or wiring.moment is None:
            wiring = assembly.about_centre(wiring, np.array(outline.plate.centre_m or (0.0, 0.0)))
        placed.append((outline.plate, wiring))
    return placed
