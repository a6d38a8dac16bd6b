"""ForceID A: a table for each channel and plate, raw or processed, as xlsx or csv."""

import itertools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from treadid import core
from treadid.datasets.format import Dataset
from treadid.datasets.labels import UNLABELLED, as_label
from treadid.datasets.options import DEFAULT_FILTERING, Filtering
from treadid.datasets.public import trials
from treadid.datasets.public.orientation import orient
from treadid.datasets.public.trials import Stances, Tables, TrialTable
from treadid.errors import DatasetError
from treadid.progress import track
from treadid.signals import CHANNELS

FILE_NAME = re.compile(r"([fmc][xyz])_fp[12]_(raw|pro)\.(csv|xlsx)")
METADATA = ("metadata.csv", "metadata.xlsx")
_RATE_HZ = 2000.0
_SPEEDS = {"S": "slow", "P": "preferred", "F": "fast"}
_PERSON, _SESSION, _TRIAL, _SPEED, _SIDE = range(5)  # the columns of labels in a channel's table
_SEX, _FOOTWEAR, _SAME_FOOTWEAR = 3, 8, 10  # columns of the metadata


def import_forceid(
    folder: Path, found: Mapping[str, Path], chosen: str | None, preprocessing: Filtering
) -> Dataset:
    """Import the set of tables that the file named `chosen` belongs to, or else the raw ones."""
    # Only raw tables go through the same preprocessing as the device's steps.
    chosen = chosen or min(filter(FILE_NAME.fullmatch, found), key=lambda n: ("_raw" not in n, n))
    ending = chosen.rsplit("_", 1)[1]
    is_raw = ending.startswith("raw")
    if not is_raw and preprocessing != DEFAULT_FILTERING:
        raise DatasetError(f"{chosen} is filtered already. For {preprocessing}, use the raw tables")
    with_moments = any(name[0] == "m" and name.endswith(f"_{ending}") for name in found)
    channels = tuple(name for name in CHANNELS if with_moments or name[0] != "M")
    names = [f"{channel}_FP{plate}_{ending}" for plate in (1, 2) for channel in channels]
    metadata = [f"Metadata{suffix}" for suffix in (Path(ending).suffix, ".xlsx", ".csv")]
    names.append(next((name for name in metadata if name.lower() in found), metadata[0]))
    *paths, metadata_path = trials.find_files(found, names, folder)
    people = _read_metadata(metadata_path)

    tables = [_read_table(path) for path in track(paths, "Reading ForceID A")]
    plates = [dict(zip(channels, tables[first:], strict=False)) for first in (0, len(channels))]
    _check_trials(plates, people, metadata_path)
    sides = [[labels[_SIDE].upper() for labels in plate["Fz"].labels] for plate in plates]
    is_right = np.array(sides) == "R"
    labels = plates[0]["Fz"].labels
    stances = Stances(len(labels), len(channels))
    same_foot = ("same_foot", "Both plates are labelled with the same foot.")
    stances.faults = dict.fromkeys(np.flatnonzero(is_right[0] == is_right[1]).tolist(), same_foot)
    stances.faults |= trials.repeats(plates[0]["Fz"], _SIDE)
    for plate, own in enumerate(plates):
        if is_raw:
            stances.fill(plate, own, _RATE_HZ, preprocessing)
        else:
            _fill_processed(stances, plate, own)

    kept, exclusions = stances.drop_faulty(list(map(_trial_name, labels)), folder)
    for plate, right in enumerate(is_right[:, kept]):
        orient(stances.curves[:, plate], channels, right, f"{folder}, plate {plate + 1}")
    right_first = is_right[0, kept]
    # So far a trial's steps are in the order of the plates, but a dataset has the left foot first.
    for by_plate in (stances.curves, stances.stance_s):
        by_plate[right_first] = by_plate[right_first, ::-1]
    return Dataset(
        curves=stances.curves,
        channels=channels,
        first_foot=np.where(right_first, "right", "left"),
        stance_s=stances.stance_s if is_raw else None,
        preprocessing=preprocessing if is_raw else None,
        excluded=exclusions,
        **_columns([labels[row] for row in kept], people),
    )


def _trial_name(labels: tuple[str, ...]) -> str:
    return "ID {} session {} trial {} {}".format(*labels)


