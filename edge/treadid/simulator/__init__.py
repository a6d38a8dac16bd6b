"""Plays invented walkers behind a real serial port.

A `walker` makes the stances of each `foot`. A `crossing` lays them on one of the `floors`, which
may be of load-cell `tiles`. The `bridge` sends the loads through a `terminal`, with any `faults`.
"""

from treadid.simulator.bridge import Bridge, Playback
from treadid.simulator.faults import FaultSchedule, Incident
from treadid.simulator.walker import Walker, walkway

__all__ = ["Bridge", "FaultSchedule", "Incident", "Playback", "Walker", "walkway"]
