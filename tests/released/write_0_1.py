"""Wrote the folder `0.1` from simulated walkers. It runs only in a checkout of that release."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tests.service.site.postgres import Postgres
from tests.service.site.support import Site
from treadid.service.credentials import Credentials

from tests.released.summary import summed_loads
from tests.support import invoke, invoke_json
from treadid import Gallery, core
from treadid.gait.analysis import analyse
from treadid.gallery.store import Store
from treadid.recordings.native import write_recording
from treadid.signals import Plate
from treadid.simulator import Walker

PEOPLE = {"Zoë": (1, 55), "Barred": (3, 110), "Suspended": (8, 80), "Forgotten": (9, 68)}
SECRET = "correct horse battery"


def walk(number, mass_kg, seed):
    return Walker(number, mass_kg=mass_kg).walk(seed, rate_hz=200)


def write_home(home):
    invoke_json("init", "--plates", "kistler", "--home", home)
    settings = home / "settings.toml"
    text = settings.read_text().replace("[door]\n", '[door]\nname = "North"\nrelay_pin = 17\n')
    settings.write_text(text.replace("[log]\n", "[log]\nretention_days = 36500\n"))
    with Gallery(home) as gallery, Store.open(home) as store:
        for name, walker in PEOPLE.items():
            passes = [analyse(walk(*walker, seed)).passes[0] for seed in range(4)]
            gallery.enroll(name, passes, consent=f"form of {name}")
        for name, walker in PEOPLE.items():
            (decision,) = gallery.identify(analyse(walk(*walker, 10)).passes)
            person_id = store.named(name).id
            event = store.events.append(
                decision, at=time.time(), action="opened", claimed_id=person_id, keep_steps=True
            )
            (pass_id,) = store.add_passes(person_id, [decision.walk], "confirmed")
            store.events.review(event.id, person_id, pass_id)
        (stranger,) = gallery.identify(analyse(walk(20, 140, 0)).passes)
        store.events.append(stranger)
        store.set_allowed_in(store.named("Barred").id, False)
        store.set_suspended(store.named("Suspended").id, True)
        gallery.forget("Forgotten")
        Credentials(store).set_password(SECRET)
        token = Credentials(store).add_token("panel", "full")
        return token, [store.export_person(person.id) for person in store.people()]


def write_research(out, scratch):
    rows = ["file,person,session,speed"]
    for number in range(8):
        for seed in range(3):
            write_recording(scratch / f"{number}-{seed}.tread", walk(number, 55 + 6 * number, seed))
            rows.append(f"{number}-{seed}.tread,Walker {number},{1 + seed // 2},preferred")
    (scratch / "index.csv").write_text("\n".join(rows))
    invoke_json("dataset", scratch / "index.csv", "--out", out / "dataset.npz")
    invoke_json("train", out / "dataset.npz", "--recipe", "default", "--out", scratch / "run")
    shutil.copy(scratch / "run/model.onnx", out)
    return invoke_json("evaluate", out / "dataset.npz", "--model", out / "model.onnx")[0]


def write_site(out, scratch):
    with Postgres() as server, Site(server.new_database(), scratch) as site:
        shutil.copytree(out / "home", scratch / "north")
        site.door("north")
        shutil.copy(site.key_file, out)
        options = ["--no-owner", "--file", out / "site.sql", site.url]
        subprocess.run([server.programs / "pg_dump", *options], check=True)


def write_wire(path):
    plate = Plate((1.0, 2.0), (0.5, 0.25), 1.5)
    path.write_bytes(
        core.encode_description(core.Description(7, 400.0, (0.5,) * 6, True, (plate,)))
        + core.encode_samples(7, 100, np.arange(-60, 60).reshape(20, 6))
        + core.encode_status(core.Status(7, 120, 2, 9))
    )


def main(out, scratch):
    token, people = write_home(out / "home")
    (scratch / "passphrase").write_text(SECRET)
    backup = (out / "gallery.backup", "--passphrase-file", scratch / "passphrase")
    assert invoke("backup", *backup, "--home", out / "home").exit_code == 0
    write_recording(out / "walk.tread", walk(*PEOPLE["Zoë"], 11))
    write_wire(out / "wire.bin")
    expected = {
        "token": token,
        "people": summed_loads(people),
        "inspect": invoke_json("inspect", out / "walk.tread")[0] | {"file": "walk.tread"},
        "evaluate": write_research(out, scratch),
    }
    write_site(out, scratch)
    (out / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
