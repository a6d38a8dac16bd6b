"""A file's numbers: an excerpt that shows what they mean, and all of them a chunk at a time.

Units, axes and signs show only while someone is on a plate. So the excerpt is the opening of the
file, which is all of a short one, and for each plate that is empty there, its first step.

A recording as a stream of blocks, and the last step of every reader that makes one.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from treadid.errors import RecordingError
from treadid.plates import measured
from treadid.recordings import limits, mending, physics
from treadid.recordings.limits import block_rows
from treadid.recordings.options import FileReading
from treadid.recordings.wiring import ColumnWiring, Vector
from treadid.signals import FZ, Block, Floats, Layout, Plate

CHUNK_VALUES = 2**16
_OPENING_VALUES, _OPENING_ROWS = 2**19, 2**16  # rows too, as even one column gives six loads
_GLANCE = 8  # looking for a step, parse one row in so many
_STEPPED_N = 200.0
_STEP_PIECES = 5  # in a row, so that they hold all of a step even if the file is wide and fast

Chunks = Iterator[Floats]
# Parses every n-th row of one stretch of the file. To pass over a piece costs little.
Piece = Callable[[int], Floats]


@dataclass(frozen=True, eq=False)
class Samples:
    excerpt: Floats  # (rows, columns)
    opening: int  # how many of those rows are the file's first
    count: int  # of all rows; for a long text file, an estimate
    chunks: Callable[[], Chunks]

    def through(self, stage: Callable[[Chunks], Chunks]) -> "Samples":
        """Pass the chunks through a stage. For a short file it runs, and raises, at once."""
        if self.count > self.opening:
            chunks = self.chunks
            return replace(self, chunks=lambda: stage(chunks()))
        staged = list(stage(self.chunks()))
        return replace(self, chunks=lambda: iter(staged))


def survey(pieces: Callable[[], Iterator[Piece]], forces: Sequence[Vector], count: int) -> Samples:
    """Take the excerpt. `forces` gives each plate's force, in newtons as far as the file says."""
    unread, parsed = pieces(), []
    for piece in unread:
        parsed.append(piece(1))
        rows = sum(map(len, parsed))
        if rows > _OPENING_ROWS or rows * parsed[0].shape[1] > _OPENING_VALUES:
            break
    opening = np.concatenate(parsed)
    if (following := next(unread, None)) is None:
        return of_array(opening)
    later = _first_steps(itertools.chain([following], unread), forces, opening)
    excerpt = np.concatenate([opening, *(piece(1) for piece in later)])

    def chunks() -> Chunks:
        # The opening is parsed again, so that the excerpt can be let go while the file is read.
        return (piece(1) for piece in pieces())

    return Samples(excerpt, len(opening), max(count, len(opening) + 1), chunks)


def of_array(values: Floats) -> Samples:
    parts = max(values.size // CHUNK_VALUES, 1)
    return Samples(values, len(values), len(values), lambda: iter(np.array_split(values, parts)))


def _first_steps(pieces: Iterator[Piece], forces: Sequence[Vector], opening: Floats) -> list[Piece]:
    """Return each plate's first piece with a step, or else its heaviest, and a few after it."""
    heaviest_n = [_load_n(force, opening) for force in forces]
    chosen: dict[int, dict[int, Piece]] = {}
    for number, piece in enumerate(pieces):
        unfinished = [kept for kept in chosen.values() if len(kept) < _STEP_PIECES]
        for kept in unfinished:
            kept[number] = piece
        if not (wanting := [at for at, load_n in enumerate(heaviest_n) if load_n < _STEPPED_N]):
            if not unfinished:
                break
            continue
        glance = piece(_GLANCE)
        for plate in wanting:
            if (load_n := _load_n(forces[plate], glance)) > 2 * heaviest_n[plate]:
                chosen[plate] = {number: piece}
            heaviest_n[plate] = max(heaviest_n[plate], load_n)
    by_number = {number: piece for kept in chosen.values() for number, piece in kept.items()}
    return [by_number[number] for number in sorted(by_number)]


def _load_n(force: Vector, values: Floats) -> float:
    """Return the greatest change of force that lasts two rows, as a spike does not."""
    if len(values) < 2:
        return 0.0
    force_n = np.nan_to_num(values[:, force.columns], posinf=0, neginf=0) @ force.weights
    change_n = np.abs(force_n - np.median(force_n[:: len(values) // 100 + 1], axis=0))
    return float(np.minimum(change_n[1:], change_n[:-1]).max())


def in_rows_of(rows: int, chunks: Chunks) -> Chunks:
    """Yield the same samples, so many at a time. The last chunk also takes those left over."""
    held: list[Floats] = []
    for chunk in chunks:
        held.append(chunk)
        if sum(map(len, held)) >= 2 * rows:
            values = np.concatenate(held)
            *whole, rest = np.split(values, range(rows, len(values) - rows + 1, rows))
            held = [rest]
            yield from whole
    if any(map(len, held)):
        yield np.concatenate(held)


def side_by_side(files: Sequence[Samples]) -> Samples:
    """Join the columns of files that cover the same samples."""
    rows = max(len(file.excerpt) for file in files)
    padded = [
        np.pad(file.excerpt, [(0, rows - len(file.excerpt)), (0, 0)], constant_values=np.nan)
        for file in files
    ]

    def chunks() -> Chunks:
        unread = [file.chunks() for file in files]
        heads = [next(stream, None) for stream in unread]
        while all(head is not None for head in heads):
            parts = [head for head in heads if head is not None]
            shared = min(map(len, parts))
            yield np.hstack([part[:shared] for part in parts])
            heads = [
                part[shared:] if len(part) > shared else next(stream, None)
                for part, stream in zip(parts, unread, strict=True)
            ]
        if any(head is not None for head in heads):
            raise unlike_members(len(files))

    opening, count = min(file.opening for file in files), max(file.count for file in files)
    return Samples(np.hstack(padded), opening, count, chunks)


def unlike_members(count: int) -> RecordingError:
    return RecordingError(
        f"the {count} files of its set differ in rate or length, or begin at different times. "
        "Export them together, or give --alone"
    )


def with_gaps(values: Floats, numbers: np.ndarray, first: int) -> Chunks:
    """Yield samples from `first` on: the rows at their numbers, and NaN where there is none."""
    if numbers[-1] - first == len(values) - 1:
        yield values
        return
    rows = CHUNK_VALUES // values[0].size + 1
    for start in range(first, numbers[-1] + 1, rows):
        spaced = np.full((min(rows, numbers[-1] + 1 - start), *values.shape[1:]), np.nan)
        present = slice(*np.searchsorted(numbers, [start, start + rows]))
        spaced[numbers[present] - start] = values[present]
        yield spaced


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
    physics.check_forces(list(vertical.values()))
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
            mending.note_lost(at, wiring.declared, wiring.channels, reading)
        by_point = wiring.point and wiring.has_shear and not wiring.moment
        if at in used and (by_point or wiring.lacking is not None) and not wiring.torque:
            reading.note(
                f"Plate {at + 1} has no Mz, so its free moment is taken as zero (--channels)."
            )
    layout = Layout(float(rate_hz), tuple(plates))
    return Stream(layout, _blocks(samples.chunks(), layout, wirings, saturation), samples.count)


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
