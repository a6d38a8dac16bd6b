"""A recording as a stream of blocks, and the last step of every reader that makes one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from treadid.errors import RecordingError
from treadid.recordings import limits, physics, plausible
from treadid.recordings.options import FileReading
from treadid.recordings.samples import Samples
from treadid.recordings.wiring import ColumnWiring
from treadid.signals import FZ, Block, ChannelSet, Floats, Layout, Plate

MEASURED_LOADS = {
    ChannelSet.SIX_AXIS: [1, 1, 1, 1, 1, 1],
    ChannelSet.FORCES: [1, 1, 1, 0, 0, 0],
    ChannelSet.FZ_COP: [0, 0, 1, 1, 1, 0],
    ChannelSet.FZ: [0, 0, 1, 0, 0, 0],
}

Saturation = Callable[[Floats], NDArray[np.bool_] | None]  # from the file's rows; (rows, plates)


@dataclass(frozen=True, eq=False)
class Stream:
    """A file that is being read. Iterating over it gives its blocks, once."""

    layout: Layout
    blocks: Iterator[Block]  # consecutive, and none empty
    samples: int  # perhaps an estimate
    files: Sequence[Path] = ()  # if there is one for each plate
    # Every Guess is here from the start. Repairs are added as the blocks are read.
    notes: Sequence[str] = ()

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
    limits.check_rate(rate_hz)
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
    usual = max((wirings[at].channels for at in used), key=lambda kind: sum(MEASURED_LOADS[kind]))
    plates = [
        replace(
            pair[0] if pair else Plate(), channels=wirings[at].channels if at in used else usual
        )
        for at, pair in enumerate(placed)
    ]
    for at, wiring in wirings.items():
        # Loads that were applied to the plate become its reaction.
        measured = np.diag(MEASURED_LOADS[plates[at].channels])
        wirings[at] = wiring.then(measured * float(signs[at] or 1))
        by_point = wiring.point and wiring.has_shear and not wiring.moment
        if at in used and (by_point or wiring.lacking is not None) and not wiring.torque:
            reading.note(
                f"Plate {at + 1} has no Mz, so its free moment is taken as zero (--channels)."
            )
    layout = Layout(float(rate_hz), tuple(plates))
    return Stream(layout, _blocks(samples, layout, wirings, saturation), samples.count)


def _blocks(
    samples: Samples, layout: Layout, wirings: dict[int, ColumnWiring], saturation: Saturation
) -> Iterator[Block]:
    first = 0
    for values in filter(len, samples.chunks()):
        loads = np.zeros((len(values), len(layout.plates), 6))
        for plate, wiring in wirings.items():
            loads[:, plate] = wiring.loads(values)
        if not (finite := np.isfinite(loads)).all():
            loads[~finite.all(axis=2)] = np.nan
        yield Block(layout, first, loads, saturation(values))
        first += len(values)
