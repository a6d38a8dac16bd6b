"""What goes wrong between a bridge and its host."""

from dataclasses import dataclass

import numpy as np

from treadid.signals import Floats

BYTE_FAULTS = ("drop", "flip", "repeat")
# The shortest and longest time for which each of these silences the bridge.
_OUTAGES_S = {"stall": (0.2, 2.0), "reboot": (0.2, 0.6), "unplug": (0.5, 3.0)}
KINDS = (*BYTE_FAULTS, *_OUTAGES_S, "drift")
_LONGEST_RUN_BYTES = 2000  # that one fault drops or repeats
_LEAST_APART_S = 1.0  # between two faults
_DRIFT = np.array([15, 15, 80, 8, 8, 3])  # the largest offset of each load, in N and N*m
_DRIFT_PERIODS_S = (600, 3600)


@dataclass(frozen=True)
class Incident:
    """One fault. Its times count the seconds of signal that the bridge has played."""

    kind: str
    start_s: float
    end_s: float  # the samples from start to end did not all arrive
    lost_samples: int  # as the sample counter shows; a rebooting bridge takes no samples
    reconnect_s: float | None = None  # by the clock, from plugging back in to being opened


class FaultSchedule:
    """A seeded schedule of faults: one about every `every_s` of signal, and drift throughout."""

    def __init__(self, kinds: tuple[str, ...] = KINDS, every_s: float = 20, seed: int = 0) -> None:
        self._drifts = "drift" in kinds
        self._kinds = [kind for kind in kinds if kind != "drift"]
        self._every_s = every_s
        self._seed = seed
        self._random = np.random.default_rng(seed)
        self.schedule_next(0.0)

    def schedule_next(self, now_s: float) -> None:
        """Schedule the next fault, counting from `now_s`."""
        self._next_s = now_s + _LEAST_APART_S + self._random.exponential(self._every_s)

    def due(self, now_s: float) -> str | None:
        """Return the kind of a fault if one is due, or else None."""
        if not self._kinds or now_s < self._next_s:
            return None
        return str(self._random.choice(self._kinds))

    def outage_s(self, kind: str) -> float:
        return self._random.uniform(*_OUTAGES_S[kind])

    def damage(self, kind: str, data: bytes) -> bytes:
        """Return the bytes with one of `BYTE_FAULTS` at a random place."""
        at = int(self._random.integers(len(data)))
        run = round(_LONGEST_RUN_BYTES ** self._random.random())
        if kind == "drop":
            return data[:at] + data[at + run :]
        if kind == "repeat":
            return data[:at] + data[max(at - run, 0) :]
        return data[:at] + bytes([data[at] ^ 1 << int(self._random.integers(8))]) + data[at + 1 :]

    def drift(self, times_s: float | Floats, plates: int) -> Floats:
        """Return each plate's offsets at each time, (..., plates, 6). They wander from zero."""
        periods_s = np.random.default_rng(self._seed).uniform(*_DRIFT_PERIODS_S, (plates, 6))
        return self._drifts * _DRIFT * np.sin(np.multiply.outer(times_s, 2 * np.pi / periods_s))
