"""Options that the research commands share."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


class Positive(click.FloatRange):
    def __init__(self) -> None:
        super().__init__(0, min_open=True)

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


SETTINGS = {
    "epochs": (click.IntRange(1), "The most epochs to train for."),
    "patience": (click.IntRange(1), "Stop after this many epochs without a lower validation loss."),
    "batch_size": (click.IntRange(3), "Passes a batch; for `default`, steps."),
    "learning_rate": (Positive(), "The optimiser's step size."),
    "margin": (Positive(), "The triplet loss's margin."),
    "shrinkage": (
        Positive(),
        "In whitening, the share of the mean eigenvalue added to each.",
    ),
}

dataset_argument = click.argument(
    "dataset_path", metavar="DATASET", type=click.Path(path_type=Path)
)
model_option = click.option(
    "--model", "model_path", type=FILE, help="An ONNX model.  [default: the shipped model]"
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    show_default=True,
    help="Fixes every random choice.",
)
device_option = click.option(
    "--device",
    default="auto",
    show_default=True,
    help="Where to train: cpu, cuda, cuda:1, ...; auto takes a GPU if there is one.",
)
channels_option = click.option(
    "--channel", "channels", multiple=True, help="Use only this channel. May be repeated."
)


def settings_options(command: Command) -> Command:
    """Add a flag for each setting of a recipe, and pass those that were given as `settings`."""

    @functools.wraps(command)
    def gather(**options: Any) -> Any:
        given = {name: value for name in SETTINGS if (value := options.pop(name)) is not None}
        return command(**options, settings=given)

    for name, (kind, text) in reversed(SETTINGS.items()):
        click.option(f"--{name.replace('_', '-')}", type=kind, help=text)(gather)
    return gather
