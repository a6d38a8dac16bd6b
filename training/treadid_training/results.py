"""What `train`, `export` and `evaluate` return."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from treadid.files import write_atomically
from treadid.model.runtime import TRUSTED_PEOPLE, Model
from treadid_training.measured import Measured, PathLike
from treadid_training.methods import methods_of

if TYPE_CHECKING:
    import matplotlib.axes
    import matplotlib.figure
    import torch

    from treadid_training.held_out import Finding
    from treadid_training.trained import Epoch


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    """A model for a door. Give it to `evaluate`, `embed` or `Gallery.use_model`, or `save` it."""

    model: Model
    history: "list[Epoch]"  # training_loss, validation_loss, validation_rank1; none for `linear`
    export_error: float  # the most that an embedding differs from torch's, as a share of its length
    network: "torch.nn.Module | None" = None  # as `train` left it, with its standardisation
    notes: Sequence[str] = ()  # on how the data was read and used
    held_out: "Sequence[Finding]" = ()  # what a report found

    @property
    def recipe(self) -> str:
        return self.model.info.recipe

    @property
    def summary(self) -> str:
        epochs = f" after {len(self.history)} epochs" if self.history else ""
        return f"{self.recipe}{epochs}, {len(self.model.content) / 1e6:.1f} MB"

    @property
    def warnings(self) -> list[str]:
        if (people := self.model.info.prior.people) >= TRUSTED_PEOPLE:
            return list(self.notes)
        return [
            *self.notes,
            f"the model was checked on only {people} held-out people, so a small gallery may name "
            "strangers far more often than you set. Train on more people before a door uses it.",
        ]

    def save(self, path: PathLike) -> None:
        """Write the model as an .onnx file."""
        with write_atomically(Path(path)) as file:
            file.write(self.model.content)

    def __repr__(self) -> str:
        warnings = (f"Warning: {text}" for text in self.warnings)
        return "\n".join([f"Training: {self.summary}", *warnings])


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Measured):
    """The result of `evaluate`: figures in percent, every score, and ways to present them."""

    breakdowns: Sequence[str] = ()  # the labels that were given as `by`

    @property
    def methods(self) -> str:
        """A paragraph for a paper."""
        return methods_of(self)

    def plot_det(
        self, path: PathLike | None = None, axes: "matplotlib.axes.Axes | None" = None
    ) -> "matplotlib.figure.Figure":
        """Draw `det` with its 95% band, on new axes or on yours, and save it if given a path."""
        from treadid_training.report.plots import det_figure

        return det_figure(self, None if path is None else Path(path), axes)

    def save_report(self, folder: PathLike, by: Sequence[str] = ()) -> Path:
        """Write report.html and its CSV files, with a table for each label in `by`."""
        from treadid_training.report.single import write_evaluation_report

        return write_evaluation_report(self, Path(folder), several(by) or self.breakdowns)

    def __repr__(self) -> str:
        parts = [part for label in self.breakdowns for part in self.by(label).values()]
        breakdowns = [f"Queries of {part.name}\n{part.listing()}" for part in parts]
        return "\n\n".join([super().__repr__(), *breakdowns])


def several(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
