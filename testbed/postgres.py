"""A PostgreSQL server of the tests' own, on loopback, with password logins."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from testbed.harness import free_port, require_tool, wait_until

PASSWORD = "for-tests-only"


class Postgres:
    def __init__(self, durable=False, **settings):
        versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        search = os.pathsep.join([os.environ["PATH"], *map(str, versions)])
        self.programs = Path(require_tool("initdb", search)).resolve().parent
        self.port = free_port()
        self._durable, self._settings = durable, settings
        # PostgreSQL refuses to run as root, and its user cannot enter pytest's folders.
        self.user = "postgres" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="treadid-postgres-"))
        self._process = None
        (self._folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self._folder, self.user)
        options = (
            "-D data -U super --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        )
        assert self._spawn("initdb", *options.split()).wait() == 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "fsync": "on" if self._durable else "off",
            **self._settings,
        }
        self._process = self._spawn(
            "postgres", "-D", "data", *(f"--{k}={v}" for k, v in settings.items())
        )
        ready = [self.programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        wait_until(lambda: subprocess.run(ready).returncode == 0)

    def crash(self):
        """Stop at once, without a checkpoint or a word to the clients."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    @contextmanager
    def hung(self):
        """Stop the server and its backends as a frozen machine would, with connections open."""
        pid = self._process.pid
        pids = [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]
        try:
            for each in pids:
                os.kill(each, signal.SIGSTOP)
            yield
        finally:
            for each in pids:
                with suppress(ProcessLookupError):
                    os.kill(each, signal.SIGCONT)

    def dump(self, url):
        return subprocess.check_output([self.programs / "pg_dump", "--schema=treadid", url])

    def load(self, url, dump):
        """Put a site back as it was, with the logins that its doors then had."""
        sql(url, "DROP SCHEMA treadid CASCADE")
        load = [self.programs / "psql", "--set=ON_ERROR_STOP=1", url]
        subprocess.run(load, input=dump, check=True, capture_output=True)
        ((site_id,),) = sql(url, "SELECT id FROM treadid.site")
        for (role,) in sql(url, "SELECT role FROM treadid.doors WHERE NOT revoked"):
            sql(url, f"ALTER ROLE {role} LOGIN; GRANT treadid_site_{site_id.hex[:12]} TO {role}")

    def url(self, user, database):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """Return the URL of its owner, who has just the rights that docs/door/site.md asks for."""
        name = f"site_{uuid.uuid4().hex[:8]}"
        sql(
            self.url("super", "postgres"),
            f"CREATE ROLE {name} LOGIN CREATEROLE PASSWORD '{PASSWORD}'",
        )
        sql(self.url("super", "postgres"), f"CREATE DATABASE {name} OWNER {name}")
        return self.url(name, name)

    def _spawn(self, program, *arguments):
        return subprocess.Popen(
            [self.programs / program, *arguments],
            cwd=self._folder,
            user=self.user,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )


def sql(url, statement, *values):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None
