"""`treadid restore`."""

import time
from dataclasses import asdict
from pathlib import Path

import click

from treadid.cli.options import home_option, json_option
from treadid.cli.output import counted, note, print_json
from treadid.cli.passphrase import get_passphrase, passphrase_option


@click.command()
@click.argument("file", type=click.Path(path_type=Path), required=False)
@click.option(
    "--start-afresh",
    is_flag=True,
    help="If the gallery is damaged or its key is lost, move it aside and make a new one.",
)
@click.option(
    "--confirm",
    is_flag=True,
    help="Say that you have checked who may enter, which ends the trial mode that a restore sets.",
)
@passphrase_option
@home_option
@json_option
def restore(
    file: Path | None,
    start_afresh: bool,
    confirm: bool,
    passphrase_file: Path | None,
    home: Path,
    as_json: bool,
) -> None:
    """Restore a backup.

    An empty gallery gets everything: people, log, model, settings and their key files. One in use
    gains the people and events that it lacks. No later decision is undone.
    """
    if file is None and not confirm:
        raise click.UsageError("Give the FILE to restore, or --confirm.")
    if file is not None:
        _restore(file, start_afresh, get_passphrase(passphrase_file, twice=False), home, as_json)
    if confirm:
        from treadid.gallery.store import Store

        with Store.open(home) as store:
            confirmed = store.confirm_restore()
        note("The restore is confirmed." if confirmed else "No restore awaits confirmation.")


def _restore(file: Path, start_afresh: bool, passphrase: str, home: Path, as_json: bool) -> None:
    from rich.console import Console

    from treadid.gallery.personal_data import iso_time
    from treadid.gallery.restore import restore_backup

    with Console(stderr=True).status("Checking the backup") as status:
        done = restore_backup(
            home,
            file,
            passphrase,
            start_afresh,
            progress=lambda count, total: status.update(f"Restoring {count:,} of {total:,}"),
        )
    written_at = iso_time(done.written_at)
    if as_json:
        set_aside = done.set_aside and str(done.set_aside)
        print_json(asdict(done) | {"written_at": written_at, "set_aside": set_aside})
    else:
        click.echo(
            f"Restored the backup of {written_at} (people added: {done.people}, already here: "
            f"{done.already_here}, still forgotten: {done.forgotten}; events added: {done.events})."
        )
    if done.whole_device:
        note(
            "The model, settings and key files were restored too. Restart `treadid run` if it runs."
        )
    for left_out in done.files_left_out:
        note(f"Not restored: {left_out}. Clear the way, and restore again.")
    if done.ignored_lines:
        note(
            f"Ignored {counted(done.ignored_lines, 'line', 'lines')} of decisions.txt, for lack of "
            "this gallery's signature. Check who is barred, suspended or ended."
        )
    if done.unconfirmed:
        note(
            f"The backup is {_age(done.written_at)} old. Anyone forgotten, barred or suspended "
            f"since may be back, unless that reached {file.parent}/; so may cards, tokens and "
            "passwords. The door stays in trial mode until you have checked and run: "
            "treadid restore --confirm"
        )
    if done.set_aside:
        note(
            f"The unreadable gallery is in {done.set_aside}. Delete that folder when you have no "
            "more use for it: forgetting a person does not reach it."
        )


def _age(written_at: float) -> str:
    hours = max(round((time.time() - written_at) / 3600), 0)
    if hours < 48:
        return counted(hours, "hour", "hours") if hours else "under an hour"
    return counted(hours // 24, "day", "days")
