"""Wrote the folder `0.2` from simulated walkers. It runs only in a checkout of that release.

- `home` is a lone door.
- `stick` holds a backup of it, and the ledger as it stood after the changes of `after_the_backup`.
- `site.sql` is a site that began as a copy of `home`.
- `door` is that site's door `south`. It has yet to send the changes of `while_offline`, and to hear
  of one. Its URL names a server that is gone, so a test gives it another.
- `expected.json` is what the release itself read from each of them.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np

from tests.released.summary import summed_loads
from tests.site.postgres import Postgres, sql
from tests.site.support import Site, sync
from tests.support import invoke, invoke_json
from treadid import Gallery, core
from treadid.console.credentials import Credentials, Password
from treadid.decision import Decision
from treadid.door.verdicts import Verdict
from treadid.fitting.adaptation import propose
from treadid.gait.analysis import analyse
from treadid.gallery.importing import import_members
from treadid.gallery.records import end_of
from treadid.gallery.store import Store
from treadid.model.runtime import Model
from treadid.recognition.site_passes import site_passes
from treadid.recordings.native import write_recording
from treadid.service.acting import without_walk
from treadid.signals import ChannelSet, Plate
from treadid.simulator import Walker
from treadid.site import admin

WALKERS = {"Zoë": (1, 55), "Barred": (3, 110), "Suspended": (8, 80), "Forgotten": (9, 68)}
LEARNER, ON_CELLS, STRANGER = (12, 92), (13, 47), (20, 140)
SECRET = "correct horse battery"  # every password, and the backup's passphrase
CARDS = {
    "Zoë": "1001",
    "Barred": "1002",
    "Forgotten": "1003",
    "Card Only": "1004",
    "Learner": "1005",
}
LOST_CARD, LOST_LATER, LOST_AT_THE_SITE, LOST_OFFLINE, NEWCOMERS_CARD = map(str, range(3001, 3006))
MEMBERS = """name,card,end date,consent
Listed Yes,2001,2099-12-31,yes
Listed No,2002,,no
Lapsed,2003,2020-06-30,no
Shortened,2004,2099-12-31,no
"""
NUMBERS = [*CARDS.values(), *map(str, [*range(2001, 2005), *range(3001, 3006)])]
FIGURES = ("rank1", "eer", "named_at_fpir_1", "gallery_size", "people_trained_on")
SETTINGS = {
    "door": 'name = "North"\nrelay_pin = 17',
    "reader": 'type = "osdp"\nport = "/dev/ttyUSB1"\nkey_file = "reader-key"',
    "panel": 'port = "/dev/ttyUSB2"\nkey_file = "panel-key"',
    "mqtt": 'host = "broker.example"\nusername = "treadid"\npassword_file = "mqtt-password"',
    "log": "retention_days = 36500",
}


def walk(number, mass_kg, seed):
    return Walker(number, mass_kg=mass_kg).walk(seed, rate_hz=200)


def on_cells(recording):
    """Return a recording as plates without shear would have made it."""
    plates = tuple(replace(p, channels=ChannelSet.FZ_COP) for p in recording.layout.plates)
    loads = recording.loads * [0, 0, 1, 1, 1, 0]
    return replace(recording, layout=replace(recording.layout, plates=plates), loads=loads)


def pass_of(walker, seed):
    return analyse(walk(*walker, seed)).passes[0]


def remove_card(store, number):
    (card_id,) = store.cards.with_number(number)
    store.cards.remove(card_id)


def read(store):
    """Return what this release reads from a gallery."""
    people = store.people()
    holders = {number: store.cards.holder(number) for number in NUMBERS}
    return {
        "people": summed_loads([store.export_person(person.id) for person in people]),
        "ends_at": {person.name: person.ends_at for person in people},
        "batches": {p.name: [batch._asdict() for batch in store.batches(p.id)] for p in people},
        "cards": {number: holder and holder.name for number, holder in holders.items()},
        "accounts": [account._asdict() for account in store.accounts.all()],
        "audit": [entry._asdict() for entry in store.audit.page(limit=None)],
        "events": [event._asdict() for event in store.events.page(limit=None)],
        "tallies": {key: store.tallies.by(key, 0) for key in ("week", "days_enrolled")},
        "weekly": json.loads(store.tallies.weekly_json()),
        "forgotten": [row[0] for row in store.db.rows("SELECT id FROM forgotten")],
        "adapted": store.scoring.adaptation() is not None,
    }


def write_settings(home):
    invoke_json("init", "--plates", "kistler", "--home", home)
    text = (home / "settings.toml").read_text()
    for table, keys in SETTINGS.items():
        text = text.replace(f"\n[{table}]\n", f"\n[{table}]\n{keys}\n")
    (home / "settings.toml").write_text(text)
    (home / "reader-key").write_text(bytes(range(16)).hex() + "\n")
    (home / "panel-key").write_text(bytes(range(16, 32)).hex() + "\n")
    (home / "mqtt-password").write_text(SECRET + "\n")


def add_people(gallery, store):
    for name, walker in WALKERS.items():
        passes = [pass_of(walker, seed) for seed in range(3)]
        gallery.enroll(name, passes, consent=f"form of {name}")
    zoe = store.named("Zoë").id
    store.add_passes(zoe, [pass_of(WALKERS["Zoë"], 4)])
    store.remove_batch(zoe, store.add_passes(zoe, [pass_of(WALKERS["Zoë"], 5)])[0])

    whole, other = (analyse(on_cells(walk(*ON_CELLS, seed))).passes[0] for seed in range(2))
    part = replace(other.steps[1], seen=(0.25, 1.0), whole_stance_s=0.9, side_known=False)
    cells = store.add_person("On Cells")
    store.add_passes(cells.id, [whole, replace(other, steps=(other.steps[0], part))])

    store.add_person("Card Only", card_only=True)
    learner = store.add_person("Learner", "form of Learner", learning=True)
    store.add_passes(learner.id, [pass_of(LEARNER, 0)], "confirmed")
    assert import_members(store, MEMBERS.encode(), "members.csv").added == 4
    for name, number in CARDS.items():
        store.cards.add(store.named(name).id, number)
    for number in (LOST_CARD, LOST_LATER, LOST_AT_THE_SITE, LOST_OFFLINE):
        store.cards.add(zoe, number)
    remove_card(store, LOST_CARD)


def log_without_walk(store, kind, verdict, claimed_id=None):
    store.events.append(without_walk(verdict), kind=kind, action=verdict, claimed_id=claimed_id)


def log_events(gallery, store):
    def decide(walker, seed):
        return gallery.identify([pass_of(walker, seed)])[0]

    log, zoe = store.events, store.named("Zoë").id
    for name, walker in WALKERS.items():
        decision, person_id = decide(walker, 10), store.named(name).id
        assert decision.person == name
        event = log.append(decision, action="opened", claimed_id=person_id, keep_steps=True)
        log.review(
            event.id, person_id, store.add_passes(person_id, [decision.walk], "confirmed")[0]
        )
    first = log.append(decide(WALKERS["Zoë"], 12), action="needs_claim")
    sent = log.append(
        decide(WALKERS["Zoë"], 12), action="sent_to_panel", claimed_id=zoe, supersedes=first.id
    )
    log.set_panel(sent.id, "granted")
    misnamed = log.append(decide(WALKERS["Barred"], 12), action="sent_to_panel", panel="denied")
    log.review(misnamed.id, zoe)
    log.review(log.append(decide(WALKERS["Zoë"], 13), action="would_open").id, None)
    log.append(decide(STRANGER, 0), action="no_match", keep_steps=True)
    log.append(decide(STRANGER, 1), action="claim_mismatch", claimed_id=zoe)
    log.append(Decision("rejected", reason="no_steps"), action="no_match")
    log_without_walk(store, "card", Verdict.OPENED, store.named("Card Only").id)
    log_without_walk(store, "card", Verdict.UNKNOWN_CARD)
    log_without_walk(store, "alarm", Verdict.FORCED)
    store.set_suspended(store.named("Suspended").id, True)
    withheld = decide(WALKERS["Suspended"], 12)
    assert withheld.withheld_id
    log.append(withheld, action="no_match")


def add_operators(store):
    credentials = Credentials(store)
    credentials.set_password(SECRET)
    for name, role in {"Olga": "administrator", "Vic": "viewer", "Gone": "administrator"}.items():
        credentials.add_operator(name, role, Password.choose(SECRET))
    return credentials.add_token("panel", "full")


def after_the_backup(store):
    store.set_allowed_in(store.named("Barred").id, False)
    store.set_ends_at(store.named("Shortened").id, end_of(date(2021, 3, 31)))
    remove_card(store, LOST_LATER)
    Credentials(store).remove_operator("Gone")
    store.forget(store.named("Forgotten").id)


def adaptation(scratch):
    """Fit it to other walkers, so that the stored gallery can stay small."""
    with Store.open(scratch / "crowd") as crowd:
        for number in range(30, 46):
            passes = [pass_of((number, None), seed) for seed in range(3)]
            crowd.add_passes(crowd.add_person(f"Walker {number}").id, passes)
        model = Model.shipped()
        proposal = propose(model, site_passes(crowd, model.frames, iter))
    return proposal.adaptation.model_dump_json().encode()


def write_home(out, scratch):
    home, passphrase = out / "home", scratch / "passphrase"
    passphrase.write_text(SECRET)
    write_settings(home)
    (out / "stick").mkdir()
    with Gallery(home) as gallery, Store.open(home) as store:
        add_people(gallery, store)
        log_events(gallery, store)
        token = add_operators(store)
        backup = ("backup", f"{out}/stick/", "--passphrase-file", passphrase, "--home", home)
        assert invoke(*backup).exit_code == 0
        backed_up = read(store)
        with store.acting_as("Olga", "console"):
            after_the_backup(store)
        store.db.run("UPDATE backups SET folder = '/mnt/usb/treadid'")
        shutil.copytree(home, scratch / "north")
        store.scoring.set_adaptation(adaptation(scratch), store.revision().gallery)
        assert gallery.identify(out / "walk.tread")[-1].person == "Zoë"
        return {"token": token, "backup": backed_up, **read(store)}


def while_offline(store):
    store.set_allowed_in(store.named("Listed No").id, False)
    store.set_ends_at(store.named("Card Only").id, end_of(date(2022, 1, 31)))
    remove_card(store, LOST_OFFLINE)
    newcomer = store.add_person("Newcomer", "form of Newcomer", card_only=True)
    store.cards.add(newcomer.id, NEWCOMERS_CARD)
    log_without_walk(store, "card", Verdict.OPENED, newcomer.id)


def write_site(out, scratch):
    with Postgres() as server, Site(server.new_database(), scratch) as site:
        admin.set_policy(site.url, retention_days=36_500)
        north, south, _ = map(site.door, ("north", "south", "west"))
        admin.revoke_door(site.url, "west")
        remove_card(north, LOST_AT_THE_SITE)
        north.remove_batch(zoe := north.named("Zoë").id, north.batches(zoe)[1].id)
        log_without_walk(south, "card", Verdict.NO_WALK, zoe)
        sync(north, south, north)
        while_offline(south)
        north.set_ends_at(north.named("Listed Yes").id, end_of(date(2023, 5, 31)))
        sync(north)
        for table, column in {"people": "lapsed", "passes": "later_steps IS NOT NULL"}.items():
            assert any(site.column(f"SELECT {column} FROM treadid.{table}"))
        shutil.copy(site.key_file, out)
        options = ["--no-owner", "--file", out / "site.sql", site.url]
        subprocess.run([server.programs / "pg_dump", *options], check=True)
        doors = sql(site.url, "SELECT name, role, revoked FROM treadid.doors ORDER BY name")
        at_the_site = {
            "doors": {name: {"role": role, "revoked": revoked} for name, role, revoked in doors},
            "log": invoke_json("site", "events", "--home", north.home),
        }
        unsent = [row[0] for row in south.db.rows("SELECT kind FROM outbox ORDER BY number")]
        expected = {"site": read(north) | at_the_site, "door": read(south) | {"unsent": unsent}}
    shutil.copytree(scratch / "south", out / "door")
    return expected


def write_research(out, scratch):
    rows = ["file,person,session,speed"]
    for number in range(8):
        for seed in range(3):
            write_recording(scratch / f"{number}-{seed}.tread", walk(number, 55 + 6 * number, seed))
            rows.append(f"{number}-{seed}.tread,Walker {number},{1 + seed // 2},preferred")
    (scratch / "index.csv").write_text("\n".join(rows))
    dataset = out / "dataset.npz"
    # Single steps are what made this release write version 2.
    invoke_json("dataset", scratch / "index.csv", "--single-steps", "--out", dataset)
    assert np.load(dataset)["version"] == 2
    invoke_json("dataset", scratch / "index.csv", "--out", scratch / "usual.npz")
    invoke_json("train", scratch / "usual.npz", "--recipe", "default", "--out", scratch / "run")
    shutil.copy(scratch / "run/model.onnx", out)
    shutil.copy(scratch / "run/checkpoint.pt", out)
    (figures,) = invoke_json("evaluate", dataset, "--model", out / "model.onnx")
    return {key: figures[key] for key in FIGURES}


def write_wire(path):
    plate = Plate((1.0, 2.0), (0.5, 0.25), 1.5, ChannelSet.FZ_COP)
    path.write_bytes(
        core.encode_description(core.Description(7, 400.0, (0.5,) * 6, True, (plate,)))
        + core.encode_samples(7, 100, np.arange(-60, 60).reshape(20, 6))
        + core.encode_status(core.Status(7, 120, 2, 9))
    )


def main(out, scratch):
    os.environ.update(TZ="UTC", SUDO_USER="operator")
    time.tzset()
    out.mkdir()
    write_recording(out / "walk.tread", on_cells(walk(*WALKERS["Zoë"], 11)))
    write_wire(out / "wire.bin")
    expected = {
        "inspect": invoke_json("inspect", out / "walk.tread")[0] | {"file": "walk.tread"},
        "evaluate": write_research(out, scratch),
        **write_home(out, scratch),
        **write_site(out, scratch),
    }
    for lock in out.rglob("*.lock"):
        lock.unlink()
    (out / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
