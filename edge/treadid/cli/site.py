"""`treadid site`.

Each command imports `treadid.site` itself, so that `--help` works without the `site` extra.
"""

import math
import time
from contextlib import closing, suppress
from pathlib import Path

import click

from treadid.cli.door import print_events
from treadid.cli.options import home_option, json_option
from treadid.cli.output import counted, note, print_json, print_table, report, spinner
from treadid.gallery.store import Store

HOUR_S = 3600
PROGRESS_EVERY_S = 0.25

url_argument = click.argument("url", envvar="TREADID_SITE_URL")
key_option = click.option(
    "--key-file",
    type=click.Path(dir_okay=False, path_type=Path),
    default="site.key",
    show_default=True,
    help="The site key, which encrypts names and steps.",
)


@click.group()
def site() -> None:
    """Share one gallery between doors, through PostgreSQL.

    create, upgrade, add-door, revoke and set take the URL of the database's owner, and run
    anywhere. The others run on a door. TREADID_SITE_URL may stand in for URL.
    """


@site.command()
@url_argument
@key_option
@json_option
def create(url: str, key_file: Path, as_json: bool) -> None:
    """Make a site in a database, and write its key."""
    from treadid.site.admin import create_site

    is_new = create_site(url, key_file)
    report(
        as_json,
        {"key_file": str(key_file), "new_key": is_new},
        f"Made the site with the {'new' if is_new else 'existing'} key in {key_file}. "
        "Keep it safe, and off the server.\nNext: treadid site add-door NAME URL",
    )


@site.command()
@url_argument
@json_option
def upgrade(url: str, as_json: bool) -> None:
    """Move a site to this treadid's schema. It then refuses doors that are not upgraded."""
    from treadid.site.admin import upgrade_site

    changed = upgrade_site(url)
    text = (
        "Upgraded the site. Now upgrade treadid on every door."
        if changed
        else "The site is up to date."
    )
    report(as_json, {"upgraded": changed}, text)


@site.command("add-door")
@click.argument("name")
@url_argument
@json_option
def add_door(name: str, url: str, as_json: bool) -> None:
    """Make a door's credentials, and print the URL that it joins with."""
    from treadid.site import admin

    door_url = admin.add_door(url, name)
    report(as_json, {"door": name, "url": door_url}, door_url)
    note("This URL is shown once. On the door, with a copy of the key: treadid site join URL")


@site.command()
@click.argument("name")
@url_argument
@json_option
def revoke(name: str, url: str, as_json: bool) -> None:
    """Withdraw a door's credentials. It stops opening as soon as it hears."""
    from treadid.site.admin import revoke_door

    revoke_door(url, name)
    report(as_json, {"door": name, "revoked": True}, f"Revoked {name}.")


@site.command("set")
@url_argument
@click.option(
    "--max-offline-hours",
    type=click.FloatRange(0.02, 87_600),
    help="How long a door may be out of contact before it stops opening. At first 24.",
)
@click.option(
    "--retention-days",
    type=click.IntRange(1, 36_500),
    help="How long the site's log keeps an event. At first 90.",
)
@json_option
def set_(
    url: str, max_offline_hours: float | None, retention_days: int | None, as_json: bool
) -> None:
    """Show or change the limits that hold for the whole site."""
    from treadid.site.admin import set_policy

    if max_offline_hours is not None and math.isnan(max_offline_hours):
        raise click.BadParameter("nan is not a number of hours", param_hint="--max-offline-hours")
    offline_s, days = set_policy(
        url, max_offline_hours and max_offline_hours * HOUR_S, retention_days
    )
    report(
        as_json,
        {"max_offline_hours": offline_s / HOUR_S, "retention_days": days},
        f"A door stops opening after {offline_s / HOUR_S:g} h out of contact. "
        f"Events are kept for {days:g} days.",
    )


