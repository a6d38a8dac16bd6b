"""Fills the small file system at the path given. test_full_disk.py mounts it and runs this."""

import itertools
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from testbed.gallery import PASSPHRASE, decrypted, enrol, match, names
from treadid.errors import GalleryError
from treadid.gallery.backup import write_backup
from treadid.gallery.store import Store


def fill(disk):
    with suppress(OSError), (disk / "ballast").open("ab", buffering=0) as ballast:
        while True:
            ballast.write(bytes(4096))


def until_full(change):
    """Return how many changes were acknowledged before the first that is refused."""
    for count in itertools.count():
        try:
            change(count)
        except GalleryError as error:
            refusal = str(error)
            break
    assert "is full" in refusal
    return count


def main(disk):
    home = disk / "home"
    with Store.open(home) as store:
        ann = enrol(store, "Annabel")
        (disk / "ballast").write_bytes(bytes(1 << 20))
        people = 1 + until_full(lambda count: enrol(store, f"Walker {count}", count))
        fill(disk)
        events = until_full(lambda _: store.events.append(match(ann)))
        with pytest.raises(GalleryError, match="is full"):
            store.forget(ann.id)
        with pytest.raises(GalleryError, match="is full"):
            write_backup(store, disk / "door.backup", PASSPHRASE)
        with pytest.raises(GalleryError, match=r"is full|No space"):
            Store.open(disk / "another home")
        assert store.count_people() == people > 5
    (disk / "ballast").unlink()
    with Store.open(home) as store:
        store.db.verify()
        assert [person.passes for person in store.people()] == [1] * people
        assert len(store.events.page(limit=None)) == events
        if "Annabel" in names(store):
            store.forget(ann.id)
        assert b"Annabel" not in decrypted(home)
    assert not list(disk.glob("*backup*"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
