"""From a source's URL to the module that reads it."""

import importlib

from treadid.settings import Settings
from treadid.sources.source import Source

SCHEMES = ("lines", "iio", "mcc128", "amti")


def open_source(url: str, settings: Settings, wait: bool = False) -> Source:
    """Return a source that is delivering samples, and that reconnects by itself from then on.

    Anything without one of `SCHEMES` is the bridge, at a device path or a pyserial URL.
    Raises SourceError if the source is absent, busy, silent or garbled, and SettingsError if the
    settings do not describe its plates. With `wait` it returns at once, and whatever only
    connecting can show becomes `health.fault`, as it does when a source is lost later.
    """
    scheme, colon, _ = url.partition(":")
    module = scheme if colon and scheme in SCHEMES else "bridge"
    source = importlib.import_module(f"treadid.sources.devices.{module}").open(url, settings)
    if not wait:
        source.start()
    return source
