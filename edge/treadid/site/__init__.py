"""Keeps the doors of a site in step, through a PostgreSQL server.

    admin         what the database's owner does: make a site, and add or revoke doors
    *.sql         the server's tables, and the functions through which doors write to them
    link          a door's connection: joining, rounds of sync, and reading the site's log
    sync          the thread that keeps a running door's link going
    membership    a door's status, without asking the server
    export        a person's data, with their events at other doors
    server, key   connecting, and sealing what the server may not read
    upgrade       converting the tables of earlier releases, with upgrade.sql

Only a door that has joined a site imports psycopg.
"""

from treadid.site.sync import Sync

__all__ = ["Sync"]
