"""Live input. Every source delivers the same blocks of loads as a file does.

`devices` has a module for each kind of source. Its `connection` is kept alive, its counts go
through a `converter`, and the `pipeline` turns the blocks into passes, which the `guard` vets.
"""

from treadid.sources.devices import open_source
from treadid.sources.pipeline import Update, read_passes, watch

__all__ = ["Update", "open_source", "read_passes", "watch"]
