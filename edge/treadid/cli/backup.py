"""`treadid backup`."""

from dataclasses import asdict
from pathlib import Path

import click

from treadid.cli.options import home_option, json_option
from treadid.cli.output import counted, note, print_json
from treadid.cli.passphrase import get_passphrase, passphrase_option


@click.command()
@click.argument("destination", type=click.Path())
@passphrase_option
@home_option
@json_option
def backup(destination: str, passphrase_file: Path | None, home: Path, as_json: bool) -> None:
    """Write the gallery, log, model, settings and their key files to one encrypted file.

    DESTINATION is a new file, or a folder to put a dated one in. The backup needs its passphrase
    alone, not the gallery's key. The door may keep running.
    """
    from rich.console import Console

    from treadid.errors import GalleryError
    from treadid.gallery.backup import write_backup
    from treadid.gallery.backup_folder import dated_path, is_unmounted
    from treadid.gallery.opening import GALLERY, opened_for_reading
    from treadid.gallery.store import Store

    if not (home / GALLERY).exists():
        raise GalleryError(
            f"there is no gallery in {home} to back up. Check --home or TREADID_HOME"
        )
    path = Path(destination)
    if path.is_dir() or destination.endswith("/"):
        path = dated_path(path)
    with opened_for_reading(home.absolute(), scratch=path.parent) as db:
        store = Store(db, home)
        passphrase = get_passphrase(passphrase_file, twice=True)
        with Console(stderr=True).status("Writing the backup"):
            summary = write_backup(store, path, passphrase)
        if is_unmounted(path.parent):
            note(f"No disk is mounted at {path.parent}: the backup is on the system's own.")
    for file in summary.missing_files:
        note(f"The backup lacks what could not be read: {file}")
    if as_json:
        print_json({"file": str(path), **asdict(summary)})
    else:
        click.echo(
            f"Wrote {path}: {counted(summary.people, 'person', 'people')}, "
            f"{counted(summary.passes, 'pass', 'passes')} and "
            f"{counted(summary.events, 'event', 'events')}."
        )
