"""`treadid people`."""

import json
from datetime import datetime
from pathlib import Path

import click

from treadid.cli import people_import, people_members
from treadid.cli.options import home_option, json_option
from treadid.cli.output import counted, note, print_json, print_table
from treadid.cli.people_lines import confirm, numbered, person_line, print_dated, report, status
from treadid.files import write_atomically
from treadid.gallery.people import Person
from treadid.gallery.store import Store


@click.group()
def people() -> None:
    """List, import, change or forget people. A running service follows at once."""


for command in (*people_members.COMMANDS, people_import.import_list):
    people.add_command(command)


@people.command("list")
@home_option
@json_option
def list_people(home: Path, as_json: bool) -> None:
    """Show who is enrolled."""
    with Store.open(home) as store:
        everyone, now = store.people(), store.clock.now()
        for person in everyone if as_json else ():
            panel_number = store.cards.panel_number_text(person.id)
            print_json(person_line(person) | {"panel_number": panel_number})
    if everyone and not as_json:
        first = ["Person", "ID"] if any(person.member_id for person in everyone) else ["Person"]
        rows = (
            [person.name, person.member_id or ""][: len(first)] + _row(person, now)
            for person in everyone
        )
        print_table([*first, "Passes", "Enrolled", "Status", "Consent"], rows)
    elif not as_json:
        note("Nobody is enrolled yet. Add someone with: treadid enroll NAME FILE...")


@people.command()
@click.argument("old")
@click.argument("new")
@home_option
@json_option
def rename(old: str, new: str, home: Path, as_json: bool) -> None:
    """Change a person's name."""
    with Store.open(home) as store:
        report(store.rename(store.named(old).id, new), f"Renamed {old} to", as_json)


@people.command()
@click.argument("name")
@click.option("--undo", is_flag=True, help="End the suspension.")
@home_option
@json_option
def suspend(name: str, undo: bool, home: Path, as_json: bool) -> None:
    """Stop naming a person, but keep their passes."""
    with Store.open(home) as store:
        person = store.set_suspended(store.named(name).id, not undo)
    report(person, "Resumed" if undo else "Suspended", as_json)


@people.command()
@click.argument("name")
@click.option("--undo", is_flag=True, help="Let the door open for them again.")
@home_option
@json_option
def bar(name: str, undo: bool, home: Path, as_json: bool) -> None:
    """Go on naming a person, but keep the door shut."""
    with Store.open(home) as store:
        person = store.set_allowed_in(store.named(name).id, undo)
    report(person, "The door opens for" if undo else "The door stays shut for", as_json)


@people.command()
@click.argument("name")
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--this-door-only", is_flag=True, help="Leave out a site's other doors' events.")
@home_option
@json_option
def export(name: str, out: Path, this_door_only: bool, home: Path, as_json: bool) -> None:
    """Write all that is held about a person as JSON, unencrypted, for your eyes only."""
    from treadid.site.export import export_person

    with Store.open(home) as store:
        person = store.named(name)
        personal_data = export_person(store, person.id, this_door_only)
    with write_atomically(out, private=True) as file:
        file.write(json.dumps(personal_data).encode())
    report(person, f"Wrote {out} with the data of", as_json)


@people.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@home_option
@json_option
def forget(name: str, yes: bool, home: Path, as_json: bool) -> None:
    """Erase a person's name, cards, steps and events, for good."""
    with Store.open(home) as store:
        person = store.named(name)
        confirm(f"Forget {person.name}? No backup can bring them back", "Forgetting", yes)
        store.forget(person.id)
    report(person, "Forgot", as_json)


@people.command()
@click.argument("duplicate")
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@home_option
@json_option
def merge(duplicate: str, name: str, yes: bool, home: Path, as_json: bool) -> None:
    """Make two entries of one person into one.

    NAME gets the cards, passes and events of DUPLICATE, which then goes. Of two bars, suspensions,
    end dates, consents or ways of getting in, the stricter stands.
    """
    with Store.open(home) as store:
        goes, stays = store.named(duplicate), store.named(name)
        if False in (goes.agreed, stays.agreed) and goes.passes + stays.passes:
            note("One of the two does not consent, so merging erases the walks of both.")
        confirm(f"Are {goes.name} and {stays.name} one person?", "Merging", yes)
        report(store.merge_people(goes.id, stays.id), f"Merged {goes.name} into", as_json)


@people.command()
@click.argument("name")
@click.option("--remove", "number", type=click.IntRange(1), help="Take that batch out again.")
@home_option
@json_option
def batches(name: str, number: int | None, home: Path, as_json: bool) -> None:
    """Show when a person's passes were added, or remove those of one enrolment."""
    with Store.open(home) as store:
        person = store.named(name)
        if number is not None:
            batch = numbered(store.batches(person.id), number, "batch")
            passes = store.remove_batch(person.id, batch.id)
            note(f"Removed {counted(passes, 'pass', 'passes')} of {person.name}.")
        lines = [
            {"batch": place, "time": batch.time, "origin": batch.origin, "passes": batch.passes}
            for place, batch in enumerate(store.batches(person.id), 1)
        ]
    print_dated(lines, as_json, f"{person.name} has no passes.")


@people.command()
@click.argument("name", required=False)
@click.option("--limit", default=50, type=click.IntRange(1, 10**9), show_default=True)
@home_option
@json_option
def audit(name: str | None, limit: int, home: Path, as_json: bool) -> None:
    """Show who changed what, newest first: about everyone, or about NAME."""
    with Store.open(home) as store:
        entries = store.audit.page(limit=limit, person_id=store.named(name).id if name else None)
    fields = ("time", "actor", "via", "action", "person", "detail")
    lines = [{field: getattr(entry, field) for field in fields} for entry in entries]
    print_dated(lines, as_json, "Nothing has been changed yet.")


def _row(person: Person, now: float) -> list[object]:
    enrolled = datetime.fromtimestamp(person.enrolled_at).date()
    return [person.passes, enrolled, status(person, now), person.consent]
