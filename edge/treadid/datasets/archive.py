"""A lab's own recordings, through the same pipeline as the device's."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_
from pathlib import Path
from typing import Any

import numpy as np

from treadid.datasets import cells, index, measures, moments, sides
from treadid.datasets.format import Dataset, Exclusion, fingerprints_of, nothing_usable
from treadid.datasets.index import IndexEntry
from treadid.datasets.options import DEFAULT_FILTERING, ImportOptions
from treadid.datasets.progress import track
from treadid.datasets.recording import DROPPED, Recording
from treadid.errors import DatasetError, RecordingError
from treadid.gait import reasons
from treadid.gait.features import MEASURED, Features, channels_of
from treadid.gait.step import Pass
from treadid.recordings import ReadOptions, read_recording
from treadid.recordings.geometry import OFF_CENTRE_M
from treadid.signals import ChannelSet


@dataclass(frozen=True, eq=False)
class ImportedDataset:
    dataset: Dataset
    entries: Sequence[IndexEntry] = ()  # of a folder, to draft its index from


_COPY_N = 2.0  # two real walks differ by tens of newtons somewhere
_LACKING = {
    "has_cop": ("no_moments", "It has no moments, and most others have. Export those as well."),
    "has_shear": ("no_shear", "It has no Fx and Fy, and most others have. Export those as well."),
}


@dataclass(frozen=True, eq=False)
class _Walk:
    entry: IndexEntry
    features: Features
    channels: ChannelSet
    fingerprints: Sequence[str]  # of single steps: their passes'
    simulated: bool
    centred: bool  # its moments are known to be about its plates' centres
    notes: Sequence[str]

    def curves(self, channels: Sequence[str]) -> np.ndarray:
        return self.features.curves[:, :, list(map(self.features.channels.index, channels))]


def import_index(
    path: Path, options: ReadOptions, plan: ImportOptions | None = None
) -> ImportedDataset:
    plan = plan or ImportOptions()
    return ImportedDataset(_dataset(path, _read_all(index.read_index(path), options, plan), plan))


def import_folder(
    folder: Path, file_pattern: str, options: ReadOptions, plan: ImportOptions
) -> ImportedDataset:
    """Import the files that fit a pattern, noting in their entries why any is left out."""
    entries, unmatched = index.find_entries(folder, file_pattern)
    outcomes = _read_all(entries, options, plan)
    noted = [
        replace(entry, exclude=f"{outcome.reason}: {outcome.detail}")
        if isinstance(outcome, Exclusion)
        else entry
        for entry, outcome in zip(entries, outcomes, strict=True)
    ]
    return ImportedDataset(replace(_dataset(folder, outcomes, plan), unmatched=unmatched), noted)


def import_recordings(
    labelled: Iterable[tuple[Recording, Mapping[str, object]]], plan: ImportOptions
) -> Dataset:
    pairs = list(labelled)
    if not all(isinstance(pair, Sequence) and isinstance(pair[0], Recording) for pair in pairs):
        raise DatasetError('give each Recording with its labels: (recording, {"person": "P1"})')
    chosen = {recording.preprocessing for recording, _ in pairs}
    if len(chosen) != 1 or plan.preprocessing not in (*chosen, DEFAULT_FILTERING):
        raise DatasetError("give one recording or more, all read with one threshold and cut-off")
    plan = replace(plan, preprocessing=chosen.pop())
    entries = index.entries_of([(recording.name, labels) for recording, labels in pairs])
    outcomes = [_walk(entry, pair[0], plan) for entry, pair in zip(entries, pairs, strict=True)]
    return _dataset("the list", _without_misfits(outcomes), plan)


def _read_all(
    entries: Sequence[IndexEntry], options: ReadOptions, plan: ImportOptions
) -> list[_Walk | Exclusion]:
    return _without_misfits([_read(e, options, plan) for e in track(entries, "Reading recordings")])


def _read(entry: IndexEntry, options: ReadOptions, plan: ImportOptions) -> _Walk | Exclusion:
    if entry.exclude:
        return Exclusion(entry.file, "excluded", entry.exclude)
    try:
        recording = Recording(
            read_recording(entry.path, options), str(entry.path), plan.preprocessing
        )
        walk = _walk(entry, recording.overrule(keep=entry.keep, drop=entry.drop), plan)
    except RecordingError as error:
        cause = str(error).removeprefix(f"{entry.path}: ")
        return Exclusion(entry.file, "unreadable", f"{cause[:1].upper()}{cause[1:]}.")
    given = len(options.plate_centres_m) > 0
    return replace(walk, centred=True) if given and isinstance(walk, _Walk) else walk


def _walk(entry: IndexEntry, recording: Recording, plan: ImportOptions) -> _Walk | Exclusion:
    steps = recording.steps
    rows = pairs = [
        p for p in recording.passes if len(p.steps) == 2 and all(s.whole for s in p.steps)
    ]
    fingerprints = []
    if plan.single_steps:
        rows = [Pass((step,)) for step in steps if step.ok and step.whole]
        of_pairs = fingerprints_of(sides.stored(pairs)).tolist() if pairs else []
        by_step = {s: mark for walk, mark in zip(pairs, of_pairs, strict=True) for s in walk.steps}
        fingerprints = [by_step.get(row.steps[0], "") for row in rows]
    if not rows:
        reason, advice = _why_none(recording)
        return Exclusion(entry.file, reason, " ".join([advice, *recording.notes]))
    centred = all(recording.plates[s.plate - 1].size_m for row in rows for s in row.steps)
    channels = reduce(and_, map(channels_of, rows))
    return _Walk(
        entry,
        sides.stored(rows),
        channels,
        fingerprints,
        recording.simulated,
        centred,
        recording.notes,
    )


def _why_none(recording: Recording) -> tuple[str, str]:
    faults = [
        step.reason if step.whole else step.reason or reasons.PARTIAL_FOOT
        for step in recording.steps
    ]
    if DROPPED in faults:
        return DROPPED, "Too little is left without the dropped steps."
    if faults and not any(faults):
        return "one_step", "No good step has a second one right after it."
    reason = reasons.most_telling(faults)
    return reason, reasons.ADVICE[reason]


def _without_misfits(outcomes: list[_Walk | Exclusion]) -> list[_Walk | Exclusion]:
    """Leave out copies, and the few files that would cost all the others some channels."""
    sets = [outcome.channels for outcome in outcomes if isinstance(outcome, _Walk)]
    usual = [has for has in _LACKING if 2 * sum(getattr(own, has) for own in sets) > len(sets)]
    kept: dict[tuple[bytes, int], list[_Walk]] = {}
    for place, walk in enumerate(outcomes):
        if not isinstance(walk, _Walk):
            continue
        timing, load = _timing(walk.features), int(np.nanmean(walk.curves(["Fz"])) // _COPY_N)
        alike = (other for near in (-1, 0, 1) for other in kept.get((timing, load + near), []))
        if lacking := [has for has in usual if not getattr(walk.channels, has)]:
            outcomes[place] = Exclusion(walk.entry.file, *_LACKING[lacking[0]])
        elif first := next((other for other in alike if _is_copy(walk, other)), None):
            detail = f"It is the same recording as {first.entry.file}."
            outcomes[place] = Exclusion(walk.entry.file, "duplicate", detail)
        else:
            kept.setdefault((timing, load), []).append(walk)
    return outcomes


def _timing(features: Features) -> bytes:
    """Return a key that copies share, so that each walk is compared with only a few others."""
    times_s = [features.stance_s, features.step_s]
    return b"".join(np.round(time_s, 2).tobytes() for time_s in times_s if time_s is not None)


def _is_copy(walk: _Walk, other: _Walk) -> bool:
    """A copy would be its own perfect prior, even if an export to text has rounded it."""
    return bool(np.nanmax(np.abs(walk.curves(["Fz"]) - other.curves(["Fz"]))) < _COPY_N)


def _dataset(
    source: Path | str, outcomes: Sequence[_Walk | Exclusion], plan: ImportOptions
) -> Dataset:
    exclusions = [outcome for outcome in outcomes if isinstance(outcome, Exclusion)]
    if not (walks := [outcome for outcome in outcomes if isinstance(outcome, _Walk)]):
        raise nothing_usable(source, exclusions, plan.single_steps)
    entries = [walk.entry for walk in walks for _ in range(len(walk.features))]
    columns: dict[str, Any] = index.label_columns(entries)
    for name in (
        "first_foot",
        "stance_s",
        *([] if plan.single_steps else ["step_s", "body_weight_n"]),
    ):
        columns[name] = np.concatenate([getattr(walk.features, name) for walk in walks])
    if plan.single_steps:
        columns["fingerprint"] = np.array([mark for walk in walks for mark in walk.fingerprints])
    channels = MEASURED[reduce(and_, (walk.channels for walk in walks))]
    curves = np.concatenate([walk.curves(channels) for walk in walks])
    moments_about, notes = _moments_about(walks, channels, plan)
    if "session" in columns:
        columns["session"], doubts = cells.dated_sessions(columns["session"])
        notes += doubts
    known = {name: columns[name] for name in index.LABELS if name in columns}
    notes += cells.lookalikes(known | columns["labels"])
    files = [cells.printable(entry.file) for entry in entries]
    notes += sides.notes_on(columns["first_foot"], files)
    measured_n = columns.get("body_weight_n", np.full(len(files), np.nan))
    notes += measures.notes_on(columns["labels"], measured_n, files)
    notes += _readers_notes(walks)
    return Dataset(
        curves=moments.about_feet(curves, channels) if moments_about == "foot" else curves,
        channels=channels,
        recording=np.array(files),
        simulated=any(walk.simulated for walk in walks),
        preprocessing=plan.preprocessing,
        moments_about=moments_about,
        notes=tuple(notes),
        excluded=tuple(exclusions),
        **columns,
    )


def _readers_notes(walks: Sequence[_Walk]) -> list[str]:
    """Give each note once, with the files that it is about, the commonest first."""
    files: dict[str, list[str]] = {}
    for walk in walks:
        for note in walk.notes:
            files.setdefault(note, []).append(walk.entry.file)
    return [
        f"{first}{f' and {len(others)} more' if others else ''}: {note}"
        for note, (first, *others) in sorted(files.items(), key=lambda item: -len(item[1]))
    ]


def _moments_about(
    walks: Sequence[_Walk], channels: Sequence[str], plan: ImportOptions
) -> tuple[str | None, list[str]]:
    """Choose the point that moments are about, and warn unless it is every plate's centre."""
    if "Mx" not in channels:
        return None, []
    unsure = [walk for walk in walks if not walk.centred]
    if plan.moments_about or not unsure:
        return plan.moments_about or "plate", []
    for walk in unsure:
        offsets_m = moments.foot_offsets_m(walk.curves(channels), channels)
        if (away_m := np.nanmax(np.linalg.norm(offsets_m, axis=-1))) > OFF_CENTRE_M:
            return "foot", [
                f"The moments of {walk.entry.file} are about an origin {away_m:.2f} m from a foot, "
                "so hardly its plate's centre. To make the files comparable, every step's moments "
                "are taken about its own mean centre of pressure (--moments-about)."
            ]
    return "plate", [
        f"{len(unsure)} of the files do not say where their plates' centres are, so Mx, My and Mz "
        "may be about different origins. If they are, give --moments-about foot."
    ]
