"""The settings file: `settings.toml` in the home folder."""

from treadid.settings.file import Settings, load_settings

__all__ = ["Settings", "load_settings"]
