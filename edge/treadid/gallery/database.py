"""Connections to a SQLCipher file, and transactions on them.

The file is in WAL mode and each transaction has a connection to itself, so a reader never waits.

The optional filters of a query on one of the logs.

Encryption inside the gallery, so that losing a small key erases much data: see erasure.py.
"""

import os
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from sqlcipher3 import dbapi2 as sqlite

from treadid.errors import GalleryBusy, GalleryError, GalleryUnreadable


@contextmanager
def explained(path: Path, written: Path | None = None) -> Iterator[None]:
    """Blame the gallery at `path`, or for a lack of space the place being `written`."""
    try:
        yield
    except (sqlite.ProgrammingError, sqlite.IntegrityError):
        raise  # a bug, and nothing that the user could put right
    except (sqlite.DatabaseError, MemoryError) as error:
        raise _explain(error, path, written or path) from error


def _explain(error: Exception, path: Path, written: Path) -> GalleryError:
    text = str(error)
    if "disk is full" in text:
        return GalleryError(f"the disk that holds {written} is full. Free some space and try again")
    if "I/O error" in text:
        return GalleryError(f"the disk that holds {written} is full or failing. Check it")
    if "is locked" in text:
        return GalleryBusy(f"another process has kept {path} busy for too long. Try again")
    if "readonly" in text or "unable to open" in text:
        files = (Path(f"{written}{ending}") for ending in ("", "-wal", "-shm"))
        shut = [str(file) for file in files if file.exists() and not os.access(file, os.W_OK)]
        return GalleryError(
            f"{', '.join(shut) or written} cannot be written. "
            "Check the owner, the mode, the folder and the disk"
        )
    if "not a database" in text:
        return GalleryUnreadable(
            f"the key does not open {path}: it is the wrong key, or the file is damaged. "
            "Check TREADID_KEY_FILE, or run: treadid restore --start-afresh BACKUP"
        )
    # SQLCipher reports a page that fails its authentication in any of these ways.
    if "malformed" in text or "SQL logic error" in text or isinstance(error, MemoryError):
        return damaged(path)
    return GalleryError(f"{path} could not be used: {text}. Try again, or restore a backup")


def damaged(path: Path) -> GalleryError:
    return GalleryUnreadable(f"{path} is damaged. Run: treadid restore --start-afresh BACKUP")


WRITER_WAIT_S = 60
WAL_KEPT_BYTES = 8 << 20
# Long work writes in slices. A waiting writer looks often enough to get in between two of them.
SLICE_S = 0.05
PAUSE_S = 0.003
POLL_S = 0.001

Item = TypeVar("Item")


def connect(path: Path, key: str) -> sqlite.Connection:
    """Open an existing file with a passphrase, or with a raw key spelt x'HEX'."""
    quoted_key = key.replace("'", "''")
    connection = sqlite.connect(
        f"{path.absolute().as_uri()}?mode=rw",
        uri=True,
        timeout=WRITER_WAIT_S,
        isolation_level=None,
        check_same_thread=False,
    )
    try:
        connection.executescript(f"""
            PRAGMA cipher_log_level = NONE;
            PRAGMA key = '{quoted_key}';
            PRAGMA synchronous = FULL;
            PRAGMA secure_delete = ON;
            PRAGMA temp_store = MEMORY;
            PRAGMA journal_size_limit = {WAL_KEPT_BYTES};
        """)
    except BaseException:
        connection.close()
        raise
    return connection


@contextmanager
def not_waiting(connection: sqlite.Connection) -> Iterator[None]:
    """Let a connection fail at once where it would wait for a lock."""
    connection.execute("PRAGMA busy_timeout = 0")
    try:
        yield
    finally:
        connection.execute(f"PRAGMA busy_timeout = {WRITER_WAIT_S * 1000}")


def _begin(connection: sqlite.Connection, statement: str, wait_s: float) -> None:
    """Retry often. SQLite's own wait would sleep through the pauses of long work."""
    deadline = time.monotonic() + wait_s
    with not_waiting(connection):
        while True:
            try:
                connection.execute(statement)
                return
            except sqlite.OperationalError as error:
                if "is locked" not in str(error) or time.monotonic() >= deadline:
                    raise
            time.sleep(POLL_S)


class _ThreadState(threading.local):
    connection: sqlite.Connection | None = None  # of its transaction
    follow_ups: Any = None


