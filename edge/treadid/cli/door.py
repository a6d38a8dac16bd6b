"""The commands for a door's own state: `treadid events`, `cards-alone` and `clock`."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from treadid.cli.options import home_option, json_option
from treadid.cli.output import note, print_json, print_table
from treadid.gallery.clock import iso_time
from treadid.gallery.store import MAX_CARDS_ALONE_MINUTES, Store
from treadid.service.messages import event_message


@click.command()
@click.argument("name", required=False)
@click.option("--since", type=click.DateTime(), help="From this local day or time on.")
@click.option("--limit", type=click.IntRange(1, 10**9), default=50, show_default=True)
@home_option
@json_option
def events(name: str | None, since: datetime | None, limit: int, home: Path, as_json: bool) -> None:
    """Show this door's attempts and alarms, newest first: everyone's, or those of NAME."""
    with Store.open(home) as store:
        found = store.events.page(
            person_id=store.named(name).id if name else None,
            since=since.timestamp() if since else None,
            limit=limit,
        )
    if as_json:
        for event in found:
            print_json(event_message(event))
    else:
        print_events(event_message(event) | {"action": event.action} for event in found)


def print_events(found: Iterable[Mapping[str, Any]], with_doors: bool = False) -> None:
    """Print a row for each event. At a site, its `door` is where it happened."""
    rows = [
        [
            f"{datetime.fromisoformat(event['time']).astimezone():%F %T}",
            *([event["door"]] if with_doors else []),
            event["claimed"] or "",
            _walker(event),
            event["action"] or "",
            event["reason"] or "",
        ]
        for event in found
    ]
    if rows:
        print_table(
            ["Time", *(["At"] if with_doors else []), "Card", "Walk", "Door", "Reason"], rows
        )
    else:
        note("There are no such events.")


def _walker(event: Mapping[str, Any]) -> str:
    if event["review"]:
        return f"{event['actual'] or 'a stranger'} (reviewed)"
    return event["person"] or event["decision"] or ""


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
