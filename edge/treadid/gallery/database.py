"""The SQLCipher file: connections, transactions, sealed data, and errors in the user's words.

The file is in WAL mode and each transaction has a connection to itself, so a reader never waits.

Data is "sealed" when it is encrypted a second time, under a small key that is stored in the file.
Destroying that key erases the data wherever SQLite has left copies of it: see erasure.py.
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

WRITER_WAIT_S = 60
_WAL_KEPT_BYTES = 8 << 20
# Long jobs write in short transactions ("slices") with a pause after each. A waiting writer polls
# often enough to get in during a pause.
SLICE_S = 0.05
_PAUSE_S = 0.003
_POLL_S = 0.001
_NONCE_BYTES = 12

Item = TypeVar("Item")
# A query's optional conditions. Each key is SQL with one placeholder, and its value fills that. A
# value of None leaves the condition out.
Filters = Mapping[str, object]


def connect(path: Path, key: str) -> sqlite.Connection:
    """Open an existing file with a passphrase, or with a raw key written as x'HEX'."""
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
            PRAGMA journal_size_limit = {_WAL_KEPT_BYTES};
        """)
    except BaseException:
        connection.close()
        raise
    return connection


@contextmanager
def not_waiting(connection: sqlite.Connection) -> Iterator[None]:
    """Make a connection fail at once where it would otherwise wait for a lock."""
    connection.execute("PRAGMA busy_timeout = 0")
    try:
        yield
    finally:
        connection.execute(f"PRAGMA busy_timeout = {WRITER_WAIT_S * 1000}")


class _ThreadState(threading.local):
    connection: sqlite.Connection | None = None  # that of the thread's open transaction
    follow_ups: Any = None  # the functions given to `after_commit`; None outside `_one_job`


class Database:
    """A pool of connections to one file, shared by any number of threads.

    Statements run in the calling thread's transaction if it has one, and otherwise commit singly.
    """

    def __init__(self, path: Path, key: str) -> None:
        self.path = path
        self.key = key
        self._name = os.fsencode(path)
        self._identity = path.stat()
        self._idle: list[sqlite.Connection] = []
        self._closed = False
        self._thread = _ThreadState()
        if self._identity.st_size == 0:
            raise _damaged(path)  # SQLite would take it for a new, empty gallery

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
                connection.close()  # after a bad page, SQLCipher fails every later statement
                raise
            except BaseException:
                self._release(connection)
                raise
            self._release(connection)

    def reading(self) -> AbstractContextManager[None]:
        """Begin a transaction in which all reads see the same state."""
        return self._transaction("BEGIN", WRITER_WAIT_S)

    def writing(self, wait_s: float = WRITER_WAIT_S) -> AbstractContextManager[None]:
        """Begin a transaction that writes. A nested one is undone alone if it fails."""
        if self.in_transaction:
            return self._savepoint()
        return self._transaction("BEGIN IMMEDIATE", wait_s)

    def in_slices(
        self, items: Iterable[Item], write: Callable[[Item], object], wait_s: float = WRITER_WAIT_S
    ) -> int:
        """Call `write` on each item in many short transactions, and return the number of items.

        Other writers get in between the transactions, but no item is split across two.
        """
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
        """Pause between two slices, so that other writers can get in.

        It checkpoints first, so that their commits do not have to copy this job's writes.
        """
        if not self.in_transaction:
            self.checkpoint()
            time.sleep(_PAUSE_S)

    def checkpoint(self) -> None:
        """Copy the write-ahead log into the file, without blocking readers or writers.

        Left to itself, SQLite does that in whichever commit takes the log past 4 MB.
        """
        self.run("PRAGMA wal_checkpoint(PASSIVE)")

    def after_commit(self, follow_up: Callable[["Database"], None]) -> None:
        """Call a function once after this thread's transaction, or its last slice, commits."""
        self._thread.follow_ups[follow_up] = None

    def rows(self, sql: str, *values: object) -> list[Any]:
        with self.connection() as connection:
            return connection.execute(sql, values).fetchall()

    def peek(self, sql: str) -> Any:
        """Return a query's only row, in half the time that `rows` takes.

        It skips the usual bookkeeping, and falls back on `rows` in a transaction or after an error.
        """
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
        """Yield rows one at a time, without holding them all in memory."""
        with self.connection() as connection, closing(connection.execute(sql, values)) as cursor:
            yield from cursor

    def records(self, sql: str, *values: object) -> Iterator[dict[str, Any]]:
        """As `stream`, with each row as a dictionary by column name."""
        with self.connection() as connection, closing(connection.execute(sql, values)) as cursor:
            columns = [column[0] for column in cursor.description]
            for row in cursor:
                yield dict(zip(columns, row, strict=True))

    def value(self, sql: str, *values: object) -> Any:
        """Return the first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def run(self, sql: str, *values: object) -> int:
        """Run a statement, and return the number of rows that it changed."""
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
        """Raise GalleryUnreadable if any page in use is damaged. Reading one authenticates it."""
        if self.value("PRAGMA quick_check(1)") != "ok":
            raise _damaged(self.path)

    def next_revision(self) -> int:
        """Raise the gallery's revision by one, and return it."""
        return self.value("UPDATE state SET revision = revision + 1 RETURNING revision")

    def put_blob(self, data: bytes) -> int:
        """Seal large data under a new key, in the caller's transaction, and return its number."""
        key = new_key()
        with self.connection() as connection:
            added = connection.execute("INSERT INTO blobs (sealed) VALUES (?)", (seal(key, data),))
            connection.execute("INSERT INTO blob_keys VALUES (?, ?)", (added.lastrowid, key))
        return added.lastrowid

    def blob(self, number: int | None) -> bytes | None:
        """Return a blob's data, or None.

        Numbers are reused, so call this in the same transaction that looked the number up.
        """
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
        """Collect what `after_commit` is given, and run it when the outermost job has succeeded."""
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
        """Say whether the path still names the file that was opened.

        An open file stays readable after it is deleted or replaced. A door that went on using it
        would admit people who have been removed from the new file.
        """
        try:
            return os.stat(self._name).st_ino == self._identity.st_ino  # noqa: PTH116 - quicker
        except FileNotFoundError:
            return False


