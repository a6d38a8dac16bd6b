"""The file that steps came from, and what its reader assumed or repaired."""

import re
import warnings
from collections.abc import Callable, Sequence

from treadid.errors import RecordingError, RecordingWarning
from treadid.recordings import Guess


class Provenance:
    """Shared by every step and rejection of one reading of a file."""

    def __init__(self, name: str, notes: Sequence[str]) -> None:
        """`notes` may be the reader's own list, which grows until the file's end."""
        self.name = name
        self.notes = notes
        self._told = 0

    @property
    def named_notes(self) -> list[str]:
        return [f"{self.name}: {note}" for note in self.notes]

    def tell(self, say: Callable[[str], object]) -> None:
        """Say each note that has not been said, so that many passes do not repeat it."""
        for line in self.named_notes[self._told :]:
            self._told += 1
            say(line)

    def refuse_guesses(self, refusal: str = "nobody is enrolled on a guess") -> None:
        """Raise RecordingError if an axis or a unit was guessed. It says what settles that."""
        if guesses := " ".join(note for note in self.notes if isinstance(note, Guess)):
            flags = dict.fromkeys(re.findall(r"--([a-z-]+)", guesses))
            keywords = ", ".join(f"{flag.replace('-', '_')}=..." for flag in flags)
            raise RecordingError(
                f"{self.name}: {refusal}. {guesses} "
                f"In Python, read it with options=ReadOptions({keywords})"
            )


def warn_of_note(line: str) -> None:
    warnings.warn(line, RecordingWarning, stacklevel=1)
