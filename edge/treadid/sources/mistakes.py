"""What may be wrong with a plate's inputs, and what one contact says of each possibility.

Each simple mistake in the wiring is undone in turn. If that makes the contact more like a walk, it
is evidence of the mistake. Odd movements mislead this little, because no swap mends them.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from treadid import core
from treadid.plates import to_floor
from treadid.sampling import stillness
from treadid.sampling.stillness import LEAST_STEP_N
from treadid.signals import FZ, ChannelSet, Floats
from treadid.sources import mechanics
from treadid.sources.contacts import Spell
from treadid.sources.converter import Converter, named
from treadid.sources.mechanics import Gist
from treadid.sources.warp import WarpLaw

WHOLE_S = (stillness.LEAST_STANCE_S, 1.5)  # a contact that may be all of one stance
ONE_STANCE_S = 0.8  # a longer contact may hold a finished step as well
BEARING, LIFTED = 0.6, 0.25  # shares of a contact's peak
NONSENSE = 5.0  # the impossibility that counts even if no single mistake explains it
DEAD_EXPLAINS = 0.8  # of a misfit, so that a swap which mends it all is the likelier cause
RESTING_EVIDENCE = (
    0.7  # a sound Mz rests in mid-stance too, if the foot is central and does not twist
)
PAIR_EVIDENCE = 0.6  # the other foot may be another walker's, so one pair proves nothing


@dataclass(frozen=True)
class Mistake:
    kind: Literal["dead", "inverted", "swapped", "turned", "unexplained"]
    inputs: tuple[int, ...] = ()  # from 0

    def __str__(self) -> str:
        if self.kind == "turned":
            return "steps point away from the way the walker went"
        if self.kind == "unexplained":
            return "the loads cannot come from a walk"
        state = "dead or stuck" if self.kind == "dead" else self.kind
        return f"{named(self.inputs)} {'are' if self.inputs[1:] else 'is'} {state}"


class Suspects:
    """The mistakes that one plate may have. Evidence of 1 is clear, and of -1 rules out."""

    def __init__(self, converter: Converter, index: int) -> None:
        self._plate = converter.layout.plates[index]
        self._inputs = own = np.flatnonzero(converter.newtons[index])
        self._newtons = converter.newtons[index, own]
        matrix = converter.matrix[6 * index : 6 * index + 6]
        # A stream of loads has no wires to cross between its plates.
        within = np.flatnonzero(converter.newtons.any(axis=0)) if converter.wired else own
        undone = list(rewirings(matrix.shape[1], own.tolist(), within.tolist()))
        turns = [-to_floor(quarters * np.pi / 2, z_down=False) for quarters in (1, 2, 3)]

        def readings(rows: Floats, turned: list[Floats]) -> Floats:
            rewired = [rows[:, order] * signs for _, order, signs in undone]
            return np.array([rows, *rewired, *turned]).transpose(0, 2, 1)

        self._to_loads = readings(matrix, [turn @ matrix for turn in turns])
        self._warp = WarpLaw.of(matrix[:, own], self._plate)
        if self._warp:
            cells = np.diag(matrix[FZ])[own]
            self._to_cells = readings(cells, [cells] * len(turns))
        mendable = [mistake for mistake, *_ in undone] + [Mistake("turned")] * len(turns)
        self._foreign = np.array([not set(each.inputs) <= set(own) for each in mendable])
        dead = [Mistake("dead", (channel,)) for channel in own.tolist()]
        self.mistakes = [*dead, *mendable, Mistake("unexplained")]

    def is_wheeled(self, contact: Spell) -> bool:
        return stillness.is_wheeled(contact.counts @ self._to_loads[0], contact.seconds)

    def is_half_done(self, contact: Spell) -> bool:
        """Whether it is a step still in its course, which has no part in any outcome yet."""
        fz_n = contact.counts @ self._to_loads[0, :, FZ]
        bearing = bool(fz_n[-1] > max(LIFTED * fz_n.max(), core.THRESHOLD_N))
        return bearing and contact.seconds < ONE_STANCE_S

    def evidence(self, contact: Spell) -> tuple[Floats, Gist | None]:
        """Return the evidence on `mistakes`, and the contact's gist if it may be one stance."""
        loads = contact.counts @ self._to_loads
        fz_n = loads[0, :, FZ]
        dead = self._deadness(contact, fz_n)
        if contact.saturated:  # a clipped reading obeys no law
            return np.pad(dead, (0, len(loads))), None
        lifted = contact.over or fz_n[-1] < LIFTED * fz_n.max()
        whole = lifted and WHOLE_S[0] <= contact.seconds <= WHOLE_S[1] and fz_n.max() > LEAST_STEP_N
        stride = Gist.of(loads, self._plate) if whole else None
        impossible = mechanics.impossibility(loads, self._plate)
        misfits = [np.log2(1 + impossible)]
        if self._warp:
            warped = self._warp.misfit(contact.counts @ self._to_cells, learn=contact.over)
            misfits[0] += np.log2(1 + warped)
        if self._plate.channels is ChannelSet.SIX_AXIS:
            misfits.append(mechanics.twist(loads))
            if stride:
                misfits.append(mechanics.askew(stride))
        mended = mending(np.array(misfits))
        # Another plate's input only comes into question once something is wrong here.
        mended[self._foreign] = np.minimum(mended[self._foreign], max(misfits[0][0], dead.max()))
        if dead.max() > 0:  # no swap within the plate brings a still input to life
            mended[~self._foreign] = np.minimum(mended[~self._foreign], 0)
        dead[dead > 0] = np.maximum(DEAD_EXPLAINS * misfits[0][0], dead[dead > 0])
        return np.concatenate([dead, mended, [1 if impossible[0] > NONSENSE else -1]]), stride

    def pair_evidence(self, stride: Gist, other: Gist, first: bool) -> Floats:
        """Return what the other foot's step adds, taking that as it is wired."""
        mended = mending(mechanics.out_of_step(stride, other.as_wired(), first, self._plate))
        return np.pad(
            PAIR_EVIDENCE * np.clip(mended, -1, 1) * ~self._foreign, (len(self._inputs), 1)
        )

    def _deadness(self, contact: Spell, fz_n: Floats) -> Floats:
        counts = contact.counts[:, self._inputs]
        peak_n = (np.abs(counts) @ self._newtons).max()
        moved = stillness.movement(counts)
        least = stillness.least_movement(contact.noise[self._inputs], self._newtons, peak_n)
        telling = stillness.must_move_inputs(contact.seconds, peak_n)
        deadness = np.where(moved <= least, float(telling), -1.0)
        if fz_n.max() > LEAST_STEP_N:
            # In mid-stance the other foot is in the air, so a wire from its plate is still too.
            first, last = np.flatnonzero(fz_n > BEARING * fz_n.max())[[0, -1]]
            share, margin = (last - first) / len(fz_n), (last - first) // 5
            if WHOLE_S[0] / 2 < share * contact.seconds < WHOLE_S[1]:
                middle = counts[first + margin : last - margin]
                rests = np.sqrt((middle**2).mean(axis=0)) <= least
                deadness[rests & (moved > least)] = RESTING_EVIDENCE
        return deadness


def mending(misfits: Floats) -> Floats:
    """Return what undoing each mistake gains, from (laws, readings), by the laws that can tell."""
    return np.nansum(misfits[:, :1] - misfits[:, 1:], axis=0)


def rewirings(
    channels: int, own: list[int], within: list[int]
) -> Iterator[tuple[Mistake, NDArray[np.intp], Floats]]:
    """Yield each mistake, with the order and the signs of the channels that would undo it."""
    order, signs = np.arange(channels), np.ones(channels)
    for inputs in dict.fromkeys([*((channel,) for channel in own), tuple(own)]):
        yield Mistake("inverted", inputs), order, np.where(np.isin(order, inputs), -signs, signs)
    for one, other in itertools.combinations(within, 2):
        if one in own or other in own:
            swapped = order.copy()
            swapped[[one, other]] = other, one
            yield Mistake("swapped", (one, other)), swapped, signs
