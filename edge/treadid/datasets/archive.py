"""Importing a lab's own recordings, through the same pipeline as a door's."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_
from pathlib import Path
from typing import Any

import numpy as np

from treadid.datasets import index, measures, moments, sides
from treadid.datasets.format import Dataset, Exclusion, fingerprints_of, nothing_usable
from treadid.datasets.index import IndexEntry
from treadid.datasets.labels import dated_sessions, lookalikes, printable
from treadid.datasets.options import DEFAULT_FILTERING, ImportOptions
from treadid.datasets.recording import DROPPED, Recording
from treadid.errors import DatasetError, RecordingError
from treadid.gait import reasons
from treadid.gait.features import MEASURED, Features, channels_of
from treadid.gait.step import Pass
from treadid.progress import track
from treadid.recordings import ReadOptions, read_recording
from treadid.recordings.geometry import OFF_CENTRE_M
from treadid.signals import ChannelSet

_COPY_N = 2.0  # copies differ by less than this everywhere, and real passes by tens of newtons
# The reason and the advice for a file that lacks this attribute of ChannelSet.
_LACKING = {
    "has_cop": ("no_moments", "It has no moments, and most others have. Export those as well."),
    "has_shear": ("no_shear", "It has no Fx and Fy, and most others have. Export those as well."),
}


@dataclass(frozen=True, eq=False)
class _FileRows:
    """The rows that one recording gives to a dataset."""

    entry: IndexEntry
    features: Features
    channels: ChannelSet
    fingerprints: Sequence[str]  # for single steps, the fingerprint of the pass that each is from
    simulated: bool
    centred: bool  # its moments are known to be about its plates' centres
    notes: Sequence[str]

    def curves(self, channels: Sequence[str]) -> np.ndarray:
        return self.features.curves[:, :, list(map(self.features.channels.index, channels))]


def import_index(path: Path, options: ReadOptions, plan: ImportOptions) -> Dataset:
    """Import the recordings that an index lists."""
    return _dataset(path, _read_all(index.read_index(path), options, plan), plan)


def import_folder(
    folder: Path,
    pattern: str,
    options: ReadOptions,
    plan: ImportOptions,
    draft_index_beside: Path | None,
) -> Dataset:
    """Import the files that fit a pattern, and draft an index that says why any is left out."""
    entries, unmatched = index.find_entries(folder, pattern)
    results = _read_all(entries, options, plan)
    dataset = _dataset(folder, results, plan)
    noted = [
        replace(entry, exclude=f"{result.reason}: {result.detail}")
        if isinstance(result, Exclusion)
        else entry
        for entry, result in zip(entries, results, strict=True)
    ]
    drafted = index.draft_index(noted, draft_index_beside) if draft_index_beside else None
    return replace(dataset, unmatched=unmatched, index=drafted)


def import_recordings(
    labelled: Iterable[tuple[Recording, Mapping[str, object]]], plan: ImportOptions
) -> Dataset:
    """Make a dataset of recordings that are in memory, each given with its labels."""
    pairs = list(labelled)
    if not all(isinstance(pair, Sequence) and isinstance(pair[0], Recording) for pair in pairs):
        raise DatasetError('give each Recording with its labels: (recording, {"person": "P1"})')
    chosen = {recording.preprocessing for recording, _ in pairs}
    if len(chosen) != 1 or plan.preprocessing not in (*chosen, DEFAULT_FILTERING):
        raise DatasetError("give one recording or more, all read with one threshold and cut-off")
    plan = replace(plan, preprocessing=chosen.pop())
    entries = index.entries_of([(recording.name, labels) for recording, labels in pairs])
    results = [_rows_of(entry, pair[0], plan) for entry, pair in zip(entries, pairs, strict=True)]
    return _dataset("the list", _without_misfits(results), plan)


def _read_all(
    entries: Sequence[IndexEntry], options: ReadOptions, plan: ImportOptions
) -> list[_FileRows | Exclusion]:
    return _without_misfits([_read(e, options, plan) for e in track(entries, "Reading recordings")])


def _read(entry: IndexEntry, options: ReadOptions, plan: ImportOptions) -> _FileRows | Exclusion:
    """Read one entry's file, and return its rows or the reason why it has none."""
    if entry.exclude:
        return Exclusion(entry.file, "excluded", entry.exclude)
    try:
        recording = Recording(
            read_recording(entry.path, options), str(entry.path), plan.preprocessing
        )
        rows = _rows_of(entry, recording.overrule(keep=entry.keep, drop=entry.drop), plan)
    except RecordingError as error:
        cause = str(error).removeprefix(f"{entry.path}: ")
        return Exclusion(entry.file, "unreadable", f"{cause[:1].upper()}{cause[1:]}.")
    has_centres = len(options.plate_centres_m) > 0
    return replace(rows, centred=True) if has_centres and isinstance(rows, _FileRows) else rows


