"""What the owner of the database does: make or upgrade a site, and admit or revoke doors."""

import secrets
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import psycopg
from psycopg.sql import SQL, Identifier

from treadid.errors import SiteError
from treadid.files import write_private
from treadid.gallery.names import clean_name, quoted
from treadid.site.key import SiteKey
from treadid.site.server import (
    CHANNEL,
    SCHEMA_VERSION,
    Connection,
    connect,
    explained,
    parse_url,
    read_any_site,
    read_site,
)

_GRANTS = """
    GRANT USAGE ON SCHEMA treadid TO {doors};
    GRANT SELECT ON ALL TABLES IN SCHEMA treadid TO {doors};
    GRANT EXECUTE ON FUNCTION treadid.put_facts, treadid.log_events, treadid.check_in,
        treadid.drop_old_tables TO {doors}"""
_NEW_DOOR = """
    CREATE ROLE {role} LOGIN PASSWORD {verifier} IN ROLE {doors};
    ALTER ROLE {role} SET statement_timeout = '60s';
    ALTER ROLE {role} SET idle_in_transaction_session_timeout = '60s'"""
# The options that a door's URL copies from the owner's. Others, such as the owner's client
# certificate, must not be passed on.
_SHARED_OPTIONS = ("sslmode", "sslrootcert", "channel_binding")


def create_site(url: str, key_file: Path) -> bool:
    """Make a site, and return whether a new key was written. An existing key file is used."""
    with _transaction(url) as connection:
        try:
            _run_scripts(connection, "schema.sql", "functions.sql")
        except psycopg.errors.DuplicateSchema:
            raise SiteError(
                "that database holds a site already. Add a door with: treadid site add-door"
            ) from None
        site_id = uuid.uuid4()
        connection.execute(
            SQL("CREATE ROLE {doors} NOLOGIN;" + _GRANTS).format(doors=_doors_role(site_id))
        )
        if is_new := not key_file.exists():
            write_private(key_file, secrets.token_hex(32) + "\n")
        connection.execute(
            "INSERT INTO treadid.site (schema_version, id, key_fingerprint) VALUES (%s, %s, %s)",
            (SCHEMA_VERSION, site_id, SiteKey.read(key_file).fingerprint),
        )
    return is_new


def upgrade_site(url: str) -> bool:
    """Move a site to this treadid's schema, and return whether it needed that."""
    with _transaction(url) as connection:
        site = read_any_site(connection)
        if site.schema_version == SCHEMA_VERSION:
            return False
        # What is made here must belong to the owner, whoever is logged in.
        connection.execute(
            "SELECT set_config('role', pg_get_userbyid(nspowner), true) "
            "FROM pg_namespace WHERE nspname = 'treadid'"
        )
        connection.execute("ALTER SCHEMA treadid RENAME TO treadid_old")
        _run_scripts(connection, "schema.sql", "functions.sql", "upgrade.sql")
        grants = _GRANTS + "; GRANT SELECT ON ALL TABLES IN SCHEMA treadid_old TO {doors}"
        connection.execute(SQL(grants).format(doors=_doors_role(site.id)))
        connection.execute(f"NOTIFY {CHANNEL}")
    return True


def add_door(url: str, name: str) -> str:
    """Make a door's login, and return the URL that it joins with. The password is not kept."""
    name = clean_name(name)
    role, password = f"treadid_door_{secrets.token_hex(6)}", secrets.token_hex(24)
    with _transaction(url) as connection:
        site = read_site(connection)
        try:
            connection.execute(
                "INSERT INTO treadid.doors (role, name) VALUES (%s, %s)", (role, name)
            )
        except psycopg.errors.UniqueViolation:
            raise SiteError(
                f"the site has a door called {quoted(name)}. "
                "Choose another name, or revoke that door"
            ) from None
        # Hashed here, so that the password is in no server log.
        verifier = connection.pgconn.encrypt_password(
            password.encode(), role.encode(), b"scram-sha-256"
        )
        connection.execute(
            SQL(_NEW_DOOR).format(
                role=Identifier(role), verifier=verifier.decode(), doors=_doors_role(site.id)
            )
        )
        return _door_url(connection.info, parse_url(url), role, password)


def revoke_door(url: str, name: str) -> None:
    """Withdraw a door's login, and its rights on a connection that it has open."""
    with _transaction(url) as connection:
        read_site(connection)
        revoked = connection.execute(
            "SELECT treadid.revoke_door(role) FROM treadid.doors WHERE name = %s AND NOT revoked",
            (clean_name(name),),
        )
        if not revoked.fetchall():
            raise SiteError(
                f"no door in use is called {quoted(name)}. `treadid site status` lists them"
            )


def set_policy(
    url: str, max_offline_s: float | None = None, retention_days: float | None = None
) -> tuple[float, float]:
    """Change whichever of the site's limits are given, and return both."""
    with _transaction(url) as connection:
        read_site(connection)
        connection.execute(
            """UPDATE treadid.site SET max_offline_s = coalesce(%s, max_offline_s),
                   retention_days = coalesce(%s, retention_days)""",
            (max_offline_s, retention_days),
        )
        connection.execute(f"NOTIFY {CHANNEL}")
        site = read_site(connection)
    return site.max_offline_s, site.retention_days


@contextmanager
def _transaction(url: str) -> Iterator[Connection]:
    with explained(), connect(url) as connection, connection.transaction():
        yield connection


def _run_scripts(connection: Connection, *names: str) -> None:
    for name in names:
        connection.execute(Path(__file__).with_name(name).read_bytes())


def _doors_role(site_id: uuid.UUID) -> Identifier:
    """Return the role that all a site's doors belong to.

    Its name includes the site's id, because roles are shared by all the databases on a server.
    """
    return Identifier(f"treadid_site_{site_id.hex[:12]}")


def _door_url(
    server: psycopg.ConnectionInfo, owner: dict[str, Any], role: str, password: str
) -> str:
    host = f"[{server.host}]" if ":" in server.host else quote(server.host, safe="")
    query = urlencode(
        {name: owner[name] for name in _SHARED_OPTIONS if name in owner}, quote_via=quote
    )
    url = f"postgresql://{role}:{password}@{host}:{server.port}/{quote(server.dbname, safe='')}"
    return f"{url}?{query}" if query else url
