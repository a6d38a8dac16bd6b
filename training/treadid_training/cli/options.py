"""Options that the research commands share."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from treadid.cli.output import note
from treadid_training.recipes import SETTINGS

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


dataset_argument = click.argument("dataset", type=click.Path(path_type=Path))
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
where_option = click.option(
    "--where",
    metavar="LABEL=VALUE",
    multiple=True,
    help="Use only these rows, such as speed=fast,slow or 'person!=P3'. May be repeated.",
)


def settings_options(command: Command) -> Command:
    """Add a flag for each setting of a recipe."""
    for name, setting in reversed(SETTINGS.items()):
        kind = Positive() if setting.least is None else click.IntRange(setting.least)
        click.option(f"--{name.replace('_', '-')}", type=kind, help=setting.help)(command)
    return command


def note_report(folder: Path | None) -> None:
    if folder:
        from treadid_training.report.page import REPORT_FILE

        note(f"Wrote {folder / REPORT_FILE}")
