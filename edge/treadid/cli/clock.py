"""`treadid clock`."""

from datetime import datetime
from pathlib import Path

import click

from treadid.cli.options import home_option, json_option
from treadid.cli.output import print_json
from treadid.gallery.personal_data import iso_time
from treadid.gallery.store import Store


@click.command()
@click.option("--confirm", is_flag=True, help="Say that the device's clock is right.")
@home_option
@json_option
def clock(confirm: bool, home: Path, as_json: bool) -> None:
    """Show the device's clock beside the times that the door goes by.

    End dates go by the latest time that the door or its site has seen. Old events are deleted only
    by a time that is confirmed: by the site, by you, or by having come without a leap.
    """
    with Store.open(home) as store:
        if confirm:
            store.confirm_clock()
        reading = store.clock.read()
    if as_json:
        times = {name: iso_time(time) for name, time in reading._asdict().items()}
        return print_json(times | {"problem": reading.problem})
    labels = ("Device's clock:", "End dates go by:", "Deleting goes by:")
    for label, time in zip(labels, reading, strict=True):
        click.echo(f"{label:18}{datetime.fromtimestamp(time).astimezone():%F %T %Z}")
    if reading.problem:
        click.echo(f"Problem: {reading.problem}")
