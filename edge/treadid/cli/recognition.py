"""What the commands that recognise people share: opening the gallery, and printing a decision."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import click

from treadid.cli.output import note, print_json
from treadid.decision import Decision
from treadid.gallery.embeddings import PersonEntry
from treadid.model.runtime import Model
from treadid.progress import track
from treadid.recognition.decider import explain
from treadid.recognition.recogniser import Recogniser

COLOURS = {"match": "green", "unknown": "yellow", "rejected": "red"}

candidates_option = click.option(
    "--candidates",
    type=click.IntRange(min=0),
    default=0,
    metavar="K",
    help="Also list the K closest people, named or not.",
)


def print_decision(decision: Decision, as_json: bool, **extra: object) -> None:
    """Print a decision. A `file` or an ISO `time` among the extra fields leads the line."""
    if as_json:
        print_json(extra | decision.as_dict())
        return
    words = []
    if "time" in extra:
        words.append(f"{datetime.fromisoformat(str(extra['time'])).astimezone():%X}")
    if "file" in extra:
        words.append(click.format_filename(str(extra["file"])))
    words.append(click.style(decision.decision.ljust(8), fg=COLOURS[decision.decision]))
    if decision.person:
        words.append(click.style(decision.person, bold=True))
    if decision.reason:
        words.append(explain(decision.reason))
    if details := _details(decision):
        words.append(click.style(f"({', '.join(details)})", dim=True))
    click.echo("  ".join(words))
    for rank, candidate in enumerate(decision.candidates or (), 1):
        click.echo(f"  {rank:2}. {candidate.score:8.2f}  {candidate.person}")


def _details(decision: Decision) -> list[str]:
    details = []
    if decision.score is not None:
        details.append(f"score {decision.score:.2f}, needs {decision.threshold:.2f}")
    if decision.steps == 1:
        details.append("one step")
    if decision.repeated:
        details.append("as before")
    if decision.simulated:
        details.append("simulated")
    return details


PROGRESS_FROM_PEOPLE = 200


def open_recogniser(home: Path) -> Recogniser:
    return Recogniser.open(home, _show_progress)


def warn_of_model(model: Model) -> None:
    if model.caution:
        note(f"Warning: {model.caution}")


def _show_progress(people: list[PersonEntry]) -> Iterable[PersonEntry]:
    return people if len(people) < PROGRESS_FROM_PEOPLE else track(people, "Embedding the gallery")
