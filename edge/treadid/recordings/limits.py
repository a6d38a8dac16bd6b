"""How large a recording may be."""

from pathlib import Path

from treadid.core import MAX_RATE_HZ, MIN_RATE_HZ
from treadid.errors import RecordingError
from treadid.recordings.options import ReadOptions
from treadid.signals import Layout

_BLOCK_S, _MOST_BLOCK_VALUES = 10.0, 2**17


def block_rows(layout: Layout) -> int:
    """Return the length of a block: enough for whole steps, and little memory."""
    return min(round(_BLOCK_S * layout.rate_hz), _MOST_BLOCK_VALUES // (6 * len(layout.plates)))


MAX_FILE_BYTES = 8 * 2**30
MAX_PLATE_SAMPLES = 60_000_000  # over four hours of two plates at 2000 Hz; 2.9 GB in memory
MAX_PLATES = 32


def check_file(path: Path) -> None:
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


def check_plates(plates: int, options: ReadOptions) -> None:
    if plates > MAX_PLATES:
        raise RecordingError(f"it has {plates} plates and the limit is {MAX_PLATES}. Export fewer")
    for number in set(options.plates) - set(range(1, plates + 1)):
        raise RecordingError(f"it has no plate {number}. Choose --plates from 1 to {plates}")


def check_length(samples: int, plates: int) -> None:
    """Check what is to be held in memory. A stream may be of any length."""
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
