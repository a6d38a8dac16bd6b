"""A disk that promises only what POSIX does.

A file's bytes are safe once the file is synced, and a name once its folder is. At a power cut each
write since is kept, dropped, or torn at sectors into new bytes, old ones and noise, and they land
in any order. Each change to a name is kept or dropped.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

SECTOR_BYTES = 512
NOISE = 0.1  # of a torn write's sectors


class Record(NamedTuple):
    kind: str
    offset: int
    data: bytes
    path: Path
    new_path: Path


def read_recording(path):
    with path.open("rb") as file:
        while line := file.readline():
            kind, offset, size, name, new_name = line.decode().rstrip("\n").split("\t")
            yield Record(kind, int(offset), file.read(int(size)), Path(name), Path(new_name))


@dataclass(eq=False)
class File:
    safe: bytearray = field(default_factory=bytearray)
    unsynced: list = field(default_factory=list)

    def sync(self):
        self.safe, self.unsynced = self.content(), []

    def content(self, chance=None):
        content = self.safe.copy()
        for record in _survivors(self.unsynced, chance) if chance else self.unsynced:
            end = record.offset + len(record.data)
            content.extend(bytes(max(end - len(content), 0)))
            if record.kind == "truncate":
                del content[end:]
            else:
                content[record.offset : end] = record.data
        return content


def _survivors(records, chance):
    """Yield the unsynced records that reach the disk at a power cut.

    Some cuts spare nearly all of them, because only then can a whole commit come through.
    """
    spared = chance.choice((0.1, 0.5, 0.9, 0.99))
    for record in chance.sample(records, len(records)):
        if chance.random() < spared:
            yield record
        elif record.kind == "write" and chance.random() < 0.5:
            yield from _torn(record, chance)


def _torn(record, chance):
    first, end = record.offset, record.offset + len(record.data)
    for sector in range(first - first % SECTOR_BYTES, end, SECTOR_BYTES):
        start = max(sector, first)
        data = record.data[start - first : sector + SECTOR_BYTES - first]
        if chance.random() < NOISE:
            yield record._replace(offset=start, data=chance.randbytes(len(data)))
        elif chance.random() < 0.5:
            yield record._replace(offset=start, data=data)


class Disk:
    """Holds a `File` for each file's path, and None for each folder's."""

    def __init__(self, root):
        self.root = root
        self.names = {
            path: File(bytearray(path.read_bytes())) if path.is_file() else None
            for path in root.rglob("*")
        }
        self.safe_names = dict(self.names)
        self.unsynced_names = defaultdict(list)  # by folder: {path: File, None or GONE}

    def apply(self, record):
        kind, path = record.kind, record.path
        if kind in ("write", "truncate"):
            self.names[path].unsynced.append(record)
        elif kind == "sync" and self.names.get(path):
            self.names[path].sync()
        elif kind == "sync":
            for change in self.unsynced_names.pop(path, ()):
                _rename(self.safe_names, change)
        else:
            change = {path: {"create": File(), "mkdir": None}.get(kind, GONE)}
            if kind == "rename":
                change[record.new_path] = self.names[path]
            _rename(self.names, change)
            self.unsynced_names[path.parent].append(change)

    def files(self, chance=None):
        """Return each file's bytes by its relative path: as they are, or after a power cut."""
        names = dict(self.safe_names if chance else self.names)
        for changes in self.unsynced_names.values() if chance else ():
            for change in changes:
                if chance.random() < 0.5:
                    _rename(names, change)
        return {
            path.relative_to(self.root): bytes(file.content(chance))
            for path, file in names.items()
            # SQLite maps its -shm file into memory, and builds it anew after a restart.
            if file and not path.name.endswith("-shm") and path.parent in (self.root, *names)
        }


GONE = object()


def _rename(names, change):
    for path, file in change.items():
        if file is GONE:
            names.pop(path, None)
        else:
            names[path] = file
