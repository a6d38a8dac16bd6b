"""Why a step cannot be used. The codes are stable, and docs/reference/steps.md lists them."""

from collections.abc import Iterable

FAULTY_CHANNEL = "faulty_channel"
TWO_PEOPLE = "two_people"
NOT_A_WALK = "not_a_walk"
STAIRS = "stairs"
JUMPING = "jumping"
RUNNING = "running"
STANDING = "standing"
SATURATED = "saturated"
LOST_SAMPLES = "lost_samples"
TWO_FEET = "two_feet"
ACROSS_PLATES = "across_plates"
PARTIAL_FOOT = "partial_foot"
CUT_OFF = "cut_off"
TOO_LIGHT = "too_light"
NO_STEPS = "no_steps"

# What to tell the user for each reason. Where several apply, the earliest here explains the most.
ADVICE = {
    FAULTY_CHANNEL: "A channel of the plates is dead or stuck, or reads what is impossible. "
    "Run `treadid doctor`.",
    STAIRS: "That was a step up or down, as on stairs. Walk on a level floor or a ramp.",
    NOT_A_WALK: "That was not a walk: perhaps a wheelchair, a trolley or a case.",
    TWO_PEOPLE: "Two people were on the plates at once. Cross one at a time.",
    JUMPING: "That was a jump. Walk across the plates.",
    RUNNING: "That was running. Walk across the plates.",
    STANDING: "The walker stood on the plates. Walk across without stopping.",
    SATURATED: "A channel reached the end of its range. Lower the amplifier's gain.",
    LOST_SAMPLES: "Samples were lost during the step. Walk again; if it recurs, check the cable.",
    TWO_FEET: "Both feet landed on one plate. Start half a step nearer or further back.",
    ACROSS_PLATES: "A foot landed across two plates. Start half a step nearer or further back.",
    PARTIAL_FOOT: "Part of the foot was off the plate. Start half a step nearer or further back.",
    CUT_OFF: "The recording began or ended during the step. Record for longer.",
    TOO_LIGHT: "Something touched a plate too lightly to be a step. Put a whole foot on it.",
    NO_STEPS: "Nothing stepped on the plates. Zero them while they are empty, then walk across.",
}


def most_telling(reasons: Iterable[str | None]) -> str:
    """Return the one reason to give for several rejected steps, or NO_STEPS if there are none."""
    given = set(reasons)
    return next((reason for reason in ADVICE if reason in given), NO_STEPS)
