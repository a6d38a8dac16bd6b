"""Watches the inputs of live plates, so that nobody is named from a failed one.

It looks for an input that is dead or stuck, and for loads that are physically impossible. Which
wire is swapped or reversed is for `treadid doctor` to find: see `checkup/wiring.py`.

Each contact gives evidence of a failure, from -1 (ruled out) to 1 (clear), and doubt is the running
sum. One contact with clear evidence is enough to reject its own crossing. Two make a fault, and
then every crossing is rejected until sound contacts have brought the doubt down again.
"""

from collections.abc import Callable

import numpy as np

from treadid import core
from treadid.signals import FZ, Floats
from treadid.sources.contacts import ContactFinder, RawContact
from treadid.sources.converter import Converter, RawBlock, name_inputs
from treadid.sources.statics import Warp, impossibility

_SEARCH_EVERY_S = 0.25
FORGIVEN = 0.1  # taken off each contact's evidence, so that old doubt fades
_SUSPECT = 0.85  # the doubt at which a crossing is rejected
_FAULTY = 1.5  # the doubt at which a fault begins
_CLEARED = 0.5  # the doubt below which it ends
_MOST_DOUBT = 2.0  # so that a mended wire is trusted again after a few steps
_SUSPECT_S = 5.0  # a crossing's passes come within this time of its contacts
_ONE_STANCE_S = 0.8  # a longer contact may hold a finished step as well as one in progress
_LIFTED = 0.25  # a foot that bears less than this share of its peak load has all but lifted


class ChannelGuard:
    """Follows one source, whose plates may change. `on_contact` is given each finished contact."""

    def __init__(self, on_contact: Callable[[RawContact], None] = lambda contact: None) -> None:
        self._on_contact = on_contact
        self._converter: Converter | None = None
        self._plates: list[_PlateGuard] = []
        self._now_s = 0.0

    def add(self, block: RawBlock, tare: Floats) -> None:
        """Take a block, and the gait tracker's tare, (plates, 6)."""
        converter = block.converter
        # A bridge that reboots brings a new converter, but the same wires and so the same doubts.
        if self._converter is None or not converter.is_wired_as(self._converter):
            self._finder = ContactFinder(converter)
            self._plates = [_PlateGuard(converter, i) for i in range(len(converter.layout.plates))]
            self._now_s = 0.0
        self._converter, self._tare_fz_n = converter, tare[:, FZ]
        self._finder.add(block)
        self._now_s += block.seconds
        if self._finder.waiting_s >= _SEARCH_EVERY_S:
            self.catch_up()

    def catch_up(self) -> list[RawContact]:
        """Weigh the contacts that have finished since the last call, and return the others."""
        contacts = self._finder.find(self._tare_fz_n) if self._plates else []
        for contact in contacts:
            if contact.finished:
                self._plates[contact.plate].weigh(contact)
                self._on_contact(contact)
        return [contact for contact in contacts if not contact.finished]

    def trusts_crossing(self) -> bool:
        """Return whether the crossing that has just given a result was measured soundly."""
        unfinished = self.catch_up()
        # The doubt about a plate counts only if it had a contact lately.
        doubts = [plate.doubt * (self._now_s - plate.last_s < _SUSPECT_S) for plate in self._plates]
        for contact in unfinished:
            if not (_is_mid_step(contact) or contact.is_wheeled()):
                doubts[contact.plate] = self._plates[contact.plate].doubt_after(contact)
        faulty = any(plate.faulty for plate in self._plates)
        return not faulty and all(doubt.max() < _SUSPECT for doubt in doubts)

    @property
    def fault(self) -> str | None:
        """What has failed, and what to do about it."""
        found = "; ".join(
            f"on plate {number}, {plate.cause()}"
            for number, plate in enumerate(self._plates, 1)
            if plate.faulty
        )
        return f"{found}. Check the wires and settings with `treadid doctor`" if found else None


class _PlateGuard:
    """The doubt about one plate."""

    def __init__(self, converter: Converter, index: int) -> None:
        self._plate, self._inputs = converter.layout.plates[index], converter.inputs(index)
        self._matrix = converter.plate_matrix(index)[:, self._inputs]
        self._warp = Warp.of(self._matrix, self._plate)
        # For each input, the doubt that it works. The last is the doubt that loads are possible.
        self.doubt = np.zeros(len(self._inputs) + 1)
        self.faulty = False
        self.last_s = -np.inf  # when the last contact that was weighed ended

    def weigh(self, contact: RawContact) -> None:
        if not contact.is_wheeled():
            self.doubt, self.last_s = self.doubt_after(contact), contact.end_s
            self.faulty = bool(self.doubt.max() >= (_CLEARED if self.faulty else _FAULTY))

    def doubt_after(self, contact: RawContact) -> Floats:
        evidence = np.append(contact.deadness(), self._impossibleness(contact))
        return add_evidence(self.doubt, evidence - FORGIVEN)

    def cause(self) -> str:
        """Name the input that is most in doubt. A dead one can itself make loads impossible."""
        dead = self.doubt[:-1]
        if dead.max() < _CLEARED:
            return "the loads cannot come from a walk"
        return f"{name_inputs([self._inputs[dead.argmax()]])} is dead or stuck"

    def _impossibleness(self, contact: RawContact) -> float:
        """Return the evidence that a contact's loads are impossible."""
        if contact.saturated:  # a clipped reading can break any law of statics
            return 0
        misfit = impossibility(contact.loads[None], self._plate)
        if self._warp:
            cells_n = contact.counts[:, self._inputs] * self._matrix[FZ]
            misfit += self._warp.misfit(cells_n[None], learn=contact.finished)
        return 1 if misfit[0] >= 1 else -1


def add_evidence(doubt: Floats, evidence: Floats) -> Floats:
    """Return the doubt after one more contact, which can move it by 1 at most."""
    return np.clip(doubt + np.clip(evidence, -1, 1), 0, _MOST_DOUBT)


def _is_mid_step(contact: RawContact) -> bool:
    """Return whether a contact is one step still in progress, which is in no pass yet."""
    fz_n = contact.loads[:, FZ]
    bearing = bool(fz_n[-1] > max(_LIFTED * fz_n.max(), core.THRESHOLD_N))
    return bearing and contact.seconds < _ONE_STANCE_S
