import json
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import pytest

from testbed.gallery import damage_page, enrol, match, names, noise_pass
from testbed.harness import ROOT
from treadid.errors import GalleryBusy, GalleryError, GalleryUnreadable
from treadid.gallery.personal_data import personal_data
from treadid.gallery.store import Store


def test_a_pass_comes_back_as_it_went_in(home):
    pass_ = noise_pass(1, simulated=True)
    with Store.open(home) as store:
        person = store.add_person("Ann", "signed\nform 7")
        (pass_id,) = store.add_passes(person.id, [pass_], "confirmed")
    with Store.open(home) as store:
        (stored,) = store.passes(person.id)
        assert (store.named("Ann").passes, store.named("Ann").consent) == (1, "signed form 7")
    assert (stored.id, stored.origin) == (pass_id, "confirmed")
    np.testing.assert_equal(asdict(stored.pass_), asdict(pass_))


def test_a_name_is_held_by_one_person(store):
    ann, bob = enrol(store, "Ann"), enrol(store, "Bob")
    with pytest.raises(GalleryError, match="already called 'Ann'"):
        store.add_person("ANN")
    with pytest.raises(GalleryError, match="already called 'Ann'"):
        store.rename(bob.id, " ann")
    store.rename(ann.id, "ANN")
    assert names(store) == ["ANN", "Bob"]


def test_search_takes_wildcards_literally(store):
    for name in ("Zoë", "100%", "Robert'); DROP TABLE people;--", "zoe"):
        enrol(store, name)
    assert [person.name for person in store.people("%")] == ["100%"]
    assert [person.name for person in store.people("ZO", limit=1, offset=1)] == ["Zoë"]
    assert store.count_people("'") == 1


def test_a_failed_transaction_leaves_nothing(store):
    def enrol_then_fail():
        with store.transaction():
            enrol(store, "Ann")
            store.add_person("ann")

    with pytest.raises(GalleryError):
        enrol_then_fail()
    assert (names(store), store.revision().gallery) == ([], 0)


def test_only_changes_that_matter_move_the_revision(store, home):
    ann = enrol(store, "Ann")
    start = store.revision()
    with Store.open(home) as other:
        other.events.append(match(ann))
        other.secrets.set("password", "hash")
        other.embeddings.save("m", [other.embeddings.load("m").entries[0]._replace(packed=b"v")])
        assert store.revision() == start
        other.set_suspended(ann.id, True)
        assert store.revision().gallery > start.gallery
        assert store.revision().scoring == start.scoring
        other.scoring.set_model(b"onnx")
        assert store.revision().scoring > start.scoring


def test_loading_since_a_revision_gives_just_the_changes(store):
    ann, bob, _ = (enrol(store, name) for name in ("Ann", "Bob", "Cy"))
    first = store.embeddings.load("m")
    store.embeddings.save("m", [entry._replace(packed=b"v") for entry in first.entries])
    store.rename(ann.id, "Anne")
    store.forget(bob.id)
    changes = store.embeddings.load("m", first.revision)
    assert [(entry.name, entry.packed) for entry in changes.entries] == [("Anne", b"v")]
    assert changes.forgotten == [bob.id]
    assert store.embeddings.load("m", changes.revision).entries == []
    assert [entry.packed for entry in store.embeddings.load("other").entries] == [None, None]


def test_a_template_never_outlives_the_passes_it_was_made_from(store):
    ann = enrol(store, "Ann")
    made = [store.embeddings.load("m").entries[0]._replace(packed=b"v")]
    store.embeddings.save("m", made)
    store.remove_passes(ann.id, [store.add_passes(ann.id, [noise_pass(1)])[0]])
    store.embeddings.save("m", made)
    assert store.embeddings.load("m").entries[0].packed is None


def test_reads_go_on_during_another_threads_write(store):
    ann = enrol(store, "Ann")
    writing, finish = threading.Event(), threading.Event()

    def write_for_long():
        with store.transaction():
            store.rename(ann.id, "Anne")
            writing.set()
            finish.wait(60)

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write_for_long)
        writing.wait()
        (entry,) = store.embeddings.load("m").entries
        store.embeddings.save("m", [entry._replace(packed=b"v")], wait=False)
        with Store.open(store.home) as fresh:
            assert names(fresh) == ["Ann"]
        with pytest.raises(GalleryBusy), store.db.writing(wait_s=0):
            pass
        assert not writer.done()
        finish.set()
    assert names(store) == ["Anne"]


def test_processes_that_race_to_a_new_home_share_one_gallery(home):
    code = (
        "import sys; from treadid.gallery.store import Store; Store.open().add_person(sys.argv[1])"
    )
    racers = [subprocess.Popen([sys.executable, "-c", code, name]) for name in "abc"]
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    with Store.open(home) as store:
        assert names(store) == ["a", "b", "c"]


def test_a_model_replaces_the_one_before(store):
    for model, blobs in ((b"first", 1), (b"second", 1), (None, 0)):
        store.scoring.set_model(model)
        assert store.scoring.model() == model
        assert store.db.value("SELECT count(*) FROM blobs") == blobs


def test_an_export_holds_nobody_elses_data(store):
    ann, bob = enrol(store, "Ann", 1), enrol(store, "Bob", 2)
    store.events.append(match(ann, noise_pass(3)), keep_steps=True)
    mistake = store.events.append(match(ann, noise_pass(4)), keep_steps=True)
    store.events.review(mistake.id, bob.id)
    export = personal_data(store, ann.id)
    loads = export["passes"][0]["steps"][0]["loads"]
    np.testing.assert_allclose(loads, noise_pass(1).steps[0].loads, atol=1e-4)
    assert [event["walk"] is None for event in export["events"]] == [True, False]
    assert "Bob" not in json.dumps(export)
    assert bob.id not in json.dumps(export)


def test_the_store_imports_nothing_heavy():
    code = "import sys, treadid.gallery.store, treadid.site; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"cryptography", "psycopg", "onnxruntime"}.intersection(modules)


def test_verifying_finds_damage_to_a_page_that_is_cached(store, home):
    enrol(store, "Ann")
    root = store.db.value("SELECT rootpage FROM sqlite_schema WHERE name = 'people'")
    store.checkpoint()
    store.verify()
    assert names(store) == ["Ann"]
    damage_page(home / "gallery.db", root - 1)
    with pytest.raises(GalleryUnreadable):
        store.verify()


def test_a_keyed_hash_depends_on_the_label_and_the_gallery_alone(store, home, tmp_path):
    with Store.open(home) as same, Store.open(tmp_path / "other") as other:
        assert same.keyed_hash("a") == store.keyed_hash("a")
        assert len({store.keyed_hash("a"), store.keyed_hash("b"), other.keyed_hash("a")}) == 3


def test_no_other_package_reaches_the_stores_database_or_facts():
    """The import contracts keep out the private modules, but cannot see attributes."""
    source = ROOT / "edge" / "treadid"
    reaching = {
        path.relative_to(source).parts[0]
        for path in source.rglob("*.py")
        if re.search(r"\.db\.|store\.(db|facts)\b", path.read_text())
    }
    assert reaching == {"gallery"}
