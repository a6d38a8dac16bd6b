"""The errors that treadid raises. Each message is one line: the cause, then the remedy."""


class TreadidError(Exception):
    """Something could not be done, and the user can put it right."""

    def __init__(self, message: str = "", *, in_shell: str | None = None) -> None:
        """`in_shell` is a remedy that names a command. The web console leaves it out."""
        super().__init__(f"{message}. {in_shell}" if in_shell else message)
        self.without_commands = message


class RecordingError(TreadidError):
    """A recording is missing, damaged or holds no usable force data."""


class RecordingWarning(UserWarning):
    """A recording could be read only by assuming or repairing something."""


class SourceError(TreadidError):
    """A live source is absent, busy or does not speak the expected protocol."""


class GalleryError(TreadidError):
    """The gallery cannot be opened, or refuses a change."""


class DuplicateWalker(GalleryError):
    """The passes to enrol are very probably those of someone else in the gallery."""


class ModelError(TreadidError):
    """A file is no model, or the data lacks what the model needs."""


class DatasetError(TreadidError):
    """A dataset is malformed or too small for the job."""


class SettingsError(TreadidError):
    """The settings file has a wrong key or value."""


class GalleryUnreadable(GalleryError):
    """The file is damaged, or its key is wrong or missing."""


class GalleryBusy(GalleryError):
    """Another thread or process holds the gallery's lock."""


class SiteError(TreadidError):
    """The site cannot be reached, or refuses what was asked."""