@site.command()
@url_argument
@key_option
@home_option
@json_option
def join(url: str, key_file: Path, home: Path, as_json: bool) -> None:
    """Make this device a door. Its people, removals and events merge with the site's."""
    from treadid.site import link
    from treadid.site.key import SiteKey

    key = SiteKey.read(key_file)
    with Store.open(home) as store:
        link.join(store, url, key)
        _sync(store, as_json)
    note(f"The gallery now holds the site key, so {key_file} need not stay on this device.")
    note("Keep one copy of it somewhere safe: no door can be added without it.")


@site.command()
@click.option("--yes", is_flag=True, help="Do not ask.")
@home_option
@json_option
def leave(yes: bool, home: Path, as_json: bool) -> None:
    """Stop sharing. This device keeps its people, and hears of no more removals."""
    from treadid.site import membership

    with Store.open(home) as store:
        door = membership.require_membership(store).door
        changes, events = store.site.count_unsent()
        if not yes:
            click.confirm(
                f"{door} will keep its people and hear of no more removals "
                f"(unsent changes: {changes}, unsent events: {events}). Leave?",
                abort=True,
                err=True,
            )
        membership.leave(store)
    report(as_json, {"door": door, "joined": False}, f"{door} has left. Now revoke it.")


@site.command()
@click.option("--watch", is_flag=True, help="Keep in step until interrupted, as `run` does.")
@home_option
@json_option
def sync(watch: bool, home: Path, as_json: bool) -> None:
    """Send and fetch all changes now. A running door does this by itself."""
    from treadid.site import Sync
    from treadid.site.membership import require_membership

    with Store.open(home) as store:
        if not watch:
            return _sync(store, as_json)
        note(f"Keeping {require_membership(store).door} in step. Ctrl-C stops.")
        with closing(Sync(store)), suppress(KeyboardInterrupt):
            while True:
                time.sleep(HOUR_S)


@site.command()
@home_option
@json_option
def status(home: Path, as_json: bool) -> None:
    """Show this door's state, and when each door last synced."""

    with Store.open(home) as store:
        if store.site.membership() is None:
            return report(as_json, {"joined": False}, "This device is not a door of a site.")
        from treadid.site.link import ask_status

        state = ask_status(store).as_dict()
    if as_json:
        return print_json(state)
    click.echo(f"Door:     {state['door']}")
    click.echo(f"Server:   {state['fault'] or 'reachable'}")
    click.echo(f"May open: {'yes' if state['may_open'] else 'no'}")
    click.echo(f"Unsent:   changes {state['unsent_changes']}, events {state['unsent_events']}\n")
    print_table(
        ("Door", "Last synced", "State"),
        [
            (d["name"], d["synced_at"] or "never", d["state"].replace("_", " "))
            for d in state["doors"]
        ],
    )


@site.command()
@click.option("--limit", type=click.IntRange(1, 10**9), default=50, show_default=True)
@home_option
@json_option
def events(limit: int, home: Path, as_json: bool) -> None:
    """Show the log of all doors, newest first."""
    from treadid.site.link import site_events

    with Store.open(home) as store:
        found = site_events(store, limit)
        if as_json:
            for event in found:
                print_json(event)
        else:
            print_events(found, with_doors=True)


def _sync(store: Store, as_json: bool) -> None:

    from treadid.site.link import Link

    shown_at = 0.0

    def show_progress() -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at > PROGRESS_EVERY_S:
            here, unsent = store.count_people(), sum(store.site.count_unsent())
            shown.update(f"Syncing: {here} people here, {unsent} to send")
            shown_at = time.monotonic()

    with spinner("Syncing") as shown, Link(store) as link:
        renamed = link.sync_naming_changes(between_steps=show_progress)
    for before, now in renamed:
        note(f"At the site, {before} is called {now}.")
    door, people = link.membership.door, store.count_people()
    text = f"{door} is in step, with {counted(people, 'person', 'people')}."
    report(as_json, {"door": door, "people": people}, text)