def _rows_and_shift(path: Path, column: int, letters: str, what: str) -> tuple[Any, int]:
    """Return a table's rows, and how far its columns are shifted: 1 if pandas added its index.

    The shift is found in the first row, whose `column` should hold one of the `letters`.
    """
    _, rows = trials.header_and_rows(path)
    first = next(iter(rows), (0, []))
    for shift, cell in enumerate(first[1][column : column + 2]):
        if as_label(cell).upper() in tuple(letters):
            return itertools.chain([first], rows), shift
    raise DatasetError(
        f"{path} is not laid out as ForceID A: column {column + 1} or {column + 2} of its first "
        f"trial or person should be the {what}, {' or '.join(letters)}. Use the file as downloaded"
    )


def _read_table(path: Path) -> TrialTable:
    rows, shift = _rows_and_shift(path, _SIDE, "LR", "side")
    table = trials.read_trials(path, rows, slice(shift, shift + _SIDE + 1))
    for row, labels in enumerate(table.labels):
        for column, allowed, what in [
            (_SESSION, ("1", "2"), "session"),
            (_SPEED, tuple(_SPEEDS), "speed"),
            (_SIDE, ("L", "R"), "side"),
        ]:
            if labels[column].upper() not in allowed:
                problem = f"its {what} is {labels[column]!r}, not {' or '.join(allowed)}"
                raise table.refusal(row, problem)
    return table


def _read_metadata(path: Path) -> dict[str, list[str]]:
    """Return each person's row of the metadata, by ID."""
    rows, shift = _rows_and_shift(path, _SEX, "FM", "sex")
    people: dict[str, list[str]] = {}
    for number, row in rows:
        facts = [as_label(cell) for cell in row[shift:]] + [""] * (_SAME_FOOTWEAR + 1)
        if facts[_PERSON] in people:
            raise DatasetError(f"{path}, row {number} repeats ID {facts[_PERSON]}. Remove one")
        if facts[_SAME_FOOTWEAR].upper() not in ("Y", "N", ""):
            raise DatasetError(
                f"{path}, row {number} has {facts[_SAME_FOOTWEAR]!r} for same footwear, "
                "not Y or N. Use the file as downloaded"
            )
        people[facts[_PERSON]] = facts
    return people


def _check_trials(
    plates: list[dict[str, TrialTable]], people: Mapping[str, list[str]], metadata: Path
) -> None:
    """Refuse tables that list different trials, or a person who is not in the metadata."""
    reference = plates[0]["Fz"]
    for plate in plates:
        trials.check_aligned(plate["Fz"], reference, _SIDE)
        for table in plate.values():
            trials.check_aligned(table, plate["Fz"], _SIDE + 1)
    for row, labels in enumerate(reference.labels):
        if labels[_PERSON] not in people:
            raise reference.refusal(row, f"ID {labels[_PERSON]} is not in {metadata.name}")


def _fill_processed(stances: Stances, plate: int, tables: Tables) -> None:
    """Copy one plate's curves from tables that are already filtered and time-normalised."""
    for channel, table in enumerate(tables.values()):
        for row, samples in enumerate(table.samples):
            if fault := table.fault(row, core.FRAMES):
                stances.faults.setdefault(row, fault)
            else:
                stances.curves[row, plate, channel] = samples


def _columns(rows: list[tuple[str, ...]], people: Mapping[str, list[str]]) -> dict[str, Any]:
    """Return the dataset's labels, given each trial's labels and the metadata."""
    facts = [people[trial[_PERSON]] for trial in rows]
    sessions = [trial[_SESSION] for trial in rows]
    same = [fact[_SAME_FOOTWEAR].upper() for fact in facts]
    return {
        "person": np.array([trial[_PERSON] for trial in rows]),
        "session": np.array(sessions),
        "speed": np.array([_SPEEDS[trial[_SPEED].upper()] for trial in rows]),
        "recording": np.array([_trial_name(trial) for trial in rows]),
        "footwear": np.array(list(map(_footwear, facts, sessions))),
        "same_footwear": np.array(same) == "Y" if any(same) else None,
        "labels": {"day": np.array(sessions)},
    }


def _footwear(facts: list[str], session: str) -> str:
    """Return the kind of shoe, in words that differ whenever the person changed shoes."""
    first, second = (kind.lower() for kind in facts[_FOOTWEAR : _FOOTWEAR + 2])
    if first and first == second and facts[_SAME_FOOTWEAR].upper() == "N":
        second += ", another pair"
    return (first if session == "1" else second) or UNLABELLED
