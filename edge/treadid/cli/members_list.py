"""`treadid people import`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from treadid.cli.options import home_option, json_option
from treadid.cli.output import counted, note, print_json, spinner
from treadid.errors import GalleryError
from treadid.gallery.store import Store

if TYPE_CHECKING:
    from treadid.gallery.lists.importer import Imported

MISSING_SHOWN = 20  # names; with a short list, nearly every member is missing


@click.command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@click.option(
    "--map", "mapped", metavar="HEADING=FIELD", multiple=True, help="What a column holds."
)
@click.option("--ignore", metavar="HEADING", multiple=True, help="A column to leave unread.")
@click.option("--accept", metavar="ROWS", default="", help="Held rows to carry out, as in 4,7-9.")
@click.option("--end-missing", is_flag=True, help="The list is full: end the members it lacks.")
@home_option
@json_option
def import_list(
    file: BinaryIO,
    dry_run: bool,
    mapped: tuple[str, ...],
    ignore: tuple[str, ...],
    accept: str,
    end_missing: bool,
    home: Path,
    as_json: bool,
) -> None:
    """Add or update members from a CSV file or a workbook.

    Its columns are name, ID, card, end date, status and consent; only the first is needed. New
    members are card-only, and those who consent are enrolled by their first walks.

    A row that would overrule an operator's decision is held until you accept it. The exit status is
    1 if any row is held or refused.
    """

    from treadid.gallery.lists.importer import RowNumbers, import_members
    from treadid.gallery.lists.reader import FIELDS, MAX_LIST_BYTES

    if any("=" not in pair for pair in mapped):
        raise click.BadParameter("give HEADING=FIELD", param_hint="--map")
    mapping = {pair.rpartition("=")[0]: pair.rpartition("=")[2].strip().lower() for pair in mapped}
    content = file.read(MAX_LIST_BYTES + 1)
    with Store.open(home) as store, spinner("Reading the list") as status:
        done = import_members(
            store,
            content,
            file.name,
            dry_run=dry_run,
            mapping=mapping | dict.fromkeys(ignore, "ignore"),
            accept=RowNumbers(accept),
            end_missing=end_missing,
            progress=lambda count, total: status.update(f"Importing: {count / total:.0%}"),
        )
    if done.unknown_columns:
        raise GalleryError(
            f"nothing is imported while these columns are not understood: "
            f"{', '.join(map(repr, done.unknown_columns))}. For each, give --ignore HEADING, or "
            f"--map HEADING=FIELD with one of: {', '.join(FIELDS)}"
        )
    if as_json:
        _print_lines(done, dry_run)
    else:
        click.echo("\n".join(_sentences(done, dry_run, end_missing)))
    if done.held:
        note(
            "To carry out a held row, import again with its number, as in: --accept "
            f"{done.held[0].row}"
        )
    if done.refused or done.held:
        raise click.exceptions.Exit(1)


def _print_lines(done: "Imported", dry_run: bool) -> None:
    for effect in ("changed", "held", "refused", "missing"):
        for row in getattr(done, effect):
            print_json({"effect": effect, **row._asdict()})
    counts = {name: getattr(done, name) for name in ("added", "updated", "unchanged")}
    counts |= {name: len(getattr(done, name)) for name in ("held", "refused", "missing")}
    print_json(
        counts | {"ended": done.ended, "ignored_columns": done.ignored_columns, "dry_run": dry_run}
    )


def _sentences(done: "Imported", dry_run: bool, end_missing: bool) -> Iterator[str]:
    for row, person, added, changes in done.changed:
        yield f"Row {row}, {person}: {'; '.join(['new member'] * added + changes)}."
    for row, person, reasons in done.held:
        yield f"Row {row}, {person}, is held: {'; '.join(reasons)}."
    for row, reason in done.refused:
        yield f"Row {row} is refused: {reason}."
    if end_missing:
        for person, _, kept_because in done.missing:
            fate = f"is not ended, as {kept_because}" if kept_because else "is ended"
            yield f"{person} is not on the list, and {fate}."
    elif done.missing and not done.refused:  # a refused row may be the missing member's
        names = [one.person for one in done.missing[:MISSING_SHOWN]]
        more = f" and {len(done.missing) - len(names):,} more" * (len(done.missing) > len(names))
        yield f"Not on the list: {', '.join(names)}{more}. If it is full, --end-missing ends them."
    yield (
        f"{'A dry run, which changed nothing: ' * dry_run}"
        f"{counted(done.added, 'member', 'members')} added, {done.updated:,} updated, "
        f"{f'{done.ended:,} ended, ' * end_missing}{done.unchanged:,} unchanged; "
        f"{counted(len(done.held), 'row', 'rows')} held, {len(done.refused):,} refused."
    )
