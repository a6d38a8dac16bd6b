"""Results go to stdout; notes and progress go to stderr, so that `--json` stays clean."""

import json
from collections.abc import Iterable, Mapping, Sequence

import click


def print_json(line: Mapping[str, object]) -> None:
    click.echo(json.dumps(line, allow_nan=False))


def note(text: str) -> None:
    click.echo(text, err=True)


def reader_note(line: str) -> None:
    """Say what was assumed or repaired in a file. `line` begins with the file's name."""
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


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
