"""`treadid doctor`."""

from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import click

from treadid.checkup.examination import SHORTEST_S, Examination
from treadid.checkup.findings import Finding
from treadid.checkup.installation import check_settings, find_ports
from treadid.cli.options import home_option, json_option, until_interrupted
from treadid.cli.output import note, print_json, progress_bar
from treadid.door.equipment.doctor import check_equipment
from treadid.settings import load_settings
from treadid.sources import open_source
from treadid.sources.source import Source

COLOURS = {"ok": "green", "problem": "red", "skipped": "yellow"}
LISTEN_S = 10
CROSSINGS = 10


@click.command()
@click.option("--source", "url", metavar="URL", help="Check this source, instead of listing ports.")
@click.option(
    "--seconds",
    type=click.IntRange(SHORTEST_S, 120),
    help=f"How long to listen.  [default: {LISTEN_S}]",
)
@click.option("--walk", is_flag=True, help="Count usable crossings, and the edges that feet miss.")
@click.option(
    "--crossings",
    type=click.IntRange(min=1),
    help=f"With --walk, how many crossings to wait for.  [default: {CROSSINGS}]",
)
@home_option
@json_option
def doctor(
    url: str | None,
    seconds: int | None,
    walk: bool,
    crossings: int | None,
    home: Path,
    as_json: bool,
) -> None:
    """Check the settings, ports and door, or a source's rate, losses, noise and wiring."""
    if url is None and (walk or seconds):
        raise click.UsageError("--walk and --seconds need --source.")
    if seconds if walk else crossings:
        raise click.UsageError("--crossings goes with --walk, and --seconds without it.")
    settings = load_settings(home)
    if url is None:
        findings = check_settings(home, settings) + find_ports() + check_equipment(settings, home)
    else:
        with closing(open_source(url, settings)) as source:
            findings = examine(
                source, walk, crossings or CROSSINGS if walk else seconds or LISTEN_S
            )
    for finding in findings:
        show(finding, as_json)
    if url is None:
        note("To check the plates on a port: treadid doctor --source PORT")


def examine(source: Source, walk: bool, goal: int) -> list[Finding]:
    examination = Examination(source, goal, walk)
    task = f"{goal} times, without aiming" if walk else "once"
    note(f"Leave the plates empty for a moment, then walk across {task}. Ctrl-C ends early.")
    with until_interrupted(), progress_bar() as progress:
        bar = progress.add_task("Crossings" if walk else "Listening", total=goal)
        for done in examination.listen():
            progress.update(bar, completed=done)
    return examination.findings()


def show(finding: Finding, as_json: bool) -> None:
    if as_json:
        print_json(asdict(finding))
        return
    status = click.style(finding.status.ljust(8), fg=COLOURS[finding.status])
    subject = f"plate {finding.plate} {finding.check}" if finding.plate else finding.check
    click.echo(f"{status}{subject:19}{finding.detail}")
    if finding.remedy:
        click.echo(f"{'':27}{finding.remedy}")
