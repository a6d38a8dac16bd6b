"""The floor and the walkers that both demos use. A walker is known by a number, their seed."""

from dataclasses import dataclass

from treadid.signals import RecordedLoads
from treadid.simulator.floors import Floor
from treadid.simulator.tiles import on_tiles
from treadid.simulator.walker import everyday_crossing

ENROLLED = (1, 2, 3)
STRANGER = 4
ENROLMENT_CROSSINGS = 4
CONSENT = "simulated walker"


@dataclass(frozen=True)
class Venue:
    floor: Floor
    load_cells: bool = False  # rather than six-axis plates

    def measured(self, loads: RecordedLoads) -> RecordedLoads:
        """Return true loads as this floor's plates would measure them."""
        return on_tiles(loads) if self.load_cells else loads

    def crossing(self, number: int, seed: int, day: int = 0) -> RecordedLoads:
        return self.measured(everyday_crossing(number, seed, day, self.floor))

    def enrolment_crossings(self, number: int) -> list[RecordedLoads]:
        return [self.crossing(number, seed) for seed in range(ENROLMENT_CROSSINGS)]
