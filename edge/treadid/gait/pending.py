"""A contact on its way to becoming a step. Its neighbours can still change the verdict."""

from dataclasses import replace

from treadid import core
from treadid.gait import gate, reasons
from treadid.gait.provenance import Provenance
from treadid.gait.step import WHOLE, Step
from treadid.signals import Layout

Vector = tuple[float, float]


class PendingStep:
    def __init__(
        self, contact: core.Contact, layout: Layout, provenance: Provenance | None = None
    ) -> None:
        self.contact = contact
        self.provenance = provenance
        self.rate_hz = layout.rate_hz
        self.plate = plate = layout.plates[contact.plate]
        self.placed = core.is_placed(plate)
        self.start_s = contact.start_sample / layout.rate_hz
        self.end_s = contact.end_sample / layout.rate_hz
        self.stance_s = self.end_s - self.start_s
        self.middle_s = self.start_s + self.stance_s / 2
        self.shape = shape = core.measure(contact, layout.rate_hz)
        flags = int(contact.flags)
        self.parted = bool(flags & gate.PARTED)
        self.reason = gate.fault(shape, self.stance_s, flags, plate)
        # What the contact itself shows. Its neighbours can give it these reasons too.
        self.wheeled = self.reason == reasons.NOT_A_WALK
        self.crowded = self.reason == reasons.TWO_PEOPLE
        self.forward: Vector = (shape.forward_x, shape.forward_y)
        plate_m = plate.centre_m  # None unless the layout tells where on the floor it is
        self.centre_m = plate_m and (plate_m[0] + shape.centre_x_m, plate_m[1] + shape.centre_y_m)
        self.place_m = self.centre_m if self.placed else None  # to within a foot, not a plate
        # The body is to the right of a left foot, and the ground pushes towards it.
        self.is_left = shape.rightward >= 0
        self.side_known = plate.channels.has_shear
        self.seen = WHOLE
        self.whole_stance_s: float | None = None
        self.step: Step | None = None  # once the verdict is final

    @property
    def whole(self) -> bool:
        return self.reason is None and self.whole_stance_s is None

    @property
    def overhangs(self) -> bool:
        """Whether it is a foot over the floor's edge, of which a whole neighbour can make sense."""
        return self.whole_stance_s is not None or (
            self.placed and self.reason == reasons.PARTIAL_FOOT
        )

    def disregard_company(self) -> None:
        """Judge it again, as if nothing else had been on the floor."""
        self.shape = replace(self.shape, company=0, lasting_company=0, throng_n=0)
        self.reason = gate.fault(self.shape, self.stance_s, int(self.contact.flags), self.plate)

    def as_step(self) -> Step:
        return Step(
            self.contact.plate + 1,
            self.rate_hz,
            self.start_s,
            self.end_s,
            self.shape.peak_n,
            "left" if self.is_left else "right",
            core.turn(self.contact.loads, *self.forward),
            self.plate.channels,
            self.reason,
            self.side_known,
            self.seen,
            self.whole_stance_s,
            self.contact.threshold_n,
            provenance=self.provenance,
        )
