"""The file that steps came from, and what its reader assumed or repaired."""

import re
import warnings
from collections.abc import Callable, Sequence

from treadid.errors import RecordingError, RecordingWarning
from treadid.recordings import Guess


class Provenance:
    """A file's name and its reader's notes, shared by all the steps and rejections found in it."""

    def __init__(self, name: str, notes: Sequence[str]) -> None:
        """`notes` may be the reader's own list, which grows until the file's end."""
        self.name = name
        self.notes = notes
        self._told = 0

    @property
    def named_notes(self) -> list[str]:
        """The notes, each after the name of the file."""
        return [f"{self.name}: {note}" for note in self.notes]

    def tell(self, report: Callable[[str], object]) -> None:
        """Report each note that is new since the last call, so that many passes report it once."""
        for line in self.named_notes[self._told :]:
            self._told += 1
            report(line)

    def refuse_guesses(self, refusal: str = "nobody is enrolled on a guess") -> None:
        """Raise RecordingError if an axis or a unit was guessed, naming the option to give."""
        if guesses := " ".join(note for note in self.notes if isinstance(note, Guess)):
            flags = dict.fromkeys(re.findall(r"--([a-z-]+)", guesses))
            keywords = ", ".join(f"{flag.replace('-', '_')}=..." for flag in flags)
            raise RecordingError(
                f"{self.name}: {refusal}. {guesses} "
                f"In Python, read it with options=ReadOptions({keywords})"
            )


def warn_of_note(line: str) -> None:
    warnings.warn(line, RecordingWarning, stacklevel=1)
