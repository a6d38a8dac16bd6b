"""Watches every input while the plates are in use, so that nobody is named from a failed one."""

from collections import deque

import numpy as np

from treadid.signals import FZ, Block, Floats
from treadid.sources.contacts import Spell, SpellFinder
from treadid.sources.converter import Converter, RawBlock
from treadid.sources.mechanics import Gist
from treadid.sources.mistakes import Mistake, Suspects

LOOK_S = 0.25
# Doubt is the evidence of contact after contact, summed. One clear contact turns its own walk
# down, and two are a fault, which lasts until sound contacts have worked the doubt off.
FORGIVEN = 0.1  # of each contact's evidence
SUSPECT, FAULTY, CERTAIN = 0.85, 1.5, 2.0
CLEARED = 0.5
SUSPECT_S = 5.0  # a crossing's outcome comes within this of its contacts
REMEMBERED_STRIDES = 4


class ChannelGuard:
    """Follows one source, whose plates may change."""

    def __init__(self) -> None:
        self._floor: FloorGuard | None = None

    def add(self, block: Block, tare: Floats | None) -> None:
        """Take a block, and what the gait tracker holds to be the empty plates' loads."""
        if isinstance(block, RawBlock) and tare is not None:
            if self._floor is None or not self._floor.reads_as(block.converter):
                self._floor = FloorGuard(block.converter)
            self._floor.add(block, tare[:, FZ])

    def trusts_walk(self) -> bool:
        """Whether the walk that has just ended was measured by sound inputs."""
        return self._floor is None or self._floor.trusts_walk()

    def settled(self) -> list["PlateDoubt"]:
        """Return each plate's doubt, with all that has been added weighed."""
        self.trusts_walk()
        return self._floor.plates if self._floor else []

    @property
    def fault(self) -> str | None:
        found = "; ".join(
            f"on plate {number}, {plate.suspected(CLEARED)[0]}"
            for number, plate in enumerate(self._floor.plates if self._floor else [], 1)
            if plate.faulty
        )
        return f"{found}. Check the wires and settings with `treadid doctor`" if found else None


class PlateDoubt:
    def __init__(self, suspects: Suspects) -> None:
        self.suspects = suspects
        self.doubt = np.zeros(len(suspects.mistakes))
        self._rank = np.zeros(len(suspects.mistakes))  # the same sums without their ceiling
        self.contacts = self.pairs = 0
        self.faulty = False
        self.last_s = -np.inf

    def weigh(self, evidence: Floats, end_s: float) -> None:
        self.doubt = self.doubt_after(evidence)
        self._rank = np.where(self.doubt > 0, self._rank + evidence, 0)
        self.faulty = bool(self.doubt.max() >= (CLEARED if self.faulty else FAULTY))
        self.last_s = end_s

    def doubt_after(self, evidence: Floats) -> Floats:
        return np.clip(self.doubt + np.clip(evidence, -1, 1), 0, CERTAIN)

    def suspected(self, doubt: float) -> list[Mistake]:
        """Return the mistakes that are in so much doubt, the likeliest first."""
        order = np.argsort(-self._rank, kind="stable")
        return [self.suspects.mistakes[index] for index in order if self.doubt[index] >= doubt]


class FloorGuard:
    """The guard's state for one wiring."""

    def __init__(self, converter: Converter) -> None:
        self._converter = converter
        self._finder = SpellFinder(converter)
        self.plates = [PlateDoubt(Suspects(converter, i)) for i in range(len(converter.newtons))]
        self._strides: deque[tuple[Spell, Gist]] = deque(maxlen=REMEMBERED_STRIDES)
        self._empty_fz_n = np.zeros(len(self.plates))
        self._now_s = 0.0

    def reads_as(self, converter: Converter) -> bool:
        """A bridge that reboots brings a new converter, but no new wires."""
        own = self._converter
        if converter is not own:
            if converter.layout != own.layout or not np.array_equal(converter.matrix, own.matrix):
                return False
            self._converter = converter
        return True

    def add(self, block: RawBlock, empty_fz_n: Floats) -> None:
        self._empty_fz_n = empty_fz_n
        self._finder.add(block)
        self._now_s += len(block.counts) / block.layout.rate_hz
        if self._finder.waiting_s >= LOOK_S:
            self._look()

    def trusts_walk(self) -> bool:
        unfinished = self._look()
        doubts = [plate.doubt * (self._now_s - plate.last_s < SUSPECT_S) for plate in self.plates]
        for contact in unfinished:
            if self.plates[contact.plate].suspects.is_half_done(contact):
                continue
            for index, evidence in self._evidence(contact).items():
                doubts[index] = self.plates[index].doubt_after(evidence)
        faulty = any(plate.faulty for plate in self.plates)
        return not faulty and all(doubt.max() < SUSPECT for doubt in doubts)

    def _look(self) -> list[Spell]:
        """Weigh the contacts that are over, and return the others."""
        contacts = self._finder.find(self._empty_fz_n)
        for contact in contacts:
            if contact.over:
                found = self._evidence(contact)
                self.plates[contact.plate].contacts += 1
                for index, evidence in found.items():
                    self.plates[index].weigh(evidence, contact.end_s)
                    self.plates[index].pairs += len(found) > 1
        return [contact for contact in contacts if not contact.over]

    def _evidence(self, contact: Spell) -> dict[int, Floats]:
        """Return the evidence on the contact's plate, and on that of the step before it."""
        suspects = self.plates[contact.plate].suspects
        if suspects.is_wheeled(contact):
            return {}
        evidence, stride = suspects.evidence(contact)
        found = {contact.plate: evidence - FORGIVEN}
        if stride is None:
            return found
        for before, earlier in self._strides:
            if contact.follows(before):
                found[contact.plate] += suspects.pair_evidence(stride, earlier, first=False)
                others = self.plates[before.plate].suspects
                found[before.plate] = others.pair_evidence(earlier, stride, first=True)
        if contact.over:
            self._strides.append((contact, stride))
        return found
