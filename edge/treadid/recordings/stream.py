"""A recording as a stream of blocks, and the last step of every reader that makes one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from treadid.errors import RecordingError
from treadid.plates import measured
from treadid.recordings import failed, limits, physics, plausible
from treadid.recordings.options import FileReading
from treadid.recordings.samples import Chunks, Samples, in_rows_of
from treadid.recordings.wiring import ColumnWiring
from treadid.signals import FZ, Block, Floats, Layout, Plate

_BLOCK_S, _MOST_BLOCK_VALUES = 10.0, 2**17

Saturation = Callable[[Floats], NDArray[np.bool_] | None]  # from the file's rows; (rows, plates)


@dataclass(frozen=True, eq=False)
class Stream:
    """A file that is being read. Iterating over it gives its blocks, once."""

    layout: Layout
    blocks: Iterator[Block]  # consecutive, of `block_rows` each but for a longer last one
    samples: int  # perhaps an estimate
    files: Sequence[Path] = ()  # if there is one for each plate
    # Every Guess is here from the start. Repairs are added as the blocks are read.
    notes: Sequence[str] = ()
    first_time_s: float = 0.0  # of the first sample, on the file's own clock

    def __iter__(self) -> Iterator[Block]:
        return self.blocks


def stream_of(
    samples: Samples,
    rate_hz: float,
    placed: Sequence[tuple[Plate, ColumnWiring] | None],
    reading: FileReading,
    saturation: Saturation = lambda values: None,
) -> Stream:
    """Check plates that are wired to the floor's axes. None stands for a plate that is not read."""
    limits.check_plates(len(placed), reading.options)
    wirings = {at: pair[1] for at, pair in enumerate(placed) if pair and reading.options.wants(at)}
    vertical = {at: wiring.loads(samples.excerpt)[:, FZ] for at, wiring in wirings.items()}
    if not any(np.isfinite(fz_n).any() for fz_n in vertical.values()):
        raise RecordingError("every force sample is blank or not a number. Export it again")
    if (saturated := saturation(samples.excerpt)) is not None:
        vertical = {at: np.where(saturated[:, at], np.nan, fz_n) for at, fz_n in vertical.items()}
    plausible.check(list(vertical.values()))
    signs = {at: physics.load_sign(fz_n) for at, fz_n in vertical.items()}
    # A plate that no one stood on cannot show what it measures, so it goes with the others.
    used = [at for at in wirings if signs[at]] or list(wirings)
    usual = max((wirings[at].channels for at in used), key=lambda kind: measured(kind).sum())
    plates = [
        replace(
            pair[0] if pair else Plate(), channels=wirings[at].channels if at in used else usual
        )
        for at, pair in enumerate(placed)
    ]
    for at, wiring in wirings.items():
        # Loads that were applied to the plate become its reaction.
        wirings[at] = wiring.then(np.diag(measured(plates[at].channels)) * (signs[at] or 1))
        if signs[at]:
            failed.note_lost(at, wiring.declared, wiring.channels, reading)
        by_point = wiring.point and wiring.has_shear and not wiring.moment
        if at in used and (by_point or wiring.lacking is not None) and not wiring.torque:
            reading.note(
                f"Plate {at + 1} has no Mz, so its free moment is taken as zero (--channels)."
            )
    layout = Layout(float(rate_hz), tuple(plates))
    return Stream(layout, _blocks(samples.chunks(), layout, wirings, saturation), samples.count)


def block_rows(layout: Layout) -> int:
    """Return the length of a block: enough for whole steps, and little memory."""
    return min(round(_BLOCK_S * layout.rate_hz), _MOST_BLOCK_VALUES // (6 * len(layout.plates)))


def _blocks(
    chunks: Chunks, layout: Layout, wirings: dict[int, ColumnWiring], saturation: Saturation
) -> Iterator[Block]:
    first = 0
    for values in in_rows_of(block_rows(layout), chunks):
        loads = np.zeros((len(values), len(layout.plates), 6))
        for plate, wiring in wirings.items():
            loads[:, plate] = wiring.loads(values)
        if not (finite := np.isfinite(loads)).all():
            loads[~finite.all(axis=2)] = np.nan
        yield Block(layout, first, loads, saturation(values))
        first += len(values)
