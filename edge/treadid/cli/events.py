"""`treadid events`."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from treadid.cli.options import home_option, json_option
from treadid.cli.output import note, print_json, print_table
from treadid.gallery.store import Store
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
