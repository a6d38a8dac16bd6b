"""GaitRec and the Gutenberg Gait Database, which differ by a leading DATASET_ID column."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from treadid.datasets.format import Dataset
from treadid.datasets.labels import UNLABELLED, as_label
from treadid.datasets.options import Filtering
from treadid.datasets.public import trials
from treadid.datasets.public.orientation import orient
from treadid.datasets.public.trials import Fault, Stances, Tables, TrialTable
from treadid.errors import DatasetError
from treadid.gait.step import FEET
from treadid.progress import track
from treadid.tables import TableFile

FILE_NAME = re.compile(r"grf_(f|cop)_(v|ap|ml)_(raw|pro)_(left|right)\.csv")
METADATA = "GRF_metadata.csv"
_RATE_HZ = 250.0
_SIGNALS = {"Fx": "F_ML", "Fy": "F_AP", "Fz": "F_V", "Cx": "COP_ML", "Cy": "COP_AP"}
_KEYS = ["SUBJECT_ID", "SESSION_ID", "TRIAL_ID"]
_FACTS = ["SUBJECT_ID", "SESSION_ID", "SPEED", "SHOD_CONDITION", "SESSION_DATE"]
_FOOTWEAR = {"0": "barefoot", "1": "shoe", "2": "orthopaedic"}
_SPEEDS = {"1": "slow", "2": "preferred", "3": "fast"}
_COP_THRESHOLD_N = 80.0  # the datasets give a centre of pressure only above this force


class _Session(NamedTuple):
    speed: str = UNLABELLED
    footwear: str = UNLABELLED
    held_on: date | None = None


def is_gutenberg(path: Path) -> bool:
    texts = TableFile(path, str(path), DatasetError).texts(examined_bytes=4096)
    return "DATASET_ID" in next(texts, "")[:100].upper()


def import_gaitrec(folder: Path, found: Mapping[str, Path], preprocessing: Filtering) -> Dataset:
    """Import the raw tables of GaitRec or Gutenberg. `found` has them by lower-case name."""
    if not any("_raw_" in name for name in found):
        raise DatasetError(
            f"{folder} has only the PRO files, which are divided by body weight. "
            "Download the RAW files"
        )
    names = [f"GRF_{s}_RAW_{side}.csv" for side in FEET for s in _SIGNALS.values()]
    *paths, metadata = trials.find_files(found, [*names, METADATA], folder)
    sessions = _read_metadata(metadata)
    left = _read_foot(paths[: len(_SIGNALS)], "left")
    reference = left["Fz"]
    stances = Stances(len(reference.labels), len(_SIGNALS))
    stances.faults = trials.repeats(reference, len(_KEYS))
    _fill(stances, 0, left, reference, preprocessing)
    del left  # free a quarter of a gigabyte before the right feet are read
    _fill(stances, 1, _read_foot(paths[len(_SIGNALS) :], "right"), reference, preprocessing)

    trial_names = ["subject {} session {} trial {}".format(*labels) for labels in reference.labels]
    kept, exclusions = stances.drop_faulty(trial_names, folder)
    for foot, side in enumerate(FEET):
        is_right = np.full(len(kept), side == "right")
        orient(stances.curves[:, foot], list(_SIGNALS), is_right, f"{folder}, {side}")
    return Dataset(
        curves=stances.curves,
        channels=tuple(_SIGNALS),
        preprocessing=preprocessing,
        stance_s=stances.stance_s,
        recording=np.array(trial_names)[kept],
        excluded=exclusions,
        **_columns([reference.labels[row][:2] for row in kept], sessions),
    )


def _columns(
    keys: list[tuple[str, ...]], listed: Mapping[tuple[str, ...], _Session]
) -> dict[str, Any]:
    """Return the labels of trials, given each one's subject and session."""
    sessions = {key: listed.get(key, _Session()) for key in keys}
    days = _days({**listed, **sessions})
    person, session = np.array(keys).T
    unlabelled = [
        key for key, own in sessions.items() if UNLABELLED in (own.speed, own.footwear, days[key])
    ]
    notes = [
        f"{METADATA} lacks the pace, footwear or date of {len(unlabelled)} of the sessions, first "
        f"of subject {subject} session {number}. Their trials are kept, with the label 'unknown'."
        for subject, number in unlabelled[:1]
    ]
    return {
        "person": person,
        "session": session,
        "speed": np.array([sessions[key].speed for key in keys]),
        "footwear": np.array([sessions[key].footwear for key in keys]),
        "labels": {"day": np.array([days[key] for key in keys])},
        "notes": notes,
    }


