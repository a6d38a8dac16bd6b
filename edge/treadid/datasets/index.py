"""The index of a lab's recordings, which gives each file's person and other labels.

It is read from a table (`read_index`), or found from the paths in a folder by a pattern
(`find_entries`).
"""

import codecs
import io
import itertools
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from treadid import tables
from treadid.datasets.labels import UNLABELLED, as_label, column_name, natural_order
from treadid.errors import DatasetError
from treadid.files import write_atomically

LABELS = ("person", "session", "speed", "footwear")
_MAX_RECORDINGS = 200_000
_KNOWN = ("file", *LABELS, "exclude", "keep", "drop")
_SYNONYMS = {
    "filename": "file",
    "path": "file",
    "subject": "person",
    "participant": "person",
    "shoes": "footwear",
}

EXAMPLE_PATTERN = "'{person}/{session}/*.c3d'"
_WILDCARDS = {"**/": "(?:[^/]+/)*", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class IndexEntry:
    """One recording and its labels."""

    file: str  # as the index or the folder names it
    path: Path
    person: str
    session: str = ""
    speed: str = ""
    footwear: str = ""
    exclude: str = ""  # why it is to be left out
    keep: Sequence[int] = ()  # the indexes of steps to keep, although the quality gate rejects them
    drop: Sequence[int] = ()
    others: Mapping[str, str] = field(default_factory=dict)  # any further labels


def read_index(path: Path) -> list[IndexEntry]:
    """Read an index from a CSV file or a workbook. Raises DatasetError."""
    rows = tables.TableFile(path, str(path), DatasetError).rows()
    for _, row in itertools.islice(rows, 50):
        names = _column_names(row)
        if {"file", "person"} <= set(names):
            break
    else:
        raise DatasetError(
            f"{path} has no header row with both 'file' and 'person'. Add one, or give a folder "
            "of recordings with --pattern"
        )
    if repeated := next((name for name in _KNOWN if names.count(name) > 1), None):
        raise DatasetError(f"{path} has two columns for {repeated!r}. Rename one")
    entries: dict[int, IndexEntry] = {}
    locate = partial(_locate, path.parent, cache(_by_folded_name))
    for number, row in rows:
        if any(map(as_label, row[len(names) :])):
            raise DatasetError(
                f"{path}, row {number} has more cells than the header. Quote any that hold a comma"
            )
        by_name = dict(zip(names, map(str, row), strict=False))
        entry = _entry(f"{path}, row {number}", by_name)
        entries[number] = replace(entry, path=_entry_path(locate, entry.file, by_name.get("path")))
        _check_count(len(entries))
    return _checked(path, entries)


def find_entries(folder: Path, pattern: str) -> tuple[list[IndexEntry], int]:
    """Return an entry for each file in a folder that fits the pattern, labelled by its path.

    The second result counts the files that have the same extensions but do not fit.
    """
    matcher = _compile_pattern(pattern)
    entries, others = [], []
    for file in _files_under(folder):
        if found := matcher.fullmatch(file):
            labels: dict[str, Any] = {
                name: as_label(text) for name, text in found.groupdict().items()
            }
            entries.append(IndexEntry(file, folder / file, **labels))
            _check_count(len(entries))
        else:
            others.append(Path(file))
    if not entries:
        alike = [file for file in others if file.suffix.lower() == Path(pattern).suffix.lower()]
        held = f"files such as {(alike or others)[0]}" if others else "no files"
        raise DatasetError(
            f"nothing in {folder} fits {pattern!r}: it holds {held}. Adjust --pattern"
        )
    suffixes = {entry.path.suffix.lower() for entry in entries}
    return _with_one_spelling(entries), sum(file.suffix.lower() in suffixes for file in others)


def entries_of(labelled: Sequence[tuple[str, Mapping[str, object]]]) -> list[IndexEntry]:
    """Return entries for recordings that are in memory, given their names and labels."""
    entries = {}
    for number, (name, labels) in enumerate(labelled):
        row = dict(zip(_column_names(labels), map(str, labels.values()), strict=True))
        entries[number] = replace(
            _entry(f"the list, row {number}", row | {"file": name}), path=Path(str(number))
        )
    return _checked("the list", entries)


def label_columns(entries: Sequence[IndexEntry]) -> dict[str, Any]:
    """Return a dataset's labels, given the entry of each of its rows."""

    def columns(rows: list[Mapping[str, str]]) -> dict[str, Any]:
        names = dict.fromkeys(name for row in rows for name in row if row[name])
        return {name: np.array([row.get(name) or UNLABELLED for row in rows]) for name in names}

    known = columns([{name: getattr(entry, name) for name in LABELS} for entry in entries])
    if "footwear" in known:
        worn: dict[str, set[str]] = {}
        for entry in entries:
            worn.setdefault(entry.person, set()).add(entry.footwear)
        known["same_footwear"] = np.array([worn[e.person] == {e.footwear} - {""} for e in entries])
    return known | {"labels": columns([entry.others for entry in entries])}


def draft_index(entries: Sequence[IndexEntry], beside: Path) -> Path:
    """Write an index beside a dataset, never over one that may have been edited."""
    rows = [["file", *LABELS, "exclude"]]
    for entry in entries:
        file = os.path.relpath(
            entry.path.parent.resolve() / entry.path.name, beside.parent.resolve()
        )
        labels = [getattr(entry, name) for name in (*LABELS, "exclude")]
        rows.append([Path(file).as_posix(), *labels])
    text = io.BytesIO()
    tables.write_rows(text, rows)
    # Without the byte-order mark, Excel misreads accents.
    content = codecs.BOM_UTF8 + text.getvalue()
    path, copy = beside.with_suffix(".index.csv"), 1
    while path.exists() and path.read_bytes() != content:
        copy += 1
        path = beside.with_suffix(f".index-{copy}.csv")
    with write_atomically(path) as file_out:
        file_out.write(content)
    return path


def _check_count(recordings: int) -> None:
    if recordings > _MAX_RECORDINGS:
        raise DatasetError(f"there are over {_MAX_RECORDINGS:,} recordings. Import them in parts")


def _column_names(header: Iterable[object]) -> list[str]:
    """Return a header's names in their standard spelling, such as "person" for "Subject".

    A synonym is renamed only if the header lacks the standard name.
    """
    spelt = map(column_name, header)
    names = [
        bare if (bare := name.replace("_", "")) in (*_KNOWN, *_SYNONYMS) else name for name in spelt
    ]
    for synonym, known in _SYNONYMS.items():
        if known not in names:
            names = [known if name == synonym else name for name in names]
    return names


def _entry(where: str, row: dict[str, str]) -> IndexEntry:
    """Return the entry of one row, as yet without its path. `where` names the row in errors."""
    file = tables.unescaped(row.get("file", "").strip() or row.get("path", "").strip())
    labels: dict[str, Any] = {name: as_label(row.get(name, "")) for name in (*LABELS, "exclude")}
    if labels["exclude"].lower() in ("no", "n", "false", "0"):
        labels["exclude"] = ""
    if not (labels["exclude"] or (file and labels["person"])) or "\0" in file + row.get("path", ""):
        raise DatasetError(
            f"{where} has no {'person' if file else 'file'}. Fill it in, or remove the row"
        )
    for name in ("keep", "drop"):
        if not re.fullmatch(r"([0-9]{1,6}([ ,;]+|$))*", steps := as_label(row.get(name, ""))):
            raise DatasetError(
                f"{where} has {steps!r} under {name}. Give step numbers, such as 0 2"
            )
        labels[name] = tuple(map(int, re.findall("[0-9]+", steps)))
    unknown = (name for name in row if name not in ("", "path", "filename", *_KNOWN))
    return IndexEntry(
        file, Path(), others={name: as_label(row[name]) for name in unknown}, **labels
    )


def _entry_path(locate: Callable[[str], Path], file: str, other: str | None) -> Path:
    """Return a row's file. If the row also has a `path`, that may be its folder or whole path."""
    other = tables.unescaped((other or "").strip())
    tried = [f"{other}/{file}", other] if other else []
    found = (path for name in tried if os.path.isfile(path := locate(name)))  # noqa: PTH113
    return next(found, None) or locate(file)


def _with_distinct_files(entries: list[IndexEntry]) -> list[IndexEntry]:
    """Add the path to the name of each file that shares its name with a different file."""
    paths: dict[str, set[Path]] = {}
    for entry in entries:
        paths.setdefault(entry.file, set()).add(entry.path)
    return [
        replace(entry, file=f"{entry.file} ({entry.path})") if len(paths[entry.file]) > 1 else entry
        for entry in entries
    ]


def _locate(folder: Path, listing: Callable[[Path], dict[str, list[Path]]], file: str) -> Path:
    """Return the path of a file that an index names, even if the index came from another system.

    Windows uses backslashes and ignores letter case. A Mac also stores accents as separate
    characters.
    """
    path = folder
    for component in Path(file.replace("\\", "/")).parts:
        alike = []
        with suppress(OSError):  # the reader will say what is wrong with the path
            if not (path / component).exists():
                alike = listing(path).get(_folded(component), [])
        path = alike[0] if len(alike) == 1 else path / component
    return path


def _by_folded_name(folder: Path) -> dict[str, list[Path]]:
    paths: dict[str, list[Path]] = {}
    for path in folder.iterdir():
        paths.setdefault(_folded(path.name), []).append(path)
    return paths


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _checked(path: Path | str, entries: dict[int, IndexEntry]) -> list[IndexEntry]:
    """Check the entries, given by row number, and return them with consistent labels and names."""
    if not entries:
        raise DatasetError(f"{path} lists no recordings. Add a row for each")
    wanted = {number: entry for number, entry in entries.items() if not entry.exclude}
    lacking = [number for number, entry in wanted.items() if not entry.session]
    if 0 < len(lacking) < len(wanted):
        raise DatasetError(
            f"{path}, row {lacking[0]} has no session although other rows do. Fill it in"
        )
    return _with_distinct_files(_with_one_spelling(list(entries.values())))


def _with_one_spelling(entries: Sequence[IndexEntry]) -> list[IndexEntry]:
    """Make labels that differ only in letter case the same."""
    people: dict[str, str] = {}
    sessions: dict[str, str] = {}
    return [
        replace(
            entry,
            person=people.setdefault(entry.person.casefold(), entry.person),
            session=sessions.setdefault(entry.session.casefold(), entry.session),
            speed=entry.speed.lower(),
            footwear=entry.footwear.lower(),
            others={name: label.lower() for name, label in entry.others.items()},
        )
        for entry in entries
    ]


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    pattern = pattern.replace("\\", "/").removeprefix("./")
    components, seen = [], set()
    for component in re.split(r"(\{[^{}]*\}|\*\*/|\*+|\?)", pattern):
        name = component[1:-1].lower() if re.fullmatch(r"\{.*\}", component) else None
        if name is None:
            components.append(_WILDCARDS.get(component, re.escape(component)))
        elif name in LABELS:
            components.append(f"(?P={name})" if name in seen else f"(?P<{name}>[^/]+?)")
            seen.add(name)
        else:
            fields = " ".join(f"{{{label}}}" for label in LABELS)
            raise DatasetError(f"--pattern has the unknown field {component}. Use {fields}, or *")
    if "person" not in seen:
        raise DatasetError(
            f"--pattern does not say where {{person}} is. For example: {EXAMPLE_PATTERN}"
        )
    return re.compile("".join(components), re.I)


def _files_under(folder: Path) -> Iterator[str]:
    """Yield relative paths in order, through links, without hidden files such as ._walk.c3d."""

    def refuse(error: OSError) -> None:
        raise error

    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=refuse):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = _in_order(folders)
        for name in _in_order(files):
            yield Path(parent, name).relative_to(folder).as_posix()


def _in_order(names: list[str]) -> list[str]:
    return sorted((name for name in names if not name.startswith(".")), key=natural_order)
