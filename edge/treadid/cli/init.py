"""`treadid init`."""

from pathlib import Path

import click

from treadid.cli.options import home_option, json_option
from treadid.cli.output import print_json
from treadid.errors import SettingsError
from treadid.settings import load_settings
from treadid.settings.file import FILE_NAME, read_text, save_settings
from treadid.settings.template import plates_text, settings_text


@click.command()
@click.option(
    "--plates",
    "kind",
    type=click.Choice(["amti", "bertec", "kistler", "accusway", "cells"], case_sensitive=False),
    help="Add tables for plates of this kind, to a new file or to one that has none.",
)
@home_option
@json_option
def init(kind: str | None, home: Path, as_json: bool) -> None:
    """Write a commented settings file."""
    path = home / FILE_NAME
    if path.exists() and (kind is None or load_settings(home).plates):
        raise SettingsError(f"{path} already exists. Edit it, or move it away to start afresh")
    text = read_text(path) if path.exists() else settings_text()
    save_settings(home, text + (plates_text(kind) if kind else ""))
    if as_json:
        print_json({"file": str(path), "plates": len(load_settings(home).plates)})
    elif kind == "cells":
        click.echo(
            f"Wrote {path}, for four tiles of 0.9 by 0.6 m in a row. Correct that if yours "
            "differ, then run: treadid calibrate --source URL --weight KG"
        )
    elif kind:
        click.echo(f"Wrote {path}. Replace the example numbers under [[plates]] with your own.")
    else:
        click.echo(f"Wrote {path}. For live plates, add their tables: treadid init --plates KIND")