def _days(sessions: Mapping[tuple[str, ...], _Session]) -> dict[tuple[str, ...], str]:
    """Number each person's days from 1. A date could identify a patient, so none is stored."""
    days = dict.fromkeys(sessions, UNLABELLED)
    dates: dict[str, list[date]] = {}
    for held_on, key in sorted((own.held_on, key) for key, own in sessions.items() if own.held_on):
        if held_on not in (so_far := dates.setdefault(key[0], [])):
            so_far.append(held_on)
        days[key] = str(len(so_far))
    return days


def _first_key(path: Path, header: list[str]) -> int:
    """Return the index of the SUBJECT_ID column: 0 in GaitRec, and 1 in Gutenberg."""
    names = [name.upper() for name in header]
    shift = int(names[:1] == ["DATASET_ID"])
    if names[shift : shift + len(_KEYS)] != _KEYS:
        raise DatasetError(
            f"{path} is not laid out as GaitRec or Gutenberg: its columns should begin "
            f"{', '.join(_KEYS)}. Use the file as downloaded"
        )
    return shift


def _read_metadata(path: Path) -> dict[tuple[str, ...], _Session]:
    """Return what is known of each session, by subject and session."""
    header, rows = trials.header_and_rows(path)
    names = [name.upper() for name in header]
    if missing := [name for name in _FACTS if name not in names]:
        raise DatasetError(f"{path} has no column {missing[0]}. Use the file as downloaded")
    sessions: dict[tuple[str, ...], _Session] = {}
    for _, row in rows:
        by_name = dict(zip(names, row, strict=False))
        *key, speed, shod, when = (as_label(by_name.get(name, "")) for name in _FACTS)
        sessions[tuple(key)] = _Session(
            _SPEEDS.get(speed, UNLABELLED), _FOOTWEAR.get(shod, UNLABELLED), _date(when)
        )
    return sessions


def _date(text: str) -> date | None:
    """Read DD.MM.YYYY or DD-MM-YYYY. Gutenberg adds the time of day."""
    for layout in ("%d.%m.%Y", "%d-%m-%Y", "%Y-%m-%d"):
        with suppress(ValueError):
            return datetime.strptime(text.partition(" ")[0], layout).date()
    return None


def _read_foot(paths: list[Path], side: str) -> Tables:
    tables = {}
    for channel, path in track(list(zip(_SIGNALS, paths, strict=True)), f"Reading {side} feet"):
        header, rows = trials.header_and_rows(path)
        shift = _first_key(path, header)
        tables[channel] = trials.read_trials(path, rows, slice(shift, shift + len(_KEYS)))
    return tables


def _fill(
    stances: Stances, foot: int, tables: Tables, reference: TrialTable, preprocessing: Filtering
) -> None:
    for table in tables.values():
        trials.check_aligned(table, reference, len(_KEYS))
    stances.faults = _align_centre_of_pressure(tables) | stances.faults
    stances.fill(foot, tables, _RATE_HZ, preprocessing)


def _align_centre_of_pressure(tables: Tables) -> dict[int, Fault]:
    """Line up each trial's centre of pressure with its force, in place.

    Its row begins where the force first passes 80 N, so it is shorter than the force's. Returns the
    trials whose lengths do not fit that.
    """
    faults = {}
    for row, fz_n in enumerate(tables["Fz"].samples):
        loaded = np.flatnonzero(np.abs(fz_n) > _COP_THRESHOLD_N)
        for table in (tables["Cx"], tables["Cy"]):
            position = table.samples[row]
            if not len(loaded) or len(position) in (0, len(fz_n)):
                continue
            span = loaded[-1] - loaded[0] + 1
            if abs(len(position) - span) > 3 + 0.05 * span:
                problem = f"it has {len(position)} samples for a stance of {span}"
                faults[row] = ("misaligned", f"{table.where(row)}: {problem}.")
            else:
                table.samples[row] = position.take(np.arange(len(fz_n)) - loaded[0], mode="clip")
    return faults
