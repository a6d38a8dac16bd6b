"""What every importer is asked and returns, and how it shows its progress."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from treadid.datasets.format import Dataset, Exclusion
from treadid.datasets.index import IndexEntry
from treadid.datasets.preprocessing import USUAL, Filtering
from treadid.errors import DatasetError
from treadid.recordings import ReadOptions

Item = TypeVar("Item")

_SHOWN_NOTES = 10


@dataclass(frozen=True)
class Plan:
    """What kind of dataset to make."""

    preprocessing: Filtering = USUAL
    single_steps: bool = False
    moments_about: str | None = None  # by default the plate's centre, unless a file hides it

    def __post_init__(self) -> None:
        if self.moments_about not in (None, "plate", "foot"):
            raise DatasetError(f"moments cannot be about {self.moments_about!r}. Use plate or foot")


@dataclass(frozen=True, eq=False)
class ImportedDataset:
    dataset: Dataset
    entries: Sequence[IndexEntry] = ()  # of a folder, to draft its index from


def nothing_usable(
    source: Path | str, exclusions: Sequence[Exclusion], single_steps: bool = False
) -> DatasetError:
    counts = Counter(exclusion.reason for exclusion in exclusions)
    tally = ", ".join(f"{count} {reason}" for reason, count in counts.most_common())
    first = exclusions[0]
    wanted = "whole good step" if single_steps else "two-step pass"
    return DatasetError(
        f"{source} gives no {wanted} ({tally}). The first is {first.item}: {first.detail}"
    )


def noting_unused(options: ReadOptions, dataset: Dataset) -> Dataset:
    """Warn if reading flags were given for a source that has no recordings to read."""
    note = "The reading flags are not used, as they apply only to files of recordings."
    return dataset if options == ReadOptions() else replace(dataset, notes=(note, *dataset.notes))


def first_notes(dataset: Dataset, where: str) -> list[str]:
    """Return as many notes as are worth showing at once, and say `where` the others are."""
    more = len(dataset.notes) - _SHOWN_NOTES
    rest = [f"There are {more} more notes, which {where} lists."] if more > 0 else []
    return [*dataset.notes[:_SHOWN_NOTES], *rest]


def track(items: Sequence[Item], description: str) -> Iterable[Item]:
    if not sys.stderr.isatty():
        return items
    from rich import console, progress

    return progress.track(items, description, console=console.Console(stderr=True), transient=True)
