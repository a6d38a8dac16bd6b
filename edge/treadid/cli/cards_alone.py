"""`treadid cards-alone`."""

from datetime import datetime
from pathlib import Path

import click

from treadid.cli.options import home_option, json_option
from treadid.cli.output import print_json
from treadid.gallery.personal_data import iso_time
from treadid.gallery.store import MAX_CARDS_ALONE_MINUTES, Store


@click.command("cards-alone")
@click.option(
    "--minutes", type=click.IntRange(1, MAX_CARDS_ALONE_MINUTES), help="Switch for this long."
)
@click.option("--end", is_flag=True, help="End it now.")
@home_option
@json_option
def cards_alone(minutes: int | None, end: bool, home: Path, as_json: bool) -> None:
    """Let members' cards open this door without a walk, for a drill or a repair.

    It ends by itself. Meanwhile no walk opens the door, and nothing is learnt. Without an option,
    show whether it is on.
    """
    if minutes and end:
        raise click.UsageError("Give either --minutes or --end.")
    with Store.open(home) as store:
        until = store.set_cards_alone(minutes) if minutes or end else store.cards_alone_until()
    if as_json:
        print_json({"until": until and iso_time(until)})
    elif until:
        local = datetime.fromtimestamp(until).astimezone()
        click.echo(f"Cards alone open this door until {local:%F %R %Z}.")
    else:
        click.echo("This door opens as its settings say.")
