"""What can go wrong between a door and its site."""

from treadid.errors import TreadidError


class SiteError(TreadidError):
    """The site cannot be reached, or refuses what was asked."""


class Refused(SiteError):
    """The server denies this door its rights: it is revoked, or a dump is being loaded."""


class Revoked(Refused):
    """This door's credentials have been withdrawn, for good."""
