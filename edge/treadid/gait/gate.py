"""The quality gate, which decides whether one contact is one whole walking step.

It reads the measurements of `core.Shape`, which csrc/treadid.h defines. Limping and slow walkers
make odd curves, so an odd curve alone rarely rejects a step. It counts when the floor's edge is
near enough to have caused it.

A plate is "placed" if `core.is_placed` holds: it is known where on the floor its feet fall. A foot
over a seam between placed plates arrives here as one contact. On other plates it arrives as two.
"""

import math
from dataclasses import replace

from treadid import core
from treadid.core import ContactFlag, Shape
from treadid.gait import limits, reasons
from treadid.gait.provenance import Provenance
from treadid.gait.step import WHOLE, Step
from treadid.signals import Layout, Plate

Vector = tuple[float, float]

# The flags as plain integers, because each operation on an enum's flags costs a microsecond.
_CUT = int(ContactFlag.CUT_START | ContactFlag.CUT_END)
_LOST = int(ContactFlag.LOST)
_SATURATED = int(ContactFlag.SATURATED)
_SEPARATED = int(ContactFlag.SEPARATED)


class PendingStep:
    """A contact that the gate has judged alone. Its neighbours can still change its `reason`."""

    def __init__(
        self, contact: core.Contact, layout: Layout, provenance: Provenance | None = None
    ) -> None:
        self.contact = contact
        self.provenance = provenance
        self.rate_hz = layout.rate_hz
        self.plate = plate = layout.plates[contact.plate]
        self.placed = core.is_placed(plate)  # it is known where on the floor the foot fell
        self.start_s = contact.start_sample / layout.rate_hz
        self.end_s = contact.end_sample / layout.rate_hz
        self.stance_s = self.end_s - self.start_s
        self.middle_s = self.start_s + self.stance_s / 2
        self.shape = shape = core.measure(contact, layout.rate_hz)
        flags = int(contact.flags)
        self.separated = bool(flags & _SEPARATED)  # it shared a plate with another foot
        self.reason = _reason(shape, self.stance_s, flags, plate)
        # These two keep what the contact itself showed, as neighbours can give it the same reasons.
        self.wheeled = self.reason == reasons.NOT_A_WALK
        self.shows_two_people = self.reason == reasons.TWO_PEOPLE
        self.forward: Vector = (shape.forward_x, shape.forward_y)
        # `centre_m` is the mean centre of pressure on the floor, if the plate's position is known.
        # Without moments that is only the plate's centre. `place_m` is set on placed plates alone.
        plate_m = plate.centre_m
        self.centre_m = plate_m and (plate_m[0] + shape.centre_x_m, plate_m[1] + shape.centre_y_m)
        self.place_m = self.centre_m if self.placed else None
        # The body is to the right of a left foot, and the ground pushes towards it.
        self.is_left = shape.rightward >= 0
        self.side_known = plate.channels.has_shear
        self.seen = WHOLE
        self.whole_stance_s: float | None = None  # set if it is admitted as a partly seen step
        self.step: Step | None = None  # set once nothing more can change

    @property
    def whole(self) -> bool:
        """Whether it is a good step, all of which was seen."""
        return self.reason is None and self.whole_stance_s is None

    @property
    def overhangs(self) -> bool:
        """Whether it is a foot over the floor's edge, which may be used beside a whole step."""
        return self.whole_stance_s is not None or (
            self.placed and self.reason == reasons.PARTIAL_FOOT
        )

    def disregard_other_load(self) -> None:
        """Judge it again, as if nothing else had been on the floor."""
        self.shape = replace(self.shape, other_load=0, lasting_other_load=0, nearby_peak_n=0)
        self.reason = _reason(self.shape, self.stance_s, int(self.contact.flags), self.plate)

    def as_step(self) -> Step:
        """Return it as it now stands, with its loads turned into the walker's frame."""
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


def exceeds_one_walker(shape: Shape, mean_n: float) -> bool:
    """Whether the load nearby was too much for one walker whose step has a mean Fz of `mean_n`."""
    return shape.nearby_peak_n > limits.MOST_NEARBY_PEAK_RATIO * mean_n


def knows_heading(plate: Plate) -> bool:
    """Whether the plate measures anything that shows which way a foot went."""
    return plate.channels.has_shear or plate.channels.has_cop


def knows_edges(shape: Shape) -> bool:
    """Whether the floor's outline is known. It is not believed if the foot lies outside it."""
    return -limits.TOUCHING_EDGE_M < shape.centre_edge_m < math.inf


