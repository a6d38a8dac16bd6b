"""From a file's raw numbers (`Samples`) to blocks of loads (`Stream`), in bounded memory.

Units, axes and signs can be worked out only from samples in which someone is on a plate. So a
reader first takes an excerpt: the opening of the file, which is all of a short file, and the first
step on each plate that stays empty during the opening. It wires the plates by that excerpt, and
`stream_of` applies the wirings to the whole file, a chunk at a time.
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
from treadid.recordings.options import FileReading
from treadid.recordings.wiring import ColumnWiring, Vector
from treadid.signals import FZ, Block, Floats, Layout, Plate

CHUNK_VALUES = 2**16  # about how many numbers are handled at once
_OPENING_VALUES = 2**19  # about how many numbers the opening holds
_OPENING_ROWS = 2**16  # its rows are limited too, because even one column becomes six loads
_SEARCH_STRIDE = 8  # the search for a step parses only one row in this many
_STEPPED_N = 200.0  # a change of force this large counts as a step
_STEP_PIECES = 5  # this many consecutive pieces hold a whole step, even in a wide and fast file

Chunks = Iterator[Floats]  # each is (rows, columns)
# One stretch of a file, not yet parsed. Called with n, it parses and returns every n-th row.
Piece = Callable[[int], Floats]

# Given rows of the file, marks (rows, plates) where a converter was at its limit, if any was.
Saturation = Callable[[Floats], NDArray[np.bool_] | None]


@dataclass(frozen=True, eq=False)
class Samples:
    """A file's raw numbers: an excerpt to work out their meaning from, and all in chunks."""

    excerpt: Floats  # (rows, columns)
    opening: int  # how many rows of the excerpt come from the start of the file
    count: int  # how many rows the file has; for a long text file, an estimate
    chunks: Callable[[], Chunks]

    def through(self, stage: Callable[[Chunks], Chunks]) -> "Samples":
        """Return the samples with their chunks passed through a stage, such as filling gaps.

        For a short file the stage runs at once, so that its errors and notes come when the file is
        opened.
        """
        if self.count > self.opening:
            chunks = self.chunks  # a closure over `self` would keep the excerpt in memory
            return replace(self, chunks=lambda: stage(chunks()))
        staged = list(stage(self.chunks()))
        return replace(self, chunks=lambda: iter(staged))


@dataclass(frozen=True, eq=False)
class Stream:
    """A file that is being read. Iterating over it gives its blocks, once."""

    layout: Layout
    blocks: Iterator[Block]  # consecutive, each `block_rows` long; the last may be longer
    samples: int  # how many the file has, or an estimate
    files: Sequence[Path] = ()  # the files that were joined, if there is one for each plate
    # Guesses are all noted on opening. Notes of repairs are added as the blocks are read.
    notes: Sequence[str] = ()
    first_time_s: float = 0.0  # of the first sample, on the file's own clock

    def __iter__(self) -> Iterator[Block]:
        return self.blocks


def take_excerpt(
    pieces: Callable[[], Iterator[Piece]], forces: Sequence[Vector], count: int
) -> Samples:
    """Return a file's samples, of which only the excerpt has been parsed so far.

    `forces` gives each plate's force from a row, in newtons as far as the file says. `count` is the
    number of rows, or an estimate of it.
    """
    unread, parsed = pieces(), []
    for piece in unread:
        parsed.append(piece(1))
        rows = sum(map(len, parsed))
        if rows > _OPENING_ROWS or rows * parsed[0].shape[1] > _OPENING_VALUES:
            break
    opening = np.concatenate(parsed)
    if (following := next(unread, None)) is None:
        return samples_of_array(opening)
    later = _first_steps(itertools.chain([following], unread), forces, opening)
    excerpt = np.concatenate([opening, *(piece(1) for piece in later)])

    def chunks() -> Chunks:
        # The opening is parsed again, so that the excerpt can be freed while the file is read.
        return (piece(1) for piece in pieces())

    return Samples(excerpt, len(opening), max(count, len(opening) + 1), chunks)


