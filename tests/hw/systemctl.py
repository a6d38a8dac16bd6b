"""Stands in for systemctl in a staging root: runs the real service, and keeps what it reports."""

import os
import shlex
import socket
import subprocess
import threading

from testbed.harness import Child


class Systemctl:
    """Answers the script at `path`, through a named pipe each way."""

    def __init__(self, root, source):
        self.path = root / "systemctl"
        self._root, self._source = root, source
        self._process, self._status = None, ""
        self._calls, self._answers = root / "calls", root / "answers"
        for pipe in (self._calls, self._answers):
            os.mkfifo(pipe)
        calls, answers = map(shlex.quote, map(str, (self._calls, self._answers)))
        self.path.write_text(f'#!/bin/sh\necho "$1" >{calls}\ngrep . {answers}\n')
        self.path.chmod(0o755)
        self._notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._notices.bind(f"\0treadid-{os.getpid()}-{id(self)}")
        self._notices.setblocking(False)
        threading.Thread(target=self._serve, daemon=True).start()

    def start(self):
        program = self._root / "opt/treadid/bin/treadid"
        environment = os.environ | {
            "TREADID_HOME": str(self._root / "var/lib/treadid"),
            "NOTIFY_SOCKET": f"@{self._notices.getsockname()[1:].decode()}",
        }
        command = [program, "run", "--source", self._source, "--json"]
        self._status = ""
        self._process = Child(command, env=environment, stdout=subprocess.PIPE, text=True)

    def stop(self):
        if self._process:
            with self._process as process:
                process.terminate()
            self._process = None

    def next_line(self):
        return self._process.stdout.readline()

    def _serve(self):
        while True:
            call = self._calls.read_text().strip()
            self._answers.write_text(self._answer(call))

    def _answer(self, call):
        if call in ("start", "stop"):
            getattr(self, call)()
        alive = self._process is not None and self._process.poll() is None
        if call == "show":
            return f"NRestarts={int(not alive)}\nResult=success\nStatusText={self._heard()}\n"
        return "" if call == "is-active" and not alive else "done\n"

    def _heard(self):
        while True:
            try:
                notice = self._notices.recv(4096).decode()
            except BlockingIOError:
                return self._status
            if notice.startswith("STATUS="):
                self._status = notice.removeprefix("STATUS=")
