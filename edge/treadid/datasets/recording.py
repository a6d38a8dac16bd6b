"""A recording as a researcher handles it: its signals, and every step that was found in them."""

import copy
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from treadid import signals
from treadid.datasets import body_weight, cells, overruling
from treadid.datasets.keywords import listing_flags, with_flags
from treadid.datasets.measures import Row, Steps, measure_rows, write_curves
from treadid.datasets.preprocessing import Filtering
from treadid.gait.analysis import analyse
from treadid.gait.features import MEASURED, features_of
from treadid.gait.provenance import warn_of_note
from treadid.gait.step import Pass, Rejection, Step
from treadid.recordings import ReadOptions, opening, read_recording
from treadid.signals import CHANNELS, Floats, Plate

PathLike = str | os.PathLike[str]

_SHOWN_STEPS = 12


class Recording:
    """Signals from force plates, and the steps in them. Use `read` or `from_arrays`.

    Iterating gives what `read_walks` does, so a gallery takes a recording as it takes a path.
    """

    def __init__(self, read: signals.Recording, name: str, preprocessing: Filtering) -> None:
        self.name = cells.printable(name)
        self._read = read
        self.preprocessing = preprocessing
        found = analyse(read, preprocessing.threshold_n, self.name)
        filtered = [replace(step, cutoff_hz=preprocessing.cutoff_hz) for step in found.steps]
        self.analysis = overruling.with_steps(found, filtered)

    @classmethod
    @listing_flags
    def read(
        cls,
        path: PathLike,
        options: ReadOptions | None = None,
        *,
        threshold_n: float = Filtering.threshold_n,
        cutoff_hz: float = Filtering.cutoff_hz,
        **flags: Any,
    ) -> Self:
        """Read a file of any supported format. Raises RecordingError.

        The other keywords are flags of `treadid inspect`, such as rate=1000 or cutoff=20.
        """
        options, preprocessing = with_flags(options, Filtering(threshold_n, cutoff_hz), flags)
        return cls(read_recording(path, options), os.fspath(path), preprocessing)._warned()

    @classmethod
    @listing_flags
    def from_arrays(
        cls,
        loads: ArrayLike | Mapping[str, ArrayLike],
        rate_hz: float,
        options: ReadOptions | None = None,
        *,
        name: str = "arrays",
        threshold_n: float = Filtering.threshold_n,
        cutoff_hz: float = Filtering.cutoff_hz,
        **flags: Any,
    ) -> Self:
        """Read numbers as a plain table would be read. Raises RecordingError.

        `loads` is (samples, plates, 6) for Fx Fy Fz Mx My Mz, with 3 for the forces alone or 1 for
        Fz: the ground's reaction in N and N*m, with z up. Or it is a dict or a data frame of
        columns such as "Fz1" and "COPx1 (mm)", whose axes and units are found as a table's are.
        """
        options, preprocessing = with_flags(options, Filtering(threshold_n, cutoff_hz), flags)
        read = opening.read_arrays(loads, rate_hz, options, name)
        return cls(read, name, preprocessing)._warned()

    @property
    def rate_hz(self) -> float:
        return self._read.layout.rate_hz

    @property
    def first_time_s(self) -> float:
        """The first sample's time on the file's own clock. Other times count from that sample."""
        return self._read.first_time_s

    @property
    def plates(self) -> tuple[Plate, ...]:
        """Each has `channels` and, where known, `centre_m`, `size_m` and `yaw_rad`."""
        return self._read.layout.plates

    @property
    def loads(self) -> Floats:
        """(samples, plates, 6): the ground's reaction in N and N*m, z up, untared, unfiltered."""
        return self._read.loads

    @property
    def time_s(self) -> Floats:
        """Each sample's time, from the first of the file."""
        return (self._read.first_sample + np.arange(len(self.loads))) / self.rate_hz

    @property
    def notes(self) -> list[str]:
        """Whatever was assumed or repaired, each with the flag that overrules it."""
        return list(self._read.notes)

    @property
    def simulated(self) -> bool:
        return self._read.layout.simulated

    @property
    def steps(self) -> list[Step]:
        """Every step in the order of landing, rejected ones too."""
        return self.analysis.steps

    @property
    def passes(self) -> list[Pass]:
        """Each two good steps in a row, and each good step that has no such neighbour."""
        return self.analysis.passes

    def __iter__(self) -> Iterator[Pass | Rejection]:
        return iter(self.analysis.outcomes)

    def overrule(self, *, keep: Collection[int] = (), drop: Collection[int] = ()) -> Self:
        """Return a copy in which these places of `steps` are good and whole, or are dropped."""
        changed = copy.copy(self)
        if len(keep) or len(drop):
            with opening.blamed_on(self.name):
                changed.analysis = overruling.overruled(self.analysis, keep, drop, self.simulated)
        return changed

    def measures(self) -> list[Row]:
        """Return a dict for each step: its verdict, times, peaks, impulses, loading rate."""
        return list(measure_rows(self._steps()))

    def save_measures(self, path: PathLike) -> None:
        """Write `measures` as CSV."""
        cells.write_table(Path(path), self.measures())

    def save_curves(self, path: PathLike) -> None:
        """Write a CSV file with a row for each frame of each step."""
        write_curves(Path(path), self._steps())

    def plot(self, path: PathLike) -> None:
        """Draw the force, the curves and the feet, in the format that the suffix names."""
        from treadid.gait.plot import save_plot

        save_plot(self._read, self.analysis, Path(self.name).name, Path(path))

    def _steps(self) -> Iterator[Steps]:
        if not (steps := self.steps):
            return
        # Only a foot that is known to be the right one is mirrored.
        stances = [(s if s.side_known else replace(s, side="left")).stance() for s in steps]
        curves = np.array([stance.curves for stance in stances])
        curves[~np.array([np.isin(CHANNELS, MEASURED[step.channels]) for step in steps])] = np.nan
        stance_s = np.array([stance.end_s - stance.start_s for stance in stances])
        step_s, other_stance_s, weight_n = np.full((3, len(steps)), np.nan)
        for first, second in self.analysis.pairs:
            if steps[first].whole and steps[second].whole:
                features = features_of([Pass((steps[first], steps[second]))])
                step_s[second : second + 1] = features.step_s
                other_stance_s[second] = stance_s[first]
                weight_n[[first, second]] = features.body_weight_n
        labels: dict[str, list[Any]] = {
            "file": [self.name] * len(steps),
            "step": list(range(len(steps))),
            "plate": [step.plate for step in steps],
            "side": [step.side if step.side_known else None for step in steps],
            "ok": [step.ok for step in steps],
            "reason": [step.reason for step in steps],
            "whole": [step.whole for step in steps],
            "start_s": [round(step.start_s, 5) for step in steps],
        }
        by_channel = dict(zip(CHANNELS, curves.swapaxes(0, 1), strict=True))
        weights = body_weight.weights({}, weight_n)
        yield Steps(labels, by_channel, stance_s, step_s, other_stance_s, *weights)

    def _warned(self) -> Self:
        if provenance := self.analysis.outcomes[0].provenance:
            provenance.tell(warn_of_note)
        return self

    def __repr__(self) -> str:
        steps = self.steps
        lines = [
            f"Recording {self.name}: plates {len(self.plates)}, {self.rate_hz:g} Hz, "
            f"{len(self.loads) / self.rate_hz:.1f} s, steps {len(steps)}, "
            f"passes {len(self.analysis.pairs)}",
            *(
                f"  step {place}: plate {step.plate}, {step.start_s:.3f} to {step.end_s:.3f} s, "
                f"{step.peak_n:.0f} N, {_verdict(step)}"
                for place, step in enumerate(steps[:_SHOWN_STEPS])
            ),
            *(["  ..."] if len(steps) > _SHOWN_STEPS else []),
            *(f"  note: {cells.printable(note)}" for note in self.notes),
        ]
        return "\n".join(lines)


def _verdict(step: Step) -> str:
    seen = "" if step.whole else f", {step.seen[1] - step.seen[0]:.0%} seen"
    return step.reason or (step.side if step.side_known else "good") + seen
