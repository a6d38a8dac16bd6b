"""Live input. Every source delivers the same blocks of loads as a file does.

In the order in which samples pass through them:

    devices/    a module for each kind of source, and `open_source`, which picks one by its URL
    converter   turns a device's counts into blocks of loads
    connection  opens a lost device again, and fills short gaps
    pipeline    the live loop, which makes passes of the blocks
    guard       rejects a crossing if an input has failed

Those use:

    source      what every source offers, and the account of its health
    address     parses a source's URL
    port        a serial port
    contacts    finds contacts in the raw inputs, for the guard and for `treadid doctor`
    statics     tells whether a contact's loads are physically possible
"""

from treadid.sources.devices import open_source
from treadid.sources.pipeline import Update, read_passes, watch

__all__ = ["Update", "open_source", "read_passes", "watch"]
