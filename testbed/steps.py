"""Builds recordings out of steps, and reads what the tracker makes of them."""

import csv
import dataclasses
import functools
import itertools

import numpy as np

from treadid.gait.analysis import analyse
from treadid.gait.step import Pass
from treadid.gait.tracker import GaitTracker
from treadid.plates import measured
from treadid.recordings import read_recording
from treadid.signals import MX, Block, ChannelSet, Layout, Plate, RecordedLoads

# Rows that expect a pass, but are copies of another row or hold a step that their notes fault.
COPIES = ("resaved_", "s10_type4_walk")
FAULTED = {("sydney_walk04.c3d", 3), ("bmc_walk1.forces", 4)}


def index(folder):
    with (folder / "index.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@functools.cache
def analysed(path):
    return analyse(read_recording(path))


def whole_steps(data):
    """Every real step that the indexes call whole, whatever the gate says of it."""
    return [
        step
        for folder in (data / "walks", data / "labs")
        for row in index(folder)
        if row["expect"] == "pass" and not row["file"].startswith(COPIES)
        for step in analysed(folder / row["file"]).steps
        if (row["file"], step.plate) not in FAULTED
    ]


def alone(loads, rate_hz, plate):
    """A recording of one step on one plate."""
    empty = np.zeros((round(0.1 * rate_hz), 6))
    return RecordedLoads(Layout(rate_hz, (plate,)), np.vstack([empty, loads, empty])[:, None])


def with_loads(recording, loads):
    return dataclasses.replace(recording, loads=loads)


def with_plates(recording, plates):
    layout = dataclasses.replace(recording.layout, plates=tuple(plates))
    return dataclasses.replace(recording, layout=layout)


def without_geometry(recording):
    return with_plates(recording, [Plate()] * len(recording.layout.plates))


def unplaced(recording):
    """Plates of known size, but nobody knows where they lie."""
    plates = [dataclasses.replace(plate, centre_m=None) for plate in recording.layout.plates]
    return with_plates(recording, plates)


def on_one_plate(recording):
    centres_m = np.array([(*plate.centre_m, 0) for plate in recording.layout.plates])
    loads = recording.loads.copy()
    loads[..., MX:] += np.cross(centres_m - centres_m.mean(axis=0), loads[..., :MX])
    merged = with_loads(recording, loads.sum(axis=1, keepdims=True))
    return with_plates(merged, [Plate((0, 0), (2, 2))])


def with_channels(recording, channels):
    plates = [dataclasses.replace(plate, channels=channels) for plate in recording.layout.plates]
    return with_plates(with_loads(recording, recording.loads * measured(channels)), plates)


def forces_only(recording):
    return with_channels(without_geometry(recording), ChannelSet.FORCES)


def overlaid(first, second, delay_s):
    """Two recordings on one floor, the second starting later."""
    delay = round(delay_s * first.layout.rate_hz)
    loads = np.zeros((max(len(first.loads), delay + len(second.loads)), *first.loads.shape[1:]))
    loads[: len(first.loads)] += first.loads
    loads[delay : delay + len(second.loads)] += second.loads
    return with_loads(first, loads)


def reasons_of(recording):
    return [step.reason for step in analyse(recording).steps]


def has_pass(analysis):
    """Whether two whole steps follow each other."""
    return any([step.whole for step in each.steps] == [True, True] for each in analysis.passes)


def stream(recording, cuts):
    """The results of feeding a recording live, cut at the given samples."""
    tracker = GaitTracker()
    edges = [0, *sorted(set(cuts)), len(recording.loads)]
    results = []
    for first, end in itertools.pairwise(edges):
        rows = slice(first, end)
        saturated = None if recording.saturated is None else recording.saturated[rows]
        results += tracker.feed(Block(recording.layout, first, recording.loads[rows], saturated))
    return results + tracker.flush()


@dataclasses.dataclass
class Span:
    """The time for which a crossing was under way, and what it gave meanwhile."""

    began_s: float
    ended_s: float | None = None
    results: list = dataclasses.field(default_factory=list)


def timeline(recording, empty_s=2, block_s=0.02):
    """Each crossing's span, from feeding a recording live and then its last sample over again."""
    layout, tracker, spans = recording.layout, GaitTracker(), {}
    size, after = round(block_s * layout.rate_hz), round(empty_s * layout.rate_hz)
    loads = np.pad(recording.loads, [(0, after), (0, 0), (0, 0)], mode="edge")
    for first in range(0, len(loads), size):
        now_s = (first + size) / layout.rate_hz
        for result in tracker.feed(Block(layout, first, loads[first : first + size])):
            span = spans.setdefault(result.crossing_id, Span(now_s))
            assert span.ended_s is None, "a result came after its crossing was over"
            span.results.append(result)
        for crossing_id in tracker.under_way:
            spans.setdefault(crossing_id, Span(now_s))
        for crossing_id in spans.keys() - tracker.under_way:
            spans[crossing_id].ended_s = spans[crossing_id].ended_s or now_s
    return list(spans.values())


def summary(results):
    return [
        (
            result.crossing,
            result.direction if isinstance(result, Pass) else result.reason,
            [(step.plate, step.side) for step in result.steps],
        )
        for result in results
    ]


def turned(recording, lab_rad, plate_rad=0.0, shift_m=(0.0, 0.0)):
    """The same recording in other lab axes, with each plate turned further about its own centre."""
    cos, sin = np.cos(lab_rad), np.sin(lab_rad)
    rotation = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    plates = [
        dataclasses.replace(
            plate,
            centre_m=plate.centre_m and tuple(rotation[:2, :2] @ plate.centre_m + shift_m),
            yaw_rad=plate.yaw_rad + lab_rad + plate_rad,
        )
        for plate in recording.layout.plates
    ]
    loads = (recording.loads.reshape(-1, 3) @ rotation.T).reshape(recording.loads.shape)
    return with_plates(with_loads(recording, loads), plates)


def at_rate(recording, rate_hz):
    """The same samples, played faster or slower."""
    return RecordedLoads(dataclasses.replace(recording.layout, rate_hz=rate_hz), recording.loads)


def real_passes(data):
    """The real recordings of one clean pass over two plates."""
    recordings = [
        read_recording(folder / row["file"])
        for folder in (data / "walks", data / "labs")
        for row in index(folder)
        if row["expect"] == "pass" and row["file"].endswith(".c3d")
    ]
    return [recording for recording in recordings if len(recording.layout.plates) == 2]