def samples_of_array(values: Floats) -> Samples:
    """Return the samples of numbers that are all in memory, and so are their own excerpt."""
    chunks = np.array_split(values, max(values.size // CHUNK_VALUES, 1))
    return Samples(values, len(values), len(values), lambda: iter(chunks))


def stream_of(
    samples: Samples,
    rate_hz: float,
    placed: Sequence[tuple[Plate, ColumnWiring] | None],
    reading: FileReading,
    saturation: Saturation,
) -> Stream:
    """Return the stream of a file whose plates have been wired to the floor's axes.

    This is the last step of reading any format but .tread. It checks that the forces can be a
    person's, makes weight positive, and settles which channels each plate has. A None in `placed`
    stands for a plate that is not read.
    """
    limits.check_plates(len(placed), reading.options.plates)
    wirings = {at: pair[1] for at, pair in enumerate(placed) if pair and reading.options.wants(at)}
    vertical = {at: wiring.loads(samples.excerpt)[:, FZ] for at, wiring in wirings.items()}
    if not any(np.isfinite(fz_n).any() for fz_n in vertical.values()):
        raise RecordingError("every force sample is blank or not a number. Export it again")
    if (saturated := saturation(samples.excerpt)) is not None:
        vertical = {at: np.where(saturated[:, at], np.nan, fz_n) for at, fz_n in vertical.items()}
    physics.check_forces(list(vertical.values()))
    signs = {at: physics.load_sign(fz_n) for at, fz_n in vertical.items()}
    # A plate that no one stood on cannot show which channels work. Assume those of the best plate.
    used = [at for at in wirings if signs[at]] or list(wirings)
    usual = max((wirings[at].channels for at in used), key=lambda kind: measured(kind).sum())
    plates = [replace(pair[0] if pair else Plate(), channels=usual) for pair in placed]
    for at in used:
        plates[at] = replace(plates[at], channels=wirings[at].channels)
    for at, wiring in wirings.items():
        # If weight is negative, the file holds the loads applied to the plate. Negate them.
        wirings[at] = wiring.then(np.diag(measured(plates[at].channels)) * (signs[at] or 1))
        if signs[at]:
            mending.note_lost(at, wiring.declared, wiring.channels, reading)
        by_point = wiring.point and wiring.has_shear and not wiring.moment
        lacks_mz = (by_point or wiring.lacking is not None) and not wiring.torque
        if at in used and lacks_mz:
            reading.note(
                f"Plate {at + 1} has no Mz, so its free moment is taken as zero (--channels)."
            )
    layout = Layout(float(rate_hz), tuple(plates))
    return Stream(layout, _blocks(samples.chunks(), layout, wirings, saturation), samples.count)


def in_rows_of(rows: int, chunks: Chunks) -> Chunks:
    """Regroup the samples into chunks of `rows` rows. The last chunk also takes the remainder."""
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


def with_gaps(values: Floats, numbers: np.ndarray, first: int) -> Chunks:
    """Yield the samples from number `first` on. Each row goes at its number, and gaps are NaN."""
    if numbers[-1] - first == len(values) - 1:
        yield values
        return
    rows = CHUNK_VALUES // values[0].size + 1
    for start in range(first, numbers[-1] + 1, rows):
        spaced = np.full((min(rows, numbers[-1] + 1 - start), *values.shape[1:]), np.nan)
        present = slice(*np.searchsorted(numbers, [start, start + rows]))
        spaced[numbers[present] - start] = values[present]
        yield spaced


def _first_steps(pieces: Iterator[Piece], forces: Sequence[Vector], opening: Floats) -> list[Piece]:
    """Return the pieces that hold each plate's first step, or else its heaviest load."""
    heaviest_n = [_load_n(force, opening) for force in forces]
    chosen: dict[int, dict[int, Piece]] = {}  # by plate, then by the piece's number
    for number, piece in enumerate(pieces):
        unfinished = [kept for kept in chosen.values() if len(kept) < _STEP_PIECES]
        for kept in unfinished:
            kept[number] = piece
        if not (still_empty := [at for at, load_n in enumerate(heaviest_n) if load_n < _STEPPED_N]):
            if not unfinished:
                break
            continue
        sparse = piece(_SEARCH_STRIDE)
        for plate in still_empty:
            if (load_n := _load_n(forces[plate], sparse)) > 2 * heaviest_n[plate]:
                chosen[plate] = {number: piece}
            heaviest_n[plate] = max(heaviest_n[plate], load_n)
    by_number = {number: piece for kept in chosen.values() for number, piece in kept.items()}
    return [by_number[number] for number in sorted(by_number)]


def _load_n(force: Vector, values: Floats) -> float:
    """Return the greatest change of force that lasts two rows, which rules out a spike."""
    if len(values) < 2:
        return 0.0
    force_n = np.nan_to_num(values[:, force.columns], posinf=0, neginf=0) @ force.weights
    change_n = np.abs(force_n - np.median(force_n[:: len(values) // 100 + 1], axis=0))
    return float(np.minimum(change_n[1:], change_n[:-1]).max())


def _blocks(
    chunks: Chunks, layout: Layout, wirings: dict[int, ColumnWiring], saturation: Saturation
) -> Iterator[Block]:
    first = 0
    for values in in_rows_of(limits.block_rows(layout), chunks):
        loads = np.zeros((len(values), len(layout.plates), 6))
        for plate, wiring in wirings.items():
            loads[:, plate] = wiring.loads(values)
        if not (finite := np.isfinite(loads)).all():
            loads[~finite.all(axis=2)] = np.nan
        yield Block(layout, first, loads, saturation(values))
        first += len(values)
