"""The `treadid people` commands for cards and membership."""

import sys
from datetime import datetime
from pathlib import Path

import click

from treadid.cli.options import home_option, json_option
from treadid.cli.output import counted, note
from treadid.cli.people_lines import confirm, numbered, print_dated, report
from treadid.gallery.people import EntryMode, Person
from treadid.gallery.store import GRACE_DAYS, MAX_GRACE_DAYS, Store

learn_option = click.option(
    "--learn", is_flag=True, help="They agreed to have their walk learnt as they use the card."
)


@click.command()
@click.argument("name")
@learn_option
@click.option("--consent", metavar="TEXT", help="How they agreed.")
@click.option("--id", "member_id", help="The site's own ID for them, as a members' list has it.")
@home_option
@json_option
def add(
    name: str, learn: bool, consent: str | None, member_id: str | None, home: Path, as_json: bool
) -> None:
    """Add a card-only member. `treadid enroll` adds someone by their walk."""
    with Store.open(home) as store, store.transaction():
        person = store.add_person(name, consent, "learning" if learn else "card_only")
        if member_id is not None:
            person = store.set_member_id(person.id, member_id)
    report(person, "Added", as_json)
    note("Give them a card with: treadid people card NAME --add")


@click.command()
@click.argument("name")
@click.option("--add", "adding", is_flag=True, help="Read a card's number from a prompt or stdin.")
@click.option("--remove", "number", type=click.IntRange(1), help="Take away the card listed so.")
@click.option(
    "--lost-on",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="YYYY-MM-DD",
    help="With --remove, also take out what the card taught the door from this day on.",
)
@click.option("--label", help="What to call the card that is added, or that they already have.")
@home_option
@json_option
def card(
    name: str,
    adding: bool,
    number: int | None,
    lost_on: datetime | None,
    label: str | None,
    home: Path,
    as_json: bool,
) -> None:
    """Show, add or remove a person's cards.

    A card's number is never an argument, which the shell's history would keep. Type it, or show
    the card to a USB reader.
    """
    if label is not None and not adding:
        raise click.UsageError("--label goes with --add.")
    if lost_on and number is None:
        raise click.UsageError("--lost-on goes with --remove.")
    with Store.open(home) as store:
        person, unlearnt = store.named(name), 0
        typed = _read_card() if adding else None
        with store.transaction():
            if number is not None:
                lost = numbered(store.cards.of(person.id), number, "card")
                unlearnt = store.remove_lost_card(person.id, lost.id, lost_on and lost_on.date())
            if typed is not None:
                store.cards.add(person.id, typed, label)
        cards = store.cards.of(person.id)
    lines = [
        {"card": place, "label": one.label, "time": one.added_at, "last_used": one.used_at}
        for place, one in enumerate(cards, 1)
    ]
    print_dated(lines, as_json, f"{person.name} has no card.")
    if lost_on:
        note(f"Took out the {counted(unlearnt, 'pass', 'passes')} that it had taught since then.")
    if adding and len(cards) > 1:
        note(f"All {len(cards)} cards open the door. --remove takes a lost one away.")


@click.command("remove-card")
@home_option
@json_option
def remove_card(home: Path, as_json: bool) -> None:
    """Take a card from whoever has it, by its number from a prompt or stdin."""
    with Store.open(home) as store:
        for person in store.cards.remove_number(_read_card()):
            report(person, "Took the card from", as_json)


