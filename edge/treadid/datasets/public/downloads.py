"""Finding the public datasets that were downloaded into a folder."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from treadid.datasets.format import Dataset
from treadid.datasets.options import DEFAULT_FILTERING, Filtering
from treadid.datasets.public import forceid, gaitrec
from treadid.errors import DatasetError

_NAMES = ("GaitRec", "Gutenberg", "ForceID A")
# How deep to search. Each download may have its own folder, and unzipping adds more.
_DEPTHS = ("*", "*/*", "*/*/*", "*/*/*/*")


@dataclass(frozen=True, eq=False)
class Download:
    """The files of one public dataset."""

    name: str  # one of _NAMES
    folder: Path  # the innermost folder that holds all of its tables
    files: Mapping[str, Path]  # by lower-case name

    def load(
        self, preprocessing: Filtering = DEFAULT_FILTERING, table: str | None = None
    ) -> Dataset:
        """Import the dataset. Raises DatasetError.

        ForceID A has raw and processed tables. `table` names one file of the set to use.
        """
        if self.name == "ForceID A":
            dataset = forceid.import_forceid(self.folder, self.files, table, preprocessing)
        else:
            dataset = gaitrec.import_gaitrec(self.folder, self.files, preprocessing)
        return replace(dataset, name=self.name)


def is_table(path: Path) -> bool:
    """Whether a file is named as a channel's table of a public dataset."""
    return any(layout.FILE_NAME.fullmatch(path.name.lower()) for layout in (forceid, gaitrec))


def find_downloads(folder: Path) -> list[Download]:
    """Return the downloads in a folder and up to three folders down, in a fixed order."""
    paths: dict[str, list[Path]] = {name: [] for name in _NAMES}
    for depth in _DEPTHS:
        for path in sorted(folder.glob(depth)):
            if name := _dataset_name(path):
                paths[name].append(path)
    return [_download(name, own) for name, own in paths.items() if any(map(is_table, own))]


def _dataset_name(path: Path) -> str | None:
    """Return the name of the public dataset that a file belongs to, if any."""
    name = path.name.lower()
    if forceid.FILE_NAME.fullmatch(name) or name in forceid.METADATA:
        return "ForceID A"
    if gaitrec.FILE_NAME.fullmatch(name) or name == gaitrec.METADATA.lower():
        return "Gutenberg" if gaitrec.is_gutenberg(path) else "GaitRec"
    return None


def _download(name: str, paths: list[Path]) -> Download:
    files: dict[str, Path] = {}
    for path in filter(is_table, paths):
        if (first := files.setdefault(path.name.lower(), path)) != path:
            raise DatasetError(
                f"{first} and {path} are both of {name}. Remove one, or give the folder of one copy"
            )
    folder = Path(os.path.commonpath([path.parent for path in files.values()]))
    # Other things may have a file called Metadata too, so take the one nearest to the tables.
    for path in sorted(paths, key=lambda path: len(Path(os.path.relpath(path, folder)).parts)):
        files.setdefault(path.name.lower(), path)
    return Download(name, folder, files)