def _reason(shape: Shape, stance_s: float, flags: int, plate: Plate) -> str | None:
    """Return why a contact is not one whole walking step, or None if it is."""
    if flags & _LOST:
        return reasons.LOST_SAMPLES
    # A foot on a treadmill looks like wheels if the recording cuts it off before it lifts.
    if _is_wheeled(shape) and not flags & _CUT:
        return reasons.NOT_A_WALK
    if stance_s > limits.PAUSE_S and _holds_a_jump(shape):
        return reasons.JUMPING
    if flags & _SATURATED:
        return reasons.SATURATED
    if stance_s > limits.LONGEST_STANCE_S:
        return reasons.STANDING
    if flags & _CUT:
        return reasons.CUT_OFF
    if shape.clipped:
        return reasons.SATURATED
    if shape.crest_n < limits.LIGHTEST_CREST_N:
        return reasons.TOO_LIGHT
    if shape.has_dropout:
        return reasons.LOST_SAMPLES
    if stance_s < limits.SHORTEST_STANCE_S and core.is_placed(plate) and _has_other_load(shape):
        return reasons.PARTIAL_FOOT  # only the tip of a foot, seen while the other was down too
    reason = _movement_reason(shape, stance_s, plate) or _placement_reason(shape, stance_s, plate)
    # When two walkers share a plate its pressure jumps about, and separating it gives contacts of
    # any shape. So an odd shape is then put down to the two people.
    step_sized = shape.peak_n < limits.HEAVIEST_CREST_N and stance_s < limits.PAUSE_S
    if flags & _SEPARATED and step_sized:
        odd = reason in (reasons.JUMPING, reasons.RUNNING, reasons.STANDING, reasons.TWO_FEET)
        if odd or (reason is None and exceeds_one_walker(shape, shape.mean_n)):
            return reasons.TWO_PEOPLE
    return reason


def _has_other_load(shape: Shape) -> bool:
    return shape.other_load > limits.MOST_OTHER_LOAD_RATIO


# ---- Movements that are not walking


def _is_wheeled(shape: Shape) -> bool:
    on_belt = shape.wheeled_m < 0 and shape.release < limits.MOST_BELT_RELEASE_SHARE
    return abs(shape.wheeled_m) > core.LEAST_WHEELED_M and not on_belt


def _holds_a_jump(shape: Shape) -> bool:
    weight_n = max(shape.support_n * (1 + shape.other_load), limits.LIGHTEST_CREST_N)
    early = shape.crest_at < limits.STOP_PEAK_SHARE
    least_ratio = limits.LEAST_EARLY_JUMP_RATIO if early else limits.LEAST_JUMP_RATIO
    return shape.peak_n > least_ratio * weight_n


def _movement_reason(shape: Shape, stance_s: float, plate: Plate) -> str | None:
    """Return the reason if the contact shows running, jumping or standing."""
    least_advance_m = limits.LEAST_ADVANCE_M[plate.channels]
    advances = shape.advance_m >= limits.LEAST_RUNNING_ADVANCE_RATIO * least_advance_m
    running = advances and _is_running(shape, stance_s)
    if shape.crest_n > limits.HEAVIEST_CREST_N:
        return reasons.RUNNING if running else reasons.JUMPING
    if stance_s > limits.PAUSE_S and shape.other_load > limits.STANDING_OTHER_LOAD_RATIO:
        return reasons.STANDING
    if _leans_on_edge(shape):
        return None  # part of a step can look like any movement, so it is rejected as partial
    if running:
        return reasons.RUNNING
    flat = shape.roll_m < limits.MOST_FLAT_ROLL_M
    on_both_feet = flat and shape.lasting_other_load > limits.BOTH_FEET_OTHER_LOAD_RATIO
    if on_both_feet and _touches_edge(shape) and not core.is_placed(plate):
        return reasons.ACROSS_PLATES  # this is a heel, and the other load is its own toes
    if on_both_feet or shape.advance_m < least_advance_m:
        return reasons.JUMPING if stance_s < limits.LONGEST_BOUNCE_S else reasons.STANDING
    return None


def _is_running(shape: Shape, stance_s: float) -> bool:
    """Whether the force peaks in mid-stance, as a runner's does. A walker's dips there."""
    return (
        stance_s < limits.LONGEST_RUNNING_STANCE_S
        and shape.hump > limits.LEAST_RUNNING_HUMP_RATIO
        and shape.other_load < limits.MOST_OTHER_LOAD_RATIO
        and abs(shape.thrust) < limits.MOST_THRUST_RATIO
    )


# ---- Contacts that are more than one foot, or less


