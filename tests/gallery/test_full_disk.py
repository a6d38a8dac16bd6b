import subprocess
import sys

import pytest

from testbed.gallery import enrol, names
from testbed.harness import ROOT, require_tool
from treadid.errors import GalleryError


def test_a_really_full_disk_refuses_clearly_and_loses_nothing(tmp_path):
    private = [require_tool("unshare"), "--map-root-user", "--mount", "sh", "-c"]
    mount = 'mount -t tmpfs -o size=3m small "$0"'
    if subprocess.run([*private, mount, tmp_path], capture_output=True).returncode:
        pytest.skip("this system lets no user mount a private tmpfs")
    run = f'{mount} && "$1" -m tests.gallery.full_disk "$0"'
    result = subprocess.run(
        [*private, run, tmp_path, sys.executable], cwd=ROOT, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_a_change_that_does_not_fit_is_undone_whole(store):
    """SQLite's own size limit gives the error of a full disk, on any system."""
    enrol(store, "Ann")
    store.db.run(f"PRAGMA max_page_count = {store.db.value('PRAGMA page_count') + 10}")
    with pytest.raises(GalleryError, match="is full"):
        enrol(store, "Bob", *range(10))
    assert names(store) == ["Ann"]
