import os
import threading

import pytest

from testbed.harness import invoke
from treadid.files import write_atomically
from treadid.gallery.store import Store


def write(path, content):
    with write_atomically(path) as file:
        file.write(content)


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "out").write_bytes(b"old")
    with pytest.raises(TypeError):
        write(path, "not bytes")
    assert [(found.name, found.read_bytes()) for found in tmp_path.iterdir()] == [("out", b"old")]


def test_a_link_is_followed_and_a_private_file_stays_private(tmp_path):
    (target := tmp_path / "target").touch(0o600)
    (link := tmp_path / "link").symlink_to(target)
    write(link, b"new")
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(IsADirectoryError):
        write(tmp_path, b"new")


def test_out_writes_into_a_named_pipe_and_leaves_it_there(home, tmp_path):
    with Store.open(home) as store:
        store.add_person("Ann")
    os.mkfifo(pipe := tmp_path / "pipe")
    heard = []
    listener = threading.Thread(target=lambda: heard.append(pipe.read_bytes()), daemon=True)
    listener.start()
    assert invoke("people", "export", "Ann", "--out", pipe).exit_code == 0
    assert pipe.is_fifo()
    listener.join()
    assert b'"Ann"' in heard[0]
