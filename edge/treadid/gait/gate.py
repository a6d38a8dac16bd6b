"""The quality gate for one contact. csrc/walk.h defines the measurements that it reads.

Limping and slow walkers make odd curves, so an odd curve alone is rarely held against a step:
it counts when the floor's edge is near enough to have caused it.

A contact on its way to becoming a step. Its neighbours can still change the verdict.
"""

import math
from dataclasses import replace

from treadid import core
from treadid.core import ContactFlag, Shape, is_placed
from treadid.gait import reasons
from treadid.gait.provenance import Provenance
from treadid.gait.step import WHOLE, Step
from treadid.sampling.stillness import LEAST_WHEELED_M
from treadid.signals import ChannelSet, Layout, Plate

LIGHTEST_CREST_N = 120.0  # a toddler
HEAVIEST_CREST_N = 2500.0  # about 200 kg
SHORTEST_STANCE_S = 0.25
LONGEST_STANCE_S = 4.0  # at 0.2 m/s a stance lasts under 3 s
PAUSE_S = 1.5  # a longer contact is a very slow step, or a stop

# Jumps, in multiples of the weight that the floor bears meanwhile.
LEAST_JUMP = 1.8
MOST_STOP = 3.2  # whoever stops may leave half their weight beside the plate
STOP_AT = 0.2  # of the contact: by then a stop has had its peak
LONGEST_BOUNCE_S = 0.8

# Runs
LONGEST_RUNNING_STANCE_S = 0.5
LEAST_RUNNING_HUMP = 1.25
RUN_ADVANCE = 2  # times a walker's least advance: a hop on the spot has less
MOST_THRUST = 0.1  # at a steady pace, braking and push-off cancel

# How far the body must move over a foot. Without shear only the pressure's roll shows it.
LEAST_ADVANCE_M = {
    ChannelSet.SIX_AXIS: 0.07,
    ChannelSet.FORCES: 0.07,
    ChannelSet.FZ_COP: 0.02,
    ChannelSet.FZ: 0.0,
}

# Other feet's load over this one's.
MOST_COMPANY = 0.12  # in mid-stance the other foot is in the air
STANDING_COMPANY = 0.5
JUMPING_COMPANY = 0.6
MOST_FLAT_ROLL_M = 0.06
MOST_THRONG = 1.75  # the floor's load around a double support, over one foot's mean

# Two feet in one contact
MOST_HUMP = 1.6
MOST_BLIND_HUMP = 1.25  # where nothing but Fz can show the second foot
SHORTEST_TWO_STEPS_S = 0.95  # from one heel strike to the other foot's toe-off, in a hurry
LONGEST_PATH_M, WIDEST_PATH_M = 0.34, 0.15
CANCELLED_PUSH = 0.015  # the sideways pushes of a left and a right foot cancel
MOST_SECOND_BRAKING, MOST_CANCELLED_BRAKING = 0.045, 0.02

# Wheels
MOST_BELT_RELEASE = 0.3  # a treadmill carries a foot backwards as steadily, but it lifts gradually

# Edges
TOUCHING_M = 0.02
MOST_EDGE_SHARE = 0.12
CLOSE_EDGE_M = 0.09  # a whole foot's mean pressure is further than this from its heel and its toes
NEAR_EDGE_M = 0.18  # from further in, no part of a foot reaches the edge
BELT_ROLL_M = -0.05  # a treadmill draws the pressure backwards

# The early impulse over the late, which falls without the heel and rises without the toes.
ANY_BALANCE = (0.5, 2.0)  # of a whole foot, limps included
USUAL_BALANCE = (0.65, 1.6)  # asked for where no edge is known
SHORT_ROLL_M, LEAST_SHORT_BALANCE = 0.12, 0.82  # a short roll hints at a missing heel
# With less room than this, the balance must stay beyond a line: its value at none, its slope.
HEEL_ROOM_M, HEEL_BALANCE, HEEL_BALANCE_PER_M = 0.24, 1.2, -2.0
ARCH_ROOM_M, ARCH_BALANCE = 0.17, 1.25
TOE_GAP_M, TOE_BALANCE, TOE_BALANCE_PER_M = 0.05, 0.66, 17.0
PUSHING_TOE_GAP_M = 0.035

# A foot that pushes off may have any high balance, if there was room for it.
LEAST_PUSH_OFF = 0.68  # a little over half the walker's weight
LATEST_FIRST_PEAK = 0.35  # of the contact
LEAST_ROLL_M = 0.06