class Database:
    """One file, for any number of threads."""

    def __init__(self, path: Path, key: str) -> None:
        self.path = path
        self.key = key
        self._name = os.fsencode(path)
        self._identity = path.stat()
        self._idle: list[sqlite.Connection] = []
        self._closed = False
        self._thread = _ThreadState()
        if self._identity.st_size == 0:
            raise damaged(path)  # SQLite would take it for a new, empty gallery

    def close(self) -> None:
        self._closed = True
        while self._idle:
            self._idle.pop().close()

    @property
    def in_transaction(self) -> bool:
        return self._thread.connection is not None

    @contextmanager
    def connection(self) -> Iterator[sqlite.Connection]:
        """Yield the connection of this thread's transaction, or else an idle one."""
        with explained(self.path):
            if self.in_transaction:
                yield self._thread.connection
                return
            if not self._is_in_place():
                raise GalleryError(f"{self.path} was removed or replaced. Restart treadid")
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = connect(self.path, self.key)
            try:
                yield connection
            except (sqlite.DatabaseError, MemoryError):
                connection.close()  # SQLCipher stays in its error state after a bad page
                raise
            except BaseException:
                self._release(connection)
                raise
            self._release(connection)

    def reading(self) -> AbstractContextManager[None]:
        """Let several reads see the same state."""
        return self._transaction("BEGIN", WRITER_WAIT_S)

    def writing(self, wait_s: float = WRITER_WAIT_S) -> AbstractContextManager[None]:
        """Make several writes durable together. A nested one is undone alone if it fails."""
        if self.in_transaction:
            return self._savepoint()
        return self._transaction("BEGIN IMMEDIATE", wait_s)

    def in_slices(
        self, items: Iterable[Item], write: Callable[[Item], object], wait_s: float = WRITER_WAIT_S
    ) -> int:
        """Write each item whole, in many short transactions, and return how many there were."""
        remaining, count = iter(items), 0
        with self._one_job():
            for first in remaining:
                if count:
                    self.give_way()
                with self.writing(wait_s):
                    deadline = time.monotonic() + SLICE_S
                    for item in chain([first], remaining):
                        write(item)
                        count += 1
                        if time.monotonic() >= deadline:
                            break
        return count

    def give_way(self) -> None:
        """Between two slices, let other writers in, and spare their commits the checkpoint."""
        if not self.in_transaction:
            self.checkpoint()
            time.sleep(PAUSE_S)

    def checkpoint(self) -> None:
        """Copy the log into the file, holding nobody up. Else one commit in every 4 MB does it."""
        self.run("PRAGMA wal_checkpoint(PASSIVE)")

    def after_commit(self, follow_up: Callable[["Database"], None]) -> None:
        """Have something run once, when this thread's transaction or all its slices have ended."""
        self._thread.follow_ups[follow_up] = None

    def rows(self, sql: str, *values: object) -> list[Any]:
        with self.connection() as connection:
            return connection.execute(sql, values).fetchall()

    def peek(self, sql: str) -> Any:
        """Return one row in half the time of `rows`, which takes over if anything is amiss."""
        if not self.in_transaction and self._is_in_place():
            try:
                connection = self._idle.pop()
                (row,) = connection.execute(sql).fetchall()
            except IndexError:
                pass
            except (sqlite.DatabaseError, MemoryError):
                connection.close()
            else:
                self._release(connection)
                return row
        return self.rows(sql)[0]

    def stream(self, sql: str, *values: object) -> Iterator[Any]:
        """Yield rows without holding them all."""
        with self.connection() as connection, closing(connection.execute(sql, values)) as cursor:
            yield from cursor

    def records(self, sql: str, *values: object) -> Iterator[dict[str, Any]]:
        """Yield rows by column name, without holding them all."""
        with self.connection() as connection, closing(connection.execute(sql, values)) as cursor:
            columns = [column[0] for column in cursor.description]
            for row in cursor:
                yield dict(zip(columns, row, strict=True))

    def value(self, sql: str, *values: object) -> Any:
        """Return the first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def run(self, sql: str, *values: object) -> int:
        """Return the number of rows changed."""
        with self.connection() as connection:
            return connection.execute(sql, values).rowcount

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        """Run a statement for each row, inside the caller's transaction."""
        with self.connection() as connection:
            connection.executemany(sql, rows)

    def insert(self, table: str, row: Mapping[str, object]) -> None:
        marks = ", ".join("?" * len(row))
        self.run(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", *row.values())

    def upsert(self, table: str, key: Mapping[str, object], row: Mapping[str, object]) -> None:
        """Set some columns of the row with this key, adding the row if there is none."""
        names, changes = [*key, *row], ", ".join(f"{name} = excluded.{name}" for name in row)
        self.run(
            f"""INSERT INTO {table} ({", ".join(names)}) VALUES ({", ".join("?" * len(names))})
                ON CONFLICT DO UPDATE SET {changes}""",
            *key.values(),
            *row.values(),
        )

    def verify(self) -> None:
        """Read, and so authenticate, every page in use."""
        if self.value("PRAGMA quick_check(1)") != "ok":
            raise damaged(self.path)

    def next_revision(self) -> int:
        return self.value("UPDATE state SET revision = revision + 1 RETURNING revision")

    def put_blob(self, data: bytes) -> int:
        """Store large data under a key of its own, inside the caller's transaction."""
        key = new_key()
        with self.connection() as connection:
            added = connection.execute("INSERT INTO blobs (sealed) VALUES (?)", (seal(key, data),))
            connection.execute("INSERT INTO blob_keys VALUES (?, ?)", (added.lastrowid, key))
        return added.lastrowid

    def blob(self, number: int | None) -> bytes | None:
        """Read it in the transaction that found its number, which may be used again later."""
        found = "SELECT key, sealed FROM blobs JOIN blob_keys USING (number) WHERE number = ?"
        return next((unseal(*row) for row in self.rows(found, number)), None)

    def delete_with_blobs(self, table: str, column: str, where: str, *values: object) -> int:
        """Delete rows, and the blobs that their `column` refers to."""
        owned = f"SELECT {column} FROM {table} WHERE {where}"
        self.run(f"DELETE FROM blobs WHERE number IN ({owned})", *values)
        return self.run(f"DELETE FROM {table} WHERE {where}", *values)

    @contextmanager
    def _transaction(self, begin: str, wait_s: float) -> Iterator[None]:
        if self.in_transaction:
            yield
            return
        with self._one_job(), self.connection() as connection:
            _begin(connection, begin, wait_s)
            self._thread.connection = connection
            try:
                yield
                connection.execute("COMMIT")
            finally:
                self._thread.connection = None
                connection.rollback()
            # Release the page cache, or each of a door's connections grows to 2 MB.
            connection.execute("PRAGMA shrink_memory")

    @contextmanager
    def _one_job(self) -> Iterator[None]:
        if self._thread.follow_ups is not None:
            yield
            return
        follow_ups = self._thread.follow_ups = dict[Callable[[Database], None], None]()
        try:
            yield
        finally:
            self._thread.follow_ups = None
        for follow_up in follow_ups:
            follow_up(self)

    @contextmanager
    def _savepoint(self) -> Iterator[None]:
        with self.connection() as connection:
            if not connection.in_transaction:
                raise GalleryError("an earlier failure undid this change. Try again")
            connection.execute("SAVEPOINT nested")
            try:
                yield
            except BaseException:
                if connection.in_transaction:  # a full disk has already undone everything
                    connection.execute("ROLLBACK TO nested")
                raise
            finally:
                if connection.in_transaction:
                    connection.execute("RELEASE nested")

    def _release(self, connection: sqlite.Connection) -> None:
        if self._closed:
            connection.close()
        else:
            self._idle.append(connection)

    def _is_in_place(self) -> bool:
        """An open file outlives its name, and would go on admitting people removed elsewhere."""
        try:
            return os.stat(self._name).st_ino == self._identity.st_ino  # noqa: PTH116 - quicker
        except FileNotFoundError:
            return False


Filters = Mapping[str, object]  # each condition in SQL, and its one value or None if it is not used


def among(column: str, words: Collection[str] | None) -> Filters:
    """Return the filter that a column holds one of some words, none of which has a space."""
    return {f"instr(?, ' ' || {column} || ' ')": None if words is None else f" {' '.join(words)} "}


def where(filters: Filters) -> tuple[str, list[object]]:
    """Return the condition that all the filters in use hold, and its values in order."""
    used = {test: value for test, value in filters.items() if value is not None}
    return " AND ".join(used) or "1", list(used.values())


NONCE_BYTES = 12


def new_key() -> bytes:
    return os.urandom(32)


def seal(key: bytes, data: bytes) -> bytes:
    """Encrypt with AES-256-GCM."""
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    nonce = os.urandom(NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, data, None)


def unseal(key: bytes, sealed: bytes) -> bytes:
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    view = memoryview(sealed)
    try:
        return AESGCM(key).decrypt(view[:NONCE_BYTES], view[NONCE_BYTES:], None)
    except InvalidTag:
        raise GalleryUnreadable(
            "the gallery is damaged. Run: treadid restore --start-afresh BACKUP"
        ) from None
