"""Passes that are cheap to make and easy to find again in a file's bytes."""

import subprocess
from datetime import date

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from treadid.decision import Decision
from treadid.gait.step import Pass, Step

PAGE = 4096
LONG_AGO = date(2020, 1, 1)
PASSPHRASE = "the horse's battery"


def noise_pass(seed, samples=200, simulated=False):
    """The gallery never looks inside a step, so noise serves, and no two share a run of bytes."""
    loads = np.random.default_rng(seed).normal(0, 300, (2, samples, 6)).astype("f4").astype("f8")
    steps = (
        Step(1, 250.0, 1.0, 1.7, 812.5, "left", loads[0]),
        Step(2, 250.0, 1.55, 2.25, 790.0, "right", loads[1, :-3]),
    )
    return Pass(steps, direction="+y", simulated=simulated)


def enrol(store, name, *seeds):
    with store.transaction():
        person = store.add_person(name)
        store.add_passes(person.id, [noise_pass(seed) for seed in seeds or (0,)])
    return store.get(person.id)


def match(person, walk=None, score=0.9):
    return Decision("match", person.name, score, 2, person_id=person.id, walk=walk)


def names(store):
    return [person.name for person in store.people()]


def decrypted(home):
    """Return every page of the gallery and its write-ahead log, used or free, in the clear.

    This follows SQLCipher 4's documented layout and none of treadid's code: AES-256-CBC, with an
    IV and an HMAC in the last 80 bytes of each page, and the salt in the first 16 of page 1.
    """
    key = bytes.fromhex((home / "gallery.key").read_text())

    def decrypt(page, number):
        cipher = Cipher(algorithms.AES(key), modes.CBC(page[-80:-64]))
        return cipher.decryptor().update(page[16 if number == 1 else 0 : -80])

    main = read_without_unlocking(home / "gallery.db")
    pages = [decrypt(main[at : at + PAGE], at // PAGE + 1) for at in range(0, len(main), PAGE)]
    log_path = home / "gallery.db-wal"
    log = log_path.read_bytes() if log_path.exists() else b""
    for at in range(32, len(log) - 24 - PAGE + 1, 24 + PAGE):
        pages.append(decrypt(log[at + 24 : at + 24 + PAGE], int.from_bytes(log[at : at + 4])))
    return b"".join(pages)


def ways_to(store, marks):
    """Return these runs of bytes, and each key that opens something sealed which holds one.

    All of them must be gone from the pages before the marks are. Each mark must be found now,
    sealed or in the clear, so that no search for it can pass by looking for the wrong thing.
    """
    sealed = store.db.rows(
        """SELECT key, sealed FROM blob_keys JOIN blobs USING (number)
           UNION ALL SELECT key, content FROM facts JOIN people ON people.number = person
           UNION ALL SELECT key, detail FROM audit JOIN people ON people.number = person
               WHERE detail NOTNULL"""
    )
    opened = {}
    for key, data in sealed:
        opened[key] = opened.get(key, b"") + AESGCM(key).decrypt(data[:12], data[12:], None)
    pages, ways = decrypted(store.home), {}
    for mark in marks:
        keys = [key for key, data in opened.items() if mark in data]
        assert all(key in pages for key in keys) if keys else mark in pages
        ways[mark] = [mark, *keys]
    return ways


def still_there(home, ways):
    """Return the marks that anyone with the gallery's key could still get at."""
    pages = decrypted(home)
    return [mark for mark, means in ways.items() if any(way in pages for way in means)]


def read_without_unlocking(path):
    """Closing a file here would drop the POSIX locks that SQLite holds on it in this process."""
    return subprocess.run(["cat", path], capture_output=True, check=True).stdout


def pieces(walk):
    """Return runs of a pass's stored bytes, from its start to its end."""
    data = b"".join(step.loads.astype("<f4").tobytes() for step in walk.steps)
    return [data[at : at + 16] for at in range(0, len(data) - 16, 400)]


def damage_page(path, number):
    with path.open("r+b") as file:
        file.seek(number * PAGE + 1000)
        file.write(b"\xa5" * 8)
