"""Steps up or down. Their curves look much like level ones, so the plates' heights tell."""

import math
from collections.abc import Iterable, Sequence

from treadid.core import Landing
from treadid.gait.pairing import LONGEST_FLIGHT_S
from treadid.gait.pending import PendingStep
from treadid.signals import Plate

LEAST_RISER_M = 0.05  # level plates differ by under a centimetre
MOST_RISE_M = 0.6  # two steep risers; a plate any higher is in a handrail
REACH_M = 1.25  # between the centres of two plates that one step joins


class Stairs:
    """Follows which levels of one layout bear a foot."""

    def __init__(self, plates: Sequence[Plate]) -> None:
        rises_m = [_rises_in_reach_m(plate, plates) for plate in plates]
        self._other_level = [
            {at for at, rise_m in own.items() if rise_m > LEAST_RISER_M} for own in rises_m
        ]
        # A plate whose neighbours all lie on other levels is a stair, wherever the next foot falls.
        self._is_tread = [min(own.values(), default=0) > LEAST_RISER_M for own in rises_m]
        self._lifted_s: dict[int, float] = {}

    def restart(self) -> None:
        self._lifted_s.clear()

    def bear(self, foot: PendingStep, landings: Iterable[Landing]) -> bool:
        """Take the next contact to end. Return whether its walker was changing level."""
        plate, since_s = foot.contact.plate, foot.start_s - LONGEST_FLIGHT_S
        self._lifted_s[plate] = foot.end_s
        before = {at for at, lifted_s in self._lifted_s.items() if lifted_s > since_s}
        after = {landing.plate for landing in landings}
        return self._is_tread[plate] or bool(self._other_level[plate] & (before | after))


def _rises_in_reach_m(plate: Plate, plates: Sequence[Plate]) -> dict[int, float]:
    """Return the rise or fall to each other plate that the next foot could land on."""
    rises_m = {
        at: plate.riser_m(other)
        for at, other in enumerate(plates)
        if other is not plate and plate.centre_m and other.centre_m
        if math.dist(plate.centre_m, other.centre_m) < REACH_M
    }
    return {at: rise_m for at, rise_m in rises_m.items() if rise_m < MOST_RISE_M}