def among(column: str, words: Collection[str] | None) -> Filters:
    """Return the filter that a column equals one of some words. No word may have a space."""
    return {f"instr(?, ' ' || {column} || ' ')": None if words is None else f" {' '.join(words)} "}


def where(filters: Filters) -> tuple[str, list[object]]:
    """Return the SQL that joins all the filters in use, and its values in order."""
    used = {test: value for test, value in filters.items() if value is not None}
    return " AND ".join(used) or "1", list(used.values())


def new_key() -> bytes:
    return os.urandom(32)


def seal(key: bytes, data: bytes) -> bytes:
    """Encrypt with AES-256-GCM."""
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    nonce = os.urandom(_NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, data, None)


def unseal(key: bytes, sealed: bytes) -> bytes:
    """Decrypt what `seal` gave. Raises GalleryUnreadable if it has been altered."""
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    view = memoryview(sealed)
    try:
        return AESGCM(key).decrypt(view[:_NONCE_BYTES], view[_NONCE_BYTES:], None)
    except InvalidTag:
        raise GalleryUnreadable(
            "the gallery is damaged. Run: treadid restore --start-afresh BACKUP"
        ) from None


@contextmanager
def explained(path: Path, written: Path | None = None) -> Iterator[None]:
    """Turn SQLite's errors into a GalleryError that gives the cause and the remedy.

    Messages name `path`. Those about failed writes name `written` instead, if it is given.
    """
    try:
        yield
    except (sqlite.ProgrammingError, sqlite.IntegrityError):
        raise  # these are bugs, which the user could not put right
    except (sqlite.DatabaseError, MemoryError) as error:
        raise _explain(error, path, written or path) from error


def _damaged(path: Path) -> GalleryError:
    return GalleryUnreadable(f"{path} is damaged. Run: treadid restore --start-afresh BACKUP")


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
        return _damaged(path)
    return GalleryError(f"{path} could not be used: {text}. Try again, or restore a backup")


def _begin(connection: sqlite.Connection, statement: str, wait_s: float) -> None:
    """Begin a transaction, polling for the lock.

    SQLite's own wait backs off, and so would sleep through the short pauses between slices.
    """
    deadline = time.monotonic() + wait_s
    with not_waiting(connection):
        while True:
            try:
                connection.execute(statement)
                return
            except sqlite.OperationalError as error:
                if "is locked" not in str(error) or time.monotonic() >= deadline:
                    raise
            time.sleep(_POLL_S)
