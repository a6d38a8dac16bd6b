"""treadid as a reader of the building's panel: an OSDP peripheral, over the secure channel only."""

import time
from dataclasses import dataclass
from pathlib import Path

import osdp
from osdp import commands

from treadid.door.osdp_line import LOG_LEVEL, Line, pack
from treadid.door.verdicts import PanelAnswer
from treadid.settings.access import PanelSettings

PATIENCE_S = 3.0  # a panel polls several times a second
# A credential that the panel has not fetched by then is withdrawn, or it would open for whoever
# stands at the door when the panel is back.
FETCH_S = 1.0
ANSWER_S = 3.0
CAPABILITIES = [
    (osdp.Capability.CardDataFormat, 1, 1),
    (osdp.Capability.LEDControl, 4, 1),
    (osdp.Capability.AudibleControl, 1, 1),
    (osdp.Capability.Readers, 0, 1),
]
# No tampering and no loss of power. It has no inputs or outputs to report on.
ALL_IS_WELL = {osdp.StatusReportType.Local: bytes(2), osdp.StatusReportType.Reader: bytes(1)}


@dataclass
class Errand:
    """One credential on its way to the panel."""

    event_id: str
    until: float
    answer: PanelAnswer | None = None


class Panel:
    """One opening of the line, for one thread. It carries one credential at a time."""

    def __init__(self, settings: PanelSettings, home: Path) -> None:
        self._line = Line(settings, home, "panel")
        self._bus = osdp.PeripheralDevice(
            self._line.info, osdp.PDCapabilities([*CAPABILITIES]), LOG_LEVEL, _obey, self._fetched
        )
        self._opened_at = time.monotonic()
        self._errand: Errand | None = None
        self._answers: list[tuple[str, PanelAnswer]] = []

    @property
    def connected(self) -> bool:
        heard_at = self._line.heard_at
        polled = heard_at is not None and time.monotonic() - heard_at < PATIENCE_S
        return polled and self._bus.is_sc_active()

    @property
    def fault(self) -> str | None:
        """Why it is not connected, once the panel has had time to connect."""
        now, heard_at = time.monotonic(), self._line.heard_at
        if self.connected or now - self._opened_at < PATIENCE_S:
            return None
        if heard_at is not None and now - heard_at < PATIENCE_S:
            return (
                "the panel talks, but has no secure channel to treadid. Check that it holds the "
                "key in key_file, and address and baud in [panel]"
            )
        return "the panel does not poll treadid. Check the wiring, and that the panel has its key"

    @property
    def busy(self) -> bool:
        return self._errand is not None and self._errand.answer is None

    def send(self, event_id: str, bits: str, decided_at: float) -> None:
        due_at = decided_at + FETCH_S
        self._errand = Errand(event_id, due_at)
        card = osdp.events.CardRead(data=pack(bits), bits=len(bits))
        if not (self.connected and time.monotonic() < due_at and self._bus.submit_event(card)):
            self._withdraw()

    def wait(self) -> None:
        self._line.wait()

    def serve(self) -> None:
        """Reply to whatever the panel has sent."""
        if self._errand and time.monotonic() > self._errand.until:
            self._withdraw()
        self._line.refresh(self._bus)
        while (command := self._bus.get_command(timeout=-1)) is not None:
            if isinstance(command, commands.LED) and not self.busy:
                self._answer(answer_in(command))

    def take_answers(self) -> list[tuple[str, PanelAnswer]]:
        """Return what has become of credentials since the last call, by their events' ids."""
        answers, self._answers = self._answers, []
        return answers

    def close(self) -> None:
        self._withdraw()
        self._line.close(self._bus)

    def _fetched(self, _: osdp.events.Event, status: osdp.CompletionStatus) -> None:
        if self._errand and status == osdp.CompletionStatus.Ok:
            self._errand.until = time.monotonic() + ANSWER_S
            self._answer(PanelAnswer.SENT)

    def _withdraw(self) -> None:
        if self.busy:
            self._bus.flush_events()
            self._answer(PanelAnswer.NOT_HEARD)
        self._errand = None

    def _answer(self, answer: PanelAnswer | None) -> None:
        # Red may only be the lamp's return to rest, so green can follow it, but not the reverse.
        errand = self._errand
        if errand and answer and errand.answer not in (answer, PanelAnswer.GRANTED):
            errand.answer = answer
            self._answers.append((errand.event_id, answer))


def answer_in(command: commands.LED) -> PanelAnswer | None:
    """OSDP has no message for the panel's decision: it sets the reader's lamp to green or red."""
    blocks = (command.temporary, command.permanent)
    colours = [lit.on_color for lit in blocks if lit and lit.control_code.name == "Set"]
    answers = {osdp.LEDColor.Green: PanelAnswer.GRANTED, osdp.LEDColor.Red: PanelAnswer.DENIED}
    return answers.get(colours[0]) if colours else None


def _obey(command: commands.Command) -> commands.Command | None:
    if isinstance(command, commands.Keyset | commands.Comset):
        raise osdp.NakError(osdp.NakCode.Record)  # the settings say these, and outlast a restart
    if isinstance(command, commands.Status):
        return commands.Status(type=command.type, report=ALL_IS_WELL.get(command.type, b""))
    return None