def _placement_reason(shape: Shape, stance_s: float, plate: Plate) -> str | None:
    """Return the reason if the contact is not exactly one foot, alone on its part of the floor."""
    partial = stance_s < limits.SHORTEST_STANCE_S or _is_partial(shape)
    if _has_other_load(shape):
        if core.is_placed(plate):  # feet are joined over its seams, so the load is another foot's
            return reasons.PARTIAL_FOOT if partial and _is_near_edge(shape) else reasons.TWO_PEOPLE
        # The plate that takes the toes may take the next foot too, and then it looks whole.
        astride = partial or (_touches_edge(shape) and shape.hump > limits.MOST_HUMP_RATIO)
        return reasons.ACROSS_PLATES if astride else reasons.TWO_PEOPLE
    if _has_two_feet(shape):
        return reasons.TWO_FEET
    if partial:
        return reasons.PARTIAL_FOOT
    # Only a very slow step peaks in the middle. A quicker contact that does is two that overlap.
    may_hide_two = not knows_heading(plate) and stance_s >= limits.SHORTEST_TWO_STEPS_S
    most_hump = limits.MOST_FZ_ONLY_HUMP_RATIO if may_hide_two else limits.MOST_HUMP_RATIO
    return reasons.TWO_FEET if shape.hump > most_hump and stance_s < limits.PAUSE_S else None


def _has_two_feet(shape: Shape) -> bool:
    # A treadmill draws one foot's path out too, but backwards.
    too_long = shape.length_m > limits.LONGEST_PATH_M and shape.roll_m > 0
    cancelled = abs(shape.rightward) < limits.CANCELLED_PUSH_RATIO
    brakes_twice = shape.second_braking > (
        limits.MOST_CANCELLED_BRAKING_RATIO if cancelled else limits.MOST_SECOND_BRAKING_RATIO
    )
    return brakes_twice or too_long or shape.width_m > limits.WIDEST_PATH_M


def _touches_edge(shape: Shape) -> bool:
    return knows_edges(shape) and shape.edge_m < limits.TOUCHING_EDGE_M


def _is_near_edge(shape: Shape) -> bool:
    return knows_edges(shape) and shape.centre_edge_m < limits.NEAR_EDGE_M


def _leans_on_edge(shape: Shape) -> bool:
    """Whether the pressure lay so close to the edge that some of the foot was surely beyond it."""
    if not knows_edges(shape):
        return False
    short = shape.length_m < limits.SHORT_ROLL_M and shape.centre_edge_m < limits.CLOSE_EDGE_M
    return short or shape.edge_share > limits.MOST_EDGE_SHARE


def _is_partial(shape: Shape) -> bool:
    """Whether some of the foot's load went beside the floor."""
    if _leans_on_edge(shape) or _is_abrupt(shape) or abs(shape.thrust) > limits.MOST_THRUST_RATIO:
        return True
    if knows_edges(shape) and shape.roll_m > limits.BELT_ROLL_M:
        if _lacks_heel(shape) or _lacks_toes(shape):
            return True
        least, most = limits.ANY_BALANCE_RATIOS
    else:
        least, most = limits.USUAL_BALANCE_RATIOS
        if 0 < shape.roll_m < limits.SHORT_ROLL_M:
            least = limits.LEAST_SHORT_ROLL_BALANCE_RATIO
    return shape.balance < least or (shape.balance > most and not _pushes_off(shape))


def _pushes_off(shape: Shape) -> bool:
    """Whether a foot rolled off its heel and still bore the walker late in the stance.

    This tells a crouch from missing toes, which both give a low second peak. Without the toes the
    force dies away, and the contact ends so soon that the first peak comes late in it.
    """
    stalls = 0 < shape.length_m < limits.LEAST_PUSHING_PATH_M
    bears_late = shape.push_off > limits.LEAST_PUSH_OFF_RATIO
    return bears_late and shape.crest_at < limits.LATEST_CREST_SHARE and not stalls


def _is_abrupt(shape: Shape) -> bool:
    return (
        shape.jump_in > limits.MOST_JUMP_IN_SHARE
        or shape.jump_out > limits.MOST_JUMP_OUT_SHARE
        or shape.onset > limits.MOST_ONSET_SHARE
        or shape.release > limits.MOST_RELEASE_SHARE
    )


def _lacks_heel(shape: Shape) -> bool:
    """Whether the first peak is too low. The less room the heel had, the higher it must be."""
    least_balance = limits.HEEL_BALANCE_RATIO + limits.HEEL_BALANCE_PER_M * shape.room_behind_m
    return shape.room_behind_m < limits.HEEL_ROOM_M and shape.balance < least_balance


def _lacks_toes(shape: Shape) -> bool:
    """Whether the second peak is too low. The nearer the edge it ends, the higher it must be."""
    if shape.room_ahead_m < limits.ARCH_ROOM_M and shape.balance > limits.ARCH_BALANCE_RATIO:
        return True
    near = shape.toe_gap_m < (limits.PUSHING_TOE_GAP_M if _pushes_off(shape) else limits.TOE_GAP_M)
    most_balance = limits.TOE_BALANCE_RATIO + limits.TOE_BALANCE_PER_M * shape.toe_gap_m
    return near and shape.balance > most_balance
