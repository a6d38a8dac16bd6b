"""How the `treadid people` commands print."""

import sys
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, TypeVar

import click

from treadid.cli.output import counted, note, print_json, print_table
from treadid.errors import GalleryError
from treadid.gallery.clock import iso_time
from treadid.gallery.people import Person

Item = TypeVar("Item")


def report(person: Person, done: str, as_json: bool) -> None:
    if as_json:
        print_json(person_line(person))
    else:
        click.echo(f"{done} {person.name}.")


def confirm(question: str, act: str, yes: bool) -> None:
    """Ask before an act that cannot be undone, unless --yes has answered."""
    if not yes:
        if not sys.stdin.isatty():
            raise click.UsageError(f"{act} cannot be undone: add --yes to go ahead.")
        click.confirm(question, abort=True, err=True)


def person_line(person: Person) -> dict[str, object]:
    return {
        "person": person.name,
        "passes": person.passes,
        "enrolled": iso_time(person.enrolled_at),
        "consent": person.consent,
        "agreed": person.agreed,
        "member_id": person.member_id,
        "suspended": person.suspended,
        "allowed_in": person.allowed_in,
        "cards": person.cards,
        "end_date": person.last_day and person.last_day.isoformat(),
        "card_only": person.card_only,
        "learning": person.learning,
        "grace_until": person.grace_until and iso_time(person.grace_until),
    }


def status(person: Person, now: float) -> str:
    states = {
        "suspended": person.suspended,
        "barred": not person.allowed_in,
        counted(person.cards, "card", "cards"): person.cards,
        "learning": person.learning,
        "in grace": person.in_grace(now),
        "card only": person.card_only and not person.learning,
        "no consent": person.agreed is False,
        f"{'ended' if person.has_ended(now) else 'ends'} {person.last_day}": person.last_day,
    }
    return ", ".join(state for state, holds in states.items() if holds) or "active"


def print_dated(lines: Sequence[dict[str, Any]], as_json: bool, if_none: str) -> None:
    """Print lines that hold times: in UTC as JSON, or by the local clock as a table."""
    if as_json:
        for line in lines:
            print_json(_with_times(line, iso_time))
    elif lines:
        local = [
            _with_times(line, lambda at: f"{datetime.fromtimestamp(at):%F %T}") for line in lines
        ]
        rows = (["" if cell is None else cell for cell in line.values()] for line in local)
        print_table([column.replace("_", " ").capitalize() for column in lines[0]], rows)
    else:
        note(if_none)


def numbered(items: Sequence[Item], number: int, what: str) -> Item:
    if number > len(items):
        raise GalleryError(f"they have no such {what}. Leave out --remove to see theirs")
    return items[number - 1]


def _with_times(line: dict[str, Any], spell: Callable[[float], str]) -> dict[str, Any]:
    return line | {
        key: spell(line[key]) for key in ("time", "last_used") if line.get(key) is not None
    }
