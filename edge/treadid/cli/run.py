"""`treadid run`."""

import logging
from contextlib import ExitStack
from pathlib import Path

import click

from treadid.cli.options import home_option, json_option, source_option
from treadid.cli.output import note
from treadid.cli.recognition import candidates_option, open_recogniser, print_decision
from treadid.decision import Decision
from treadid.service.daemon import open_service
from treadid.service.lifecycle import stop_on_signals
from treadid.service.messages import iso_time_ms
from treadid.settings import load_settings


@click.command()
@source_option
@click.option(
    "--passes",
    type=click.IntRange(min=1),
    metavar="N",
    help="Stop after N decisions. A crossing may give several, and rejections count.",
)
@click.option("--console", is_flag=True, help="Serve the web console, whatever the settings say.")
@candidates_option
@home_option
@json_option
def run(
    url: str, passes: int | None, console: bool, candidates: int, home: Path, as_json: bool
) -> None:
    """Identify whoever crosses the plates, log it, and work the door as the settings say."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("treadid.site").setLevel(logging.ERROR)  # shown as a fault instead
    settings = load_settings(home)
    make_console = None
    if console or settings.console.enabled:
        from treadid.console.server import WebServer

        make_console = WebServer

    with (
        ExitStack() as signals,
        open_service(home, settings, url, open_recogniser, make_console) as service,
    ):
        # From here on Ctrl-C only asks the service to stop. Interrupting its clean-up could leave
        # the relay on.
        stopping = signals.enter_context(stop_on_signals())

        def report(decision: Decision, at: float) -> None:
            print_decision(decision, as_json, time=iso_time_ms(at))
            if service.decisions.total() == passes:
                stopping.set()

        for line in service.introduction():
            note(line)
        service.run(report, stopping, candidates)