@click.command("card-only")
@click.argument("name")
@learn_option
@click.option("--undo", is_flag=True, help="Need their walk again.")
@home_option
@json_option
def card_only(name: str, learn: bool, undo: bool, home: Path, as_json: bool) -> None:
    """Let a person's card open the door without their walk.

    For someone whose walk is still being learnt, this withdraws their consent. For someone who is
    enrolled, --learn begins a grace period.
    """
    entry: EntryMode = "walk" if undo else "learning" if learn else "card_only"
    with Store.open(home) as store:
        person = store.set_entry(store.named(name).id, entry)
    if entry == "learning" and not person.learning:
        return _report_grace(person, as_json)
    report(person, "A walk is needed for" if undo else "A card is enough for", as_json)
    if entry == "walk" and not person.enrolled_passes:
        note("They have no walk enrolled, so they cannot get in until you enrol them.")
    if entry == "card_only" and person.passes:
        note(
            "Their walks are kept. If they no longer agree: treadid people consent NAME --withdraw"
        )


@click.command()
@click.argument("name")
@click.option(
    "--days", type=click.IntRange(1, MAX_GRACE_DAYS), default=GRACE_DAYS, show_default=True
)
@click.option("--end", is_flag=True, help="End it now.")
@home_option
@json_option
def grace(name: str, days: int, end: bool, home: Path, as_json: bool) -> None:
    """Let a person's card be enough for some days, while the door learns their walk anew."""
    with Store.open(home) as store:
        _report_grace(store.set_grace(store.named(name).id, None if end else days), as_json)


@click.command()
@click.argument("name")
@click.argument("text", required=False)
@click.option("--withdraw", is_flag=True, help="Erase their walks, and learn no more of them.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@home_option
@json_option
def consent(
    name: str, text: str | None, withdraw: bool, yes: bool, home: Path, as_json: bool
) -> None:
    """Note how a person agreed to be recognised by their walk, or that they no longer do.

    After a withdrawal their card alone opens the door.
    """
    if (text is None) != withdraw:
        raise click.UsageError("Give either the TEXT of how they agreed, or --withdraw.")
    with Store.open(home) as store:
        person = store.named(name)
        if text is not None:
            return report(store.give_consent(person.id, text), "Noted the consent of", as_json)
        passes = counted(person.passes, "pass", "passes")
        confirm(f"Erase the {passes} of {person.name}?", "Erasing walks", yes or not person.passes)
        report(store.withdraw_consent(person.id), f"Erased {passes}. A card is enough for", as_json)


@click.command("id")
@click.argument("name")
@click.argument("member_id", metavar="ID", required=False)
@click.option("--undo", is_flag=True, help="Remove the ID.")
@home_option
@json_option
def set_id(name: str, member_id: str | None, undo: bool, home: Path, as_json: bool) -> None:
    """Set the site's own ID for a person, by which a members' list finds them."""
    if (member_id is None) != undo:
        raise click.UsageError("Give either an ID or --undo.")
    with Store.open(home) as store:
        person = store.set_member_id(store.named(name).id, member_id)
    report(person, "No ID for" if undo else f"{person.member_id} is the ID of", as_json)


@click.command()
@click.argument("name")
@click.argument("last_day", type=click.DateTime(["%Y-%m-%d"]), required=False, metavar="YYYY-MM-DD")
@click.option("--undo", is_flag=True, help="Remove the end date.")
@home_option
@json_option
def end(name: str, last_day: datetime | None, undo: bool, home: Path, as_json: bool) -> None:
    """Set the last day on which the door opens for a person."""
    if (last_day is None) != undo:
        raise click.UsageError("Give either a date or --undo.")
    with Store.open(home) as store:
        person = store.set_last_day(store.named(name).id, last_day.date() if last_day else None)
    report(person, "No end date for" if undo else f"{person.last_day} is the last day of", as_json)


def _report_grace(person: Person, as_json: bool) -> None:
    if person.grace_until is None:
        return report(person, "No grace period for", as_json)
    until = datetime.fromtimestamp(person.grace_until)
    report(person, f"Until {until:%F %R}, a card is enough for", as_json)


def _read_card() -> str:
    if sys.stdin.isatty():
        return click.prompt("Card", hide_input=True, err=True)
    return sys.stdin.readline()


COMMANDS = (add, card, remove_card, card_only, grace, consent, set_id, end)
