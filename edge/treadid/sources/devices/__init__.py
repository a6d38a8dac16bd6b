"""The kinds of source, each in a module that is named after the scheme of its URL.

    bridge  treadid's own bridge. It is the default, and its URL is just the port
    lines   any board that prints lines of numbers
    iio     an ADC behind a Linux IIO driver
    mcc128  MCC 128 HATs
    amti    an AMTI AccuSway plate

To add one, write a module with `open(url, settings) -> Reconnecting`, and name it in `SCHEMES`.
"""

import importlib

from treadid.settings import Settings
from treadid.sources.source import Source

SCHEMES = ("lines", "iio", "mcc128", "amti")


def open_source(url: str, settings: Settings, wait: bool = False) -> Source:
    """Return a source that is delivering samples, and that reconnects by itself from then on.

    Anything without one of `SCHEMES` is the bridge, at a device path or a pyserial URL.
    Raises SourceError if the source is absent, busy, silent or garbled, and SettingsError if the
    settings do not describe its plates. With `wait` it returns without connecting, and a failure
    to connect shows in `health.fault`, as it does when a source is lost later.
    """
    scheme, colon, _ = url.partition(":")
    module = scheme if colon and scheme in SCHEMES else "bridge"
    # Imported only when asked for, because a kind of source may need its maker's library.
    source = importlib.import_module(f"{__name__}.{module}").open(url, settings)
    if not wait:
        source.start()
    return source
