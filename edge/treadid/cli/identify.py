"""`treadid identify` and `treadid verify`: decisions about recordings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import click

from treadid.api.walks import iter_walks_quietly
from treadid.cli.options import home_option, json_option
from treadid.cli.output import note, reader_note
from treadid.cli.read_options import read_options
from treadid.cli.recognition import (
    candidates_option,
    open_recogniser,
    print_decision,
    warn_of_model,
)
from treadid.decision import Decision
from treadid.errors import RecordingError
from treadid.gait.step import Result
from treadid.recognition.decider import Decider
from treadid.recognition.recogniser import Recogniser
from treadid.recordings import ReadOptions, distinct


def decide_files(
    recogniser: Recogniser,
    files: Sequence[str],
    options: ReadOptions,
    decide: Callable[[Decider, Result], Decision],
    as_json: bool,
) -> None:
    """Print each file's decisions. An unreadable file fails the command, but not the others."""
    warn_of_model(recogniser.model)
    failed = False
    for file in distinct(files, options):
        # The reader makes its last notes at the end of a file, so the decisions are printed then.
        # Their steps are dropped at once, so that a long file takes little memory.
        decider, decisions, damage = recogniser.new_decider(), [], None
        try:
            for result in iter_walks_quietly(file, options):
                decisions.append(replace(decide(decider, result), walk=None, walks=()))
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


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(readable=False))
@candidates_option
@read_options
@home_option
@json_option
def identify(
    files: tuple[str, ...], candidates: int, options: ReadOptions, home: Path, as_json: bool
) -> None:
    """Say who walked in each recording: match, unknown or rejected."""
    with open_recogniser(home) as recogniser:
        decide_files(
            recogniser,
            files,
            options,
            lambda decider, result: decider.decide(result, candidates),
            as_json,
        )


@click.command()
@click.argument("name")
@click.argument("files", nargs=-1, required=True, type=click.Path(readable=False))
@read_options
@home_option
@json_option
def verify(
    name: str, files: tuple[str, ...], options: ReadOptions, home: Path, as_json: bool
) -> None:
    """Check that it was NAME who walked, as beside a card reader.

    The exit status is 0 whatever the answer: read the decision.
    """
    with open_recogniser(home) as recogniser:
        decide_files(
            recogniser,
            files,
            options,
            lambda decider, result: decider.decide(
                result, claimed_id=recogniser.store.named(name).id
            ),
            as_json,
        )
