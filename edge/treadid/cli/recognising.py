"""What the commands that use the gallery's templates share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import click

from treadid.api.walks import quiet_outcomes_of
from treadid.cli.decisions import print_decision
from treadid.cli.output import note, reader_note
from treadid.decision import Decision
from treadid.errors import RecordingError
from treadid.gait.step import Pass, Rejection
from treadid.gallery.templates import Entry
from treadid.model.runtime import Model
from treadid.recognition.follower import Follower
from treadid.recognition.recogniser import Recogniser
from treadid.recordings import ReadOptions, distinct

PROGRESS_FROM_PEOPLE = 200


def open_recogniser(home: Path) -> Recogniser:
    return Recogniser.open(home, _show_progress)


def warn_of_model(model: Model) -> None:
    if model.caution:
        note(f"Warning: {model.caution}")


def _show_progress(people: list[Entry]) -> Iterable[Entry]:
    if len(people) < PROGRESS_FROM_PEOPLE:
        return people
    from rich.console import Console
    from rich.progress import track

    return track(people, "Embedding the gallery", console=Console(stderr=True))


def decide_files(
    recogniser: Recogniser,
    files: Sequence[str],
    options: ReadOptions,
    decide: Callable[[Follower, Pass | Rejection], Decision],
    as_json: bool,
) -> None:
    """Print each file's decisions. An unreadable file fails the command, but not the others."""
    warn_of_model(recogniser.model)
    failed = False
    for file in distinct(files, options):
        # A file's lines wait for its end, where its last notes are made. Their samples need not.
        follower, decisions, damage = recogniser.follow(), [], None
        try:
            for outcome in quiet_outcomes_of(file, options):
                decisions.append(replace(decide(follower, outcome), walk=None, walks=()))
        except RecordingError as error:
            damage, failed = error, True
        for decision in decisions:
            if decision.provenance:
                decision.provenance.tell(reader_note)
            print_decision(decision, as_json, file=file)
        if damage:
            note(f"Error: {damage}")
    if failed:
        raise click.exceptions.Exit(1)
