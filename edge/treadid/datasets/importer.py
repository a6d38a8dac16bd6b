"""Choosing the importer for a path: an index, a lab's folder or a public dataset."""

from dataclasses import replace
from pathlib import Path

from treadid.datasets import archive, moments
from treadid.datasets.format import Dataset
from treadid.datasets.index import EXAMPLE_PATTERN
from treadid.datasets.options import ImportOptions
from treadid.datasets.public import downloads
from treadid.errors import DatasetError
from treadid.recordings import ReadOptions

_SHOWN_NOTES = 10


def import_dataset(
    source: Path,
    options: ReadOptions,
    plan: ImportOptions,
    pattern: str | None = None,
    draft_index_beside: Path | None = None,
) -> Dataset:
    """Import an index, a lab's folder, or a public dataset's folder or one of its tables.

    A folder that is imported by a `pattern` can have an index drafted for it, for the user to edit.
    """
    if not source.exists():
        raise DatasetError(f"{source} does not exist. Give an index.csv or a folder")
    if pattern is not None:
        if not source.is_dir():
            raise DatasetError(f"{source} is a file, and --pattern is for a folder. Drop one")
        return archive.import_folder(source, pattern, options, plan, draft_index_beside)
    if source.is_file() and not downloads.is_table(source):
        return archive.import_index(source, options, plan)
    if download := _download_at(source):
        table = source.name.lower() if source.is_file() else None
        dataset = _with_options(download.load(plan.preprocessing, table), plan)
        return note_unused_flags(options, dataset)
    if (source / "index.csv").is_file():
        return archive.import_index(source / "index.csv", options, plan)
    raise DatasetError(
        f"{source} holds no index.csv, ForceID A, GaitRec or Gutenberg. For your own recordings, "
        f"say how they are filed, such as --pattern {EXAMPLE_PATTERN}"
    )


def note_unused_flags(options: ReadOptions, dataset: Dataset) -> Dataset:
    """Add a note if reading flags were given for a source that has no files to apply them to."""
    note = "The reading flags are not used, as they apply only to files of recordings."
    return dataset if options == ReadOptions() else replace(dataset, notes=(note, *dataset.notes))


def first_notes(dataset: Dataset, where: str) -> list[str]:
    """Return as many notes as are worth showing at once, and say `where` the others are."""
    more = len(dataset.notes) - _SHOWN_NOTES
    rest = [f"There are {more} more notes, which {where} lists."] if more > 0 else []
    return [*dataset.notes[:_SHOWN_NOTES], *rest]


def _download_at(source: Path) -> downloads.Download | None:
    """Return the download that a folder holds, or that a table belongs to."""
    if source.is_file():
        found = downloads.find_downloads(source.parent)
        return next(download for download in found if source in download.files.values())
    found = downloads.find_downloads(source)
    if len(found) > 1:
        places = " and ".join(f"{download.name} in {download.folder}" for download in found)
        raise DatasetError(f"{source} holds {places}. Give the folder, or a table, of one of them")
    return found[0] if found else None


def _with_options(dataset: Dataset, plan: ImportOptions) -> Dataset:
    """Apply the options about moments and single steps to a public dataset."""
    if plan.moments_about == "foot" and "Mx" in dataset.channels:
        curves = moments.about_feet(dataset.curves, dataset.channels)
        dataset = replace(dataset, curves=curves, moments_about="foot")
    return dataset.single_steps() if plan.single_steps else dataset
