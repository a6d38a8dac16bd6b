"""The limits on a recording's size, rate and plates, and on the size of one block."""

from collections.abc import Sequence
from pathlib import Path

from treadid.core import MAX_RATE_HZ, MIN_RATE_HZ
from treadid.errors import RecordingError
from treadid.signals import Layout

_BLOCK_S = 10.0
_MOST_BLOCK_VALUES = 2**17

MAX_FILE_BYTES = 8 * 2**30
MAX_PLATE_SAMPLES = 60_000_000  # over four hours of two plates at 2000 Hz; 2.9 GB in memory
MAX_PLATES = 32


def check_file(path: Path) -> None:
    """Refuse a path that is not a file, or a file that is empty or too large."""
    size_bytes = path.stat().st_size
    if not path.is_file():
        raise RecordingError("it is not a file. Name the recordings themselves")
    if not size_bytes:
        raise RecordingError("the file is empty. Copy or export it again")
    if size_bytes > MAX_FILE_BYTES:
        raise RecordingError(
            f"the file holds {size_bytes / 2**30:.1f} GiB and the limit is "
            f"{MAX_FILE_BYTES // 2**30} GiB. Split the recording"
        )


def check_plates(plates: int, chosen: Sequence[int] = ()) -> None:
    """Refuse too many plates, or a `chosen` plate number (from 1) that does not exist."""
    if plates > MAX_PLATES:
        raise RecordingError(f"it has {plates} plates and the limit is {MAX_PLATES}. Export fewer")
    for number in set(chosen) - set(range(1, plates + 1)):
        raise RecordingError(f"it has no plate {number}. Choose --plates from 1 to {plates}")


def check_length(samples: int, plates: int) -> None:
    """Refuse a recording that is too long to hold in memory. Streaming has no such limit."""
    if samples * plates > MAX_PLATE_SAMPLES:
        raise RecordingError(
            f"it has about {samples * plates:,} samples over all plates and the limit is "
            f"{MAX_PLATE_SAMPLES:,}. Take a part with --start and --end, or split the recording"
        )


def check_rate(rate_hz: float) -> None:
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise RecordingError(
            f"its rate is {rate_hz:g} Hz, and treadid needs {MIN_RATE_HZ:g} to {MAX_RATE_HZ:g} Hz. "
            "Export the forces at the plates' own rate"
        )


def block_rows(layout: Layout) -> int:
    """Return how many samples make a block: enough for whole steps, yet little memory."""
    return min(round(_BLOCK_S * layout.rate_hz), _MOST_BLOCK_VALUES // (6 * len(layout.plates)))