def _rows_of(entry: IndexEntry, recording: Recording, plan: ImportOptions) -> _FileRows | Exclusion:
    """Return a recording's whole passes, or whole steps, or the reason why it has none."""
    steps = recording.steps
    rows = pairs = [
        p for p in recording.passes if len(p.steps) == 2 and all(s.whole for s in p.steps)
    ]
    fingerprints = []
    if plan.single_steps:
        rows = [Pass((step,)) for step in steps if step.ok and step.whole]
        of_pairs = fingerprints_of(sides.stored(pairs)).tolist() if pairs else []
        by_step = {s: mark for pair, mark in zip(pairs, of_pairs, strict=True) for s in pair.steps}
        fingerprints = [by_step.get(row.steps[0], "") for row in rows]
    if not rows:
        reason, advice = _why_none(recording)
        return Exclusion(entry.file, reason, " ".join([advice, *recording.notes]))
    centred = all(recording.plates[s.plate - 1].size_m for row in rows for s in row.steps)
    channels = reduce(and_, map(channels_of, rows))
    return _FileRows(
        entry,
        sides.stored(rows),
        channels,
        fingerprints,
        recording.simulated,
        centred,
        recording.notes,
    )


def _why_none(recording: Recording) -> tuple[str, str]:
    """Return the reason code and the advice for a recording that gives no row."""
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


