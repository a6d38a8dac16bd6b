"""Where the demo's walkers walk, and who they are."""

from dataclasses import dataclass

from treadid.signals import RecordedLoads
from treadid.simulator.floors import Floor
from treadid.simulator.tiles import on_tiles
from treadid.simulator.walker import everyday_crossing

ENROLLED = (1, 2, 3)
STRANGER = 4
ENROLMENT_WALKS = 4
CONSENT = "simulated walker"


@dataclass(frozen=True)
class Venue:
    floor: Floor
    load_cells: bool = False  # rather than six-axis plates

    def measured(self, walk: RecordedLoads) -> RecordedLoads:
        return on_tiles(walk) if self.load_cells else walk

    def walk(self, number: int, seed: int, day: int = 0) -> RecordedLoads:
        return self.measured(everyday_crossing(number, seed, day, self.floor))

    def enrolment_walks(self, number: int) -> list[RecordedLoads]:
        return [self.walk(number, seed) for seed in range(ENROLMENT_WALKS)]
