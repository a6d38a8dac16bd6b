"""Live input. Every source delivers the same blocks of loads as a file does."""

from treadid.sources.opening import open_source
from treadid.sources.pipeline import Update, read_passes, watch

__all__ = ["Update", "open_source", "read_passes", "watch"]
