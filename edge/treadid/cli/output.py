"""Results go to stdout; notes and progress go to stderr, so that `--json` stays clean."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.progress import Progress
    from rich.status import Status


def print_json(line: Mapping[str, object]) -> None:
    click.echo(json.dumps(line, allow_nan=False))


def report(as_json: bool, line: Mapping[str, object], sentence: str) -> None:
    """Print one result, as a JSON line for a script or as a sentence for a person."""
    if as_json:
        print_json(line)
    else:
        click.echo(sentence)


def note(text: str) -> None:
    click.echo(text, err=True)


def reader_note(line: str) -> None:
    """Tell what was assumed or repaired in a file. `line` begins with the file's name."""
    note(f"Note: {line}")


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    # Names are the users' text, not markup.
    Console(markup=False, emoji=False, highlight=False).print(table)


def spinner(text: str) -> "Status":
    """Return a context that shows on stderr that work is going on."""
    from rich.console import Console

    return Console(stderr=True).status(text)


def progress_bar() -> "Progress":
    """Return a context that shows progress on stderr, and clears it at the end."""
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), transient=True)


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
