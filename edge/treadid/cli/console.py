"""`treadid console`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from treadid.cli.options import home_option, json_option
from treadid.cli.output import note, print_json, print_table, report
from treadid.console.credentials import FIRST_OPERATOR, ROLES, SCOPES, Credentials, Password, Scope
from treadid.gallery.accounts import Role
from treadid.gallery.store import Store
from treadid.service.messages import iso_time_ms


@click.group()
def console() -> None:
    """Say who may use the web console and the HTTP API. A running service obeys at once."""


@console.command()
@click.argument("name", default=FIRST_OPERATOR)
@home_option
@json_option
def password(name: str, home: Path, as_json: bool) -> None:
    """Set an operator's password, from a prompt or a line of stdin. This logs them out.

    Without NAME it is that of admin, the first administrator.
    """
    chosen = _new_password()
    with Store.open(home) as store:
        Credentials(store).set_password(chosen, name)
    words = f"The password of {name} is set. `treadid run --console` serves the console."
    report(as_json, {"password_set": True}, words)


@console.group()
def operator() -> None:
    """Add, list, change or remove those who may log in. A viewer can change nothing."""


@operator.command("add")
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), required=True, help="What they may do.")
@home_option
@json_option
def add_operator(name: str, role: Role, home: Path, as_json: bool) -> None:
    """Add an operator, with a password from a prompt or a line of stdin."""
    chosen = _new_password()
    with Store.open(home) as store:
        added = Credentials(store).add_operator(name, role, chosen)
    report(as_json, {"name": added.name, "role": role}, f"Added {added.name} as {role}.")


@operator.command("list")
@home_option
@json_option
def list_operators(home: Path, as_json: bool) -> None:
    """List the operators' names and roles."""
    with Store.open(home) as store:
        operators = Credentials(store).operators()
    for name in (each.name for each in operators if each.password is None):
        note(f"The password of {name} cannot be read. Set a new one: treadid console password NAME")
    rows = [(each.name, each.role) for each in operators]
    none = "Nobody can log in. `treadid console password` makes the first administrator."
    _list(as_json, ("name", "role"), rows, none)


@operator.command("role")
@click.argument("name")
@click.argument("role", type=click.Choice(ROLES))
@home_option
@json_option
def set_role(name: str, role: Role, home: Path, as_json: bool) -> None:
    """Change an operator's role."""
    with Store.open(home) as store:
        Credentials(store).set_role(name, role)
    report(as_json, {"name": name, "role": role}, f"The role of {name} is {role}.")


@operator.command("remove")
@click.argument("name")
@home_option
@json_option
def remove_operator(name: str, home: Path, as_json: bool) -> None:
    """Remove an operator, and log them out."""
    with Store.open(home) as store:
        Credentials(store).remove_operator(name)
    report(as_json, {"name": name, "removed": True}, f"Removed the operator {name}.")


@console.group()
def token() -> None:
    """Add, list or remove the tokens that programs use."""


@token.command()
@click.argument("name")
@click.option(
    "--scope",
    type=click.Choice(SCOPES),
    required=True,
    help="metrics: read /metrics. claims: send a card reader's claims. full: everything.",
)
@home_option
@json_option
def add(name: str, scope: Scope, home: Path, as_json: bool) -> None:
    """Make a token and print it."""
    with Store.open(home) as store:
        secret = Credentials(store).add_token(name, scope)
    if as_json:
        print_json({"name": name, "scope": scope, "token": secret})
    else:
        click.echo(secret)
        note("This is shown once. Send it in the header `Authorization: Bearer TOKEN`.")


@token.command("list")
@home_option
@json_option
def list_(home: Path, as_json: bool) -> None:
    """List the tokens' names and scopes."""
    with Store.open(home) as store:
        rows = [
            (t.name, t.scope, iso_time_ms(t.created)) for t in Credentials(store).tokens().values()
        ]
    none = "There are no tokens. `treadid console token add` makes one."
    _list(as_json, ("name", "scope", "created"), rows, none)


@token.command()
@click.argument("name")
@home_option
@json_option
def remove(name: str, home: Path, as_json: bool) -> None:
    """Revoke a token."""
    with Store.open(home) as store:
        Credentials(store).remove_token(name)
    report(as_json, {"name": name, "removed": True}, f"Removed the token {name}.")


def _new_password() -> Password:
    if sys.stdin.isatty():
        typed = click.prompt("New password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        typed = sys.stdin.buffer.readline().decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
    return Password.choose(typed)


def _list(as_json: bool, keys: Sequence[str], rows: Sequence[Sequence[str]], none: str) -> None:
    if as_json:
        for row in rows:
            print_json(dict(zip(keys, row, strict=True)))
    elif rows:
        print_table([key.capitalize() for key in keys], rows)
    else:
        click.echo(none)
