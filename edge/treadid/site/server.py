"""Connecting to the site's PostgreSQL server, and reporting its failures in plain words."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import namedtuple_row

from treadid.errors import SiteError
from treadid.network import is_loopback

SCHEMA_VERSION = 2
CHANNEL = "treadid"
# With these, a server that silently vanishes is noticed within about 20 s. A URL may override them.
_CONNECTION_DEFAULTS = {
    "application_name": "treadid",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 3,
    "keepalives_count": 3,
    "tcp_user_timeout": 20_000,
}
REVOKED = "this door has been revoked. Add it again with `treadid site add-door`, and join anew"
_TLS_REMEDY = (
    "Give the server a certificate for that host name, and add ?sslrootcert=FILE to the URL if the "
    "system does not trust it. ?sslmode=disable connects in the clear"
)

Connection = psycopg.Connection[Any]


class Refused(SiteError):
    """The server denies this door its rights: it is revoked, or a dump is being loaded."""


class Revoked(Refused):
    """This door's credentials have been withdrawn, for good."""


def connect(url: str) -> Connection:
    """Return a connection that commits each statement, and gives rows as named tuples."""
    given = parse_url(url)
    options: dict[str, Any] = _CONNECTION_DEFAULTS | _tls_defaults(given) | given
    options["client_encoding"] = "utf8"
    try:
        return psycopg.connect(autocommit=True, row_factory=namedtuple_row, **options)
    except psycopg.Error as error:
        # libpq gives no error code while connecting.
        if "is not permitted to log in" in str(error):
            raise Revoked(REVOKED) from error
        is_tls = any(word in str(error) for word in ("SSL", "certificate"))
        remedy = _TLS_REMEDY if is_tls else "Check the URL, the network and the server"
        raise SiteError(f"cannot reach the site: {_first_line(error)}. {remedy}") from error


def _tls_defaults(given: dict[str, Any]) -> dict[str, Any]:
    """Return the TLS options to add to those that a URL gives.

    A server on another machine must show a valid certificate, unless the URL or the environment
    sets an `sslmode`.
    """
    places = (("hostaddr", "PGHOSTADDR"), ("host", "PGHOST"))
    hosts = next(filter(None, (given.get(key) or os.environ.get(name) for key, name in places)), "")
    # A host that is empty, or begins with / or @, is a Unix socket.
    is_local = all(host[:1] in "/@" or is_loopback(host) for host in hosts.split(","))
    mode = given.get("sslmode") or os.environ.get("PGSSLMODE")
    if not (mode or is_local):
        mode = "verify-full"
    if mode != "verify-full":
        return {}
    # libpq looks for authorities only in the user's own file, unless it is told of the system's.
    own_file = "PGSSLROOTCERT" in os.environ or Path("~/.postgresql/root.crt").expanduser().exists()
    authorities = None if own_file else ssl.get_default_verify_paths().cafile
    return {"sslmode": mode} | ({"sslrootcert": authorities} if authorities else {})


def parse_url(url: str) -> dict[str, Any]:
    url = url.strip()
    try:
        if url.startswith(("postgresql://", "postgres://")):
            return conninfo_to_dict(url)
    except psycopg.Error:
        pass  # psycopg's message could show the password
    raise SiteError("that is not a site's URL. Give postgresql://USER:PASSWORD@HOST:PORT/DATABASE")


def read_site(connection: Connection) -> Any:
    """Return the site's one row. Raises SiteError unless its schema is this treadid's."""
    site = read_any_site(connection)
    if site.schema_version < SCHEMA_VERSION:
        raise SiteError(
            "the site was made by an earlier treadid. With the URL of the database's owner, run: "
            "treadid site upgrade"
        )
    return site


def read_any_site(connection: Connection) -> Any:
    """As `read_site`, but accept an earlier schema too."""
    site = connection.execute(
        """SELECT *, extract(epoch FROM now())::float8 AS time,
               to_regnamespace('treadid_old') IS NOT NULL AS has_old_tables
           FROM treadid.site"""
    ).fetchall()[0]
    if site.schema_version > SCHEMA_VERSION:
        raise SiteError(
            f"the site has schema {site.schema_version}, and this treadid speaks {SCHEMA_VERSION}. "
            "Install the same version of treadid as the site's other doors"
        )
    return site


@contextmanager
def explained(as_door: bool = False) -> Iterator[None]:
    """Turn psycopg's errors into SiteError. With `as_door`, a denied right raises Refused."""
    try:
        yield
    except (psycopg.errors.UndefinedTable, psycopg.errors.InvalidSchemaName) as error:
        raise SiteError(
            "that database holds no site. Check the URL, or run: treadid site create"
        ) from error
    except psycopg.errors.InsufficientPrivilege as error:
        if as_door:
            raise Refused(REVOKED) from error
        raise SiteError(
            f"the server refuses: {_first_line(error)}. "
            "Use the URL of the database's owner, who must be allowed to create roles"
        ) from error
    except psycopg.Error as error:
        raise SiteError(f"the site's server failed: {_first_line(error)}. Check it") from error


def _first_line(error: Exception) -> str:
    line = str(error).partition("\n")[0].removeprefix("connection failed: ")
    return " ".join(line.split()).rstrip(".")