# No whole foot loads or unloads more abruptly.
MOST_ONSET, MOST_RELEASE = 0.85, 0.55
MOST_JUMP_IN, MOST_JUMP_OUT = 0.4, 0.25

# Plain integers: arithmetic on flags costs a microsecond.
CUT = int(ContactFlag.CUT_START | ContactFlag.CUT_END)
LOST = int(ContactFlag.LOST)
SATURATED = int(ContactFlag.SATURATED)
PARTED = int(ContactFlag.PARTED)


def fault(shape: Shape, stance_s: float, flags: int, plate: Plate) -> str | None:
    """Return why a contact is not one whole walking step, or None if it is."""
    if flags & LOST:
        return reasons.LOST_SAMPLES
    if is_wheeled(shape) and not flags & CUT:  # a foot on a belt may be cut off as abruptly
        return reasons.NOT_A_WALK
    if stance_s > PAUSE_S and holds_a_jump(shape):
        return reasons.JUMPING
    if flags & SATURATED:
        return reasons.SATURATED
    if stance_s > LONGEST_STANCE_S:
        return reasons.STANDING
    if flags & CUT:
        return reasons.CUT_OFF
    if shape.clipped:
        return reasons.SATURATED
    if shape.crest_n < LIGHTEST_CREST_N:
        return reasons.TOO_LIGHT
    if shape.holed:
        return reasons.LOST_SAMPLES
    if is_placed(plate) and stance_s < SHORTEST_STANCE_S and shape.company > MOST_COMPANY:
        return reasons.PARTIAL_FOOT  # the tip of one, in a double support
    reason = other_movement(shape, stance_s, plate) or misplacement(shape, stance_s, plate)
    # Two walkers' pressure jumps about on a shared plate, and is cut into pieces of any shape.
    if flags & PARTED and shape.peak_n < HEAVIEST_CREST_N and stance_s < PAUSE_S:
        odd = reason in (reasons.JUMPING, reasons.RUNNING, reasons.STANDING, reasons.TWO_FEET)
        if odd or (reason is None and is_thronged(shape, shape.mean_n)):
            return reasons.TWO_PEOPLE
    return reason


def is_wheeled(shape: Shape) -> bool:
    on_belt = shape.wheeled_m < 0 and shape.release < MOST_BELT_RELEASE
    return abs(shape.wheeled_m) > LEAST_WHEELED_M and not on_belt


def is_thronged(shape: Shape, mean_n: float) -> bool:
    """Whether the floor bore more than one walker can, which voids the parting of two feet."""
    return shape.throng_n > MOST_THRONG * mean_n


def knows_heading(plate: Plate) -> bool:
    return plate.channels.has_shear or plate.channels.has_cop


def holds_a_jump(shape: Shape) -> bool:
    weight_n = max(shape.support_n * (1 + shape.company), LIGHTEST_CREST_N)
    return shape.peak_n > (MOST_STOP if shape.peak_at < STOP_AT else LEAST_JUMP) * weight_n


def other_movement(shape: Shape, stance_s: float, plate: Plate) -> str | None:
    least_advance_m = LEAST_ADVANCE_M[plate.channels]
    running = is_running(shape, stance_s) and shape.advance_m >= RUN_ADVANCE * least_advance_m
    if shape.crest_n > HEAVIEST_CREST_N:
        return reasons.RUNNING if running else reasons.JUMPING
    if stance_s > PAUSE_S and shape.company > STANDING_COMPANY:
        return reasons.STANDING
    if leans_on_edge(shape):
        return None  # a piece of a step can look like anything
    if running:
        return reasons.RUNNING
    on_both_feet = shape.lasting_company > JUMPING_COMPANY and shape.roll_m < MOST_FLAT_ROLL_M
    if on_both_feet and touches_edge(shape) and not is_placed(plate):
        return reasons.ACROSS_PLATES  # a heel, whose toes are on the next plate
    if on_both_feet or shape.advance_m < least_advance_m:
        return reasons.JUMPING if stance_s < LONGEST_BOUNCE_S else reasons.STANDING
    return None


def is_running(shape: Shape, stance_s: float) -> bool:
    """A runner bounces once, so the force peaks in mid-stance, where a walker's dips."""
    bounces = stance_s < LONGEST_RUNNING_STANCE_S and shape.hump > LEAST_RUNNING_HUMP
    return bounces and shape.company < MOST_COMPANY and abs(shape.thrust) < MOST_THRUST