def _without_misfits(results: list[_FileRows | Exclusion]) -> list[_FileRows | Exclusion]:
    """Leave out duplicate recordings, and those that lack channels which most others have.

    A dataset keeps only the channels that all its rows share, so one file without moments would
    cost every row its moments.
    """
    sets = [result.channels for result in results if isinstance(result, _FileRows)]
    usual = [has for has in _LACKING if 2 * sum(getattr(own, has) for own in sets) > len(sets)]
    # Files are grouped by their timing and mean load. A copy is in the same group or the next.
    kept: dict[tuple[bytes, int], list[_FileRows]] = {}
    for place, file in enumerate(results):
        if not isinstance(file, _FileRows):
            continue
        timing, load = _timing(file.features), int(np.nanmean(file.curves(["Fz"])) // _COPY_N)
        alike = (other for near in (-1, 0, 1) for other in kept.get((timing, load + near), []))
        if lacking := [has for has in usual if not getattr(file.channels, has)]:
            results[place] = Exclusion(file.entry.file, *_LACKING[lacking[0]])
        elif first := next((other for other in alike if _is_copy(file, other)), None):
            detail = f"It is the same recording as {first.entry.file}."
            results[place] = Exclusion(file.entry.file, "duplicate", detail)
        else:
            kept.setdefault((timing, load), []).append(file)
    return results


def _timing(features: Features) -> bytes:
    """Return a key that copies share, so that each file is compared with only a few others."""
    times_s = [features.stance_s, features.step_s]
    return b"".join(np.round(time_s, 2).tobytes() for time_s in times_s if time_s is not None)


def _is_copy(file: _FileRows, other: _FileRows) -> bool:
    """Whether two files hold the same recording, even if an export to text has rounded it.

    In an evaluation, a copy would match its enrolled twin perfectly.
    """
    return bool(np.nanmax(np.abs(file.curves(["Fz"]) - other.curves(["Fz"]))) < _COPY_N)


def _dataset(
    source: Path | str, results: Sequence[_FileRows | Exclusion], plan: ImportOptions
) -> Dataset:
    """Join the rows of all files into a dataset, with notes on whatever looks wrong."""
    exclusions = [result for result in results if isinstance(result, Exclusion)]
    if not (files := [result for result in results if isinstance(result, _FileRows)]):
        raise nothing_usable(source, exclusions, plan.single_steps)
    entries = [file.entry for file in files for _ in range(len(file.features))]
    columns: dict[str, Any] = index.label_columns(entries)
    of_passes = [] if plan.single_steps else ["step_s", "body_weight_n"]
    for name in ("first_foot", "stance_s", *of_passes):
        columns[name] = np.concatenate([getattr(file.features, name) for file in files])
    if plan.single_steps:
        columns["fingerprint"] = np.array([mark for file in files for mark in file.fingerprints])
    channels = MEASURED[reduce(and_, (file.channels for file in files))]
    curves = np.concatenate([file.curves(channels) for file in files])
    moments_about, notes = _moments_about(files, channels, plan)
    if "session" in columns:
        columns["session"], date_notes = dated_sessions(columns["session"])
        notes += date_notes
    known = {name: columns[name] for name in index.LABELS if name in columns}
    notes += lookalikes(known | columns["labels"])
    names = [printable(entry.file) for entry in entries]
    notes += sides.notes_on(columns["first_foot"], names)
    measured_n = columns.get("body_weight_n", np.full(len(names), np.nan))
    notes += measures.body_weight_notes(columns["labels"], measured_n, names)
    notes += _readers_notes(files)
    return Dataset(
        curves=moments.about_feet(curves, channels) if moments_about == "foot" else curves,
        channels=channels,
        recording=np.array(names),
        simulated=any(file.simulated for file in files),
        preprocessing=plan.preprocessing,
        moments_about=moments_about,
        notes=tuple(notes),
        excluded=tuple(exclusions),
        **columns,
    )


def _readers_notes(files: Sequence[_FileRows]) -> list[str]:
    """Give each note once, with the files that it is about, the commonest first."""
    names: dict[str, list[str]] = {}
    for file in files:
        for note in file.notes:
            names.setdefault(note, []).append(file.entry.file)
    return [
        f"{first}{f' and {len(others)} more' if others else ''}: {note}"
        for note, (first, *others) in sorted(names.items(), key=lambda item: -len(item[1]))
    ]


def _moments_about(
    files: Sequence[_FileRows], channels: Sequence[str], plan: ImportOptions
) -> tuple[str | None, list[str]]:
    """Return "plate" or "foot" for the point that moments are about, and any notes on it."""
    if "Mx" not in channels:
        return None, []
    unsure = [file for file in files if not file.centred]
    if plan.moments_about or not unsure:
        return plan.moments_about or "plate", []
    for file in unsure:
        offsets_m = moments.foot_offsets_m(file.curves(channels), channels)
        if (away_m := np.nanmax(np.linalg.norm(offsets_m, axis=-1))) > OFF_CENTRE_M:
            return "foot", [
                f"The moments of {file.entry.file} are about an origin {away_m:.2f} m from a foot, "
                "so hardly its plate's centre. To make the files comparable, every step's moments "
                "are taken about its own mean centre of pressure (--moments-about)."
            ]
    return "plate", [
        f"{len(unsure)} of the files do not say where their plates' centres are, so Mx, My and Mz "
        "may be about different origins. If they are, give --moments-about foot."
    ]
