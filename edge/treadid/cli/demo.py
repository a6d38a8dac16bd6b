"""`treadid demo`."""

from datetime import UTC, datetime
from pathlib import Path

import click

from treadid.cli.options import home_option, json_option
from treadid.cli.output import note
from treadid.cli.recognition import print_decision
from treadid.decision import Decision
from treadid.demo.terminal import SPEED, run_demo
from treadid.demo.venue import Venue
from treadid.recognition.enrolment import Enrolment
from treadid.simulator.floors import FLOORS

SIMULATED = "These walkers are simulated: they show that treadid works, not how accurate it is."


@click.command()
@click.option(
    "--floor",
    type=click.Choice(list(FLOORS)),
    default="four",
    help="The plates' layout.",
    show_default=True,
)
@click.option(
    "--plates",
    type=click.Choice(["six-axis", "cells"]),
    default="six-axis",
    show_default=True,
    help="Laboratory plates, or tiles on four load cells with their flaws.",
)
@click.option("--web", is_flag=True, help="Show the web console instead, until Ctrl-C.")
@click.option("--port", type=click.IntRange(1, 65_535), help="With --web, the console's port.")
@home_option
@json_option
def demo(floor: str, plates: str, web: bool, port: int | None, home: Path, as_json: bool) -> None:
    """Enrol and identify simulated walkers. It uses a temporary home, never yours."""
    venue = Venue(FLOORS[floor], load_cells=plates == "cells")
    if web:
        _show_console(venue, port, as_json)
    elif port:
        raise click.UsageError("--port goes with --web.")
    else:
        _show_decisions(venue, as_json)


def _show_console(venue: Venue, port: int | None, as_json: bool) -> None:
    from treadid.demo.web import run_web_demo
    from treadid.service.messages import iso_time_ms
    from treadid.settings.sections import ConsoleSettings

    def on_ready(address: str, password: str) -> None:
        note(SIMULATED)
        note(f"Open {address} and log in with the password {password}")
        note("Try Enrol, and a newcomer will walk for you. Ctrl-C stops.\n")

    def report(decision: Decision, at: float, truth: str | None) -> None:
        print_decision(decision, as_json, time=iso_time_ms(at), truth=truth)

    run_web_demo(venue, port or ConsoleSettings().port, on_ready, report)


def _show_decisions(venue: Venue, as_json: bool) -> None:
    note(SIMULATED)
    note("They cross the floor without aiming, so feet land on seams and share plates.")
    note(f"Their steps arrive over a serial port at {SPEED} times real time.\n")

    def announce(enrolment: Enrolment) -> None:
        note(f"Enrolled {enrolment.person} from {enrolment.passes} passes.")

    for index, (truth, decision) in enumerate(run_demo(venue, announce)):
        if as_json:
            print_decision(decision, True, time=datetime.now(UTC).isoformat(), truth=truth)
            continue
        if index == 0:
            note("\nThe next day they come back, and so does a stranger.")
        click.echo(f"{truth or 'A stranger':10} walks:  ", nl=False)
        print_decision(decision, False)
    note("\nNext: `treadid demo --web` shows the console, and `treadid inspect FILE` reads a walk.")
