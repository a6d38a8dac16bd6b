"""Keeps the doors of a site in step through PostgreSQL. Only a joined door imports psycopg."""

from treadid.site.sync import Sync, start_sync

__all__ = ["Sync", "start_sync"]