def misplacement(shape: Shape, stance_s: float, plate: Plate) -> str | None:
    partial = stance_s < SHORTEST_STANCE_S or is_partial(shape)
    if shape.company > MOST_COMPANY:
        if is_placed(plate):  # so its seams are joined
            return reasons.PARTIAL_FOOT if partial and is_near_edge(shape) else reasons.TWO_PEOPLE
        # The plate that takes the toes may take the next foot too, and then it looks whole.
        astride = partial or (touches_edge(shape) and shape.hump > MOST_HUMP)
        return reasons.ACROSS_PLATES if astride else reasons.TWO_PEOPLE
    if has_two_feet(shape):
        return reasons.TWO_FEET
    if partial:
        return reasons.PARTIAL_FOOT
    # Only a very slow step loads so gradually. A quicker one is two that overlap.
    may_hide_two = not knows_heading(plate) and stance_s >= SHORTEST_TWO_STEPS_S
    most_hump = MOST_BLIND_HUMP if may_hide_two else MOST_HUMP
    return reasons.TWO_FEET if shape.hump > most_hump and stance_s < PAUSE_S else None


def has_two_feet(shape: Shape) -> bool:
    too_long = shape.length_m > LONGEST_PATH_M and shape.roll_m > 0  # not drawn out by a treadmill
    cancelled = abs(shape.rightward) < CANCELLED_PUSH
    brakes_twice = shape.second_braking > (
        MOST_CANCELLED_BRAKING if cancelled else MOST_SECOND_BRAKING
    )
    return brakes_twice or too_long or shape.width_m > WIDEST_PATH_M


def knows_edges(shape: Shape) -> bool:
    """A foot that seems to be beside the floor shows that the stated outline is wrong."""
    return -TOUCHING_M < shape.centre_edge_m < math.inf


def touches_edge(shape: Shape) -> bool:
    return knows_edges(shape) and shape.edge_m < TOUCHING_M


def is_near_edge(shape: Shape) -> bool:
    return knows_edges(shape) and shape.centre_edge_m < NEAR_EDGE_M


def leans_on_edge(shape: Shape) -> bool:
    if not knows_edges(shape):
        return False
    short = shape.length_m < SHORT_ROLL_M and shape.centre_edge_m < CLOSE_EDGE_M
    return short or shape.edge_share > MOST_EDGE_SHARE


def is_partial(shape: Shape) -> bool:
    if leans_on_edge(shape) or is_abrupt(shape) or abs(shape.thrust) > MOST_THRUST:
        return True
    if knows_edges(shape) and shape.roll_m > BELT_ROLL_M:
        if lacks_heel(shape) or lacks_toes(shape):
            return True
        least, most = ANY_BALANCE
    else:
        least, most = USUAL_BALANCE
        least = LEAST_SHORT_BALANCE if 0 < shape.roll_m < SHORT_ROLL_M else least
    return shape.early_late < least or (shape.early_late > most and not pushes_off(shape))


def pushes_off(shape: Shape) -> bool:
    """Whether a foot rolled off its heel and still bore the walker late in the stance.

    A crouch has a low second peak too. But without the toes the force dies away, and the contact
    ends so soon that the first peak comes late in it.
    """
    stalls = 0 < shape.length_m < LEAST_ROLL_M
    return shape.push_off > LEAST_PUSH_OFF and shape.peak_at < LATEST_FIRST_PEAK and not stalls


def is_abrupt(shape: Shape) -> bool:
    sudden = shape.jump_in > MOST_JUMP_IN or shape.jump_out > MOST_JUMP_OUT
    return sudden or shape.onset > MOST_ONSET or shape.release > MOST_RELEASE


def lacks_heel(shape: Shape) -> bool:
    """The less room there was for the heel, the less the first peak may fall short."""
    room_m = shape.room_behind_m
    return room_m < HEEL_ROOM_M and shape.early_late < HEEL_BALANCE + HEEL_BALANCE_PER_M * room_m


def lacks_toes(shape: Shape) -> bool:
    """The nearer the edge the push-off ends, the less the second peak may fall short."""
    if shape.room_ahead_m < ARCH_ROOM_M and shape.early_late > ARCH_BALANCE:
        return True  # the edge was under the arch, which bears little
    gap_m = shape.toe_gap_m
    near = gap_m < (PUSHING_TOE_GAP_M if pushes_off(shape) else TOE_GAP_M)
    return near and shape.early_late > TOE_BALANCE + TOE_BALANCE_PER_M * gap_m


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
        self.parted = bool(flags & PARTED)
        self.reason = fault(shape, self.stance_s, flags, plate)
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
        self.reason = fault(self.shape, self.stance_s, int(self.contact.flags), self.plate)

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
