"""Consent, and the copy of their data that a person can ask for."""

import json

import pytest

from testbed.gallery import enrol, match, noise_pass, pieces, still_there, ways_to
from testbed.harness import invoke, invoke_json
from treadid import Gallery
from treadid.errors import GalleryError
from treadid.gait.analysis import analyse
from treadid.simulator import Walker


def enroll(home, seed, **options):
    with Gallery(home) as gallery:
        gallery.enroll("Ann", analyse(Walker(1).walk(seed)).passes, **options)


def test_a_consent_that_nobody_stated_is_not_recorded(home):
    enroll(home, 1)
    invoke_json("people", "add", "Bob")
    assert [line["consent"] for line in invoke_json("people", "list")] == ["not stated"] * 2


def test_enrolling_again_keeps_the_first_note(store, home):
    for seed, consent in enumerate(("form 12", None, "said so at the desk", "form 12")):
        enroll(home, seed, **({"consent": consent} if consent else {}))
    assert store.named("Ann").consent == "form 12; said so at the desk"


def test_ceasing_to_learn_someone_erases_what_was_learnt(store):
    invoke_json("people", "add", "Ann", "--learn")
    store.add_passes(store.named("Ann").id, [noise_pass(1)], "confirmed")
    invoke_json("people", "card-only", "Ann")
    assert store.named("Ann").passes == 0


def test_a_withdrawal_leaves_no_step_but_keeps_the_member(store, home):
    ann = enrol(store, "Ann", 1)
    store.cards.add(ann.id, "5")
    store.events.append(match(ann, noise_pass(2)), keep_steps=True)
    store.embeddings.save(
        "m", [store.embeddings.load("m").entries[0]._replace(packed=b"her template")]
    )
    marks = [*pieces(noise_pass(1)), *pieces(noise_pass(2)), b"her template"]
    ways = ways_to(store, marks)
    assert invoke("people", "consent", "Ann", "--withdraw").exit_code == 2
    invoke_json("people", "consent", "Ann", "--withdraw", "--yes")
    assert still_there(home, ways) == []
    assert (store.cards.holder("5").card_only, len(store.events.page())) == (True, 1)


def test_after_a_withdrawal_only_a_stated_consent_enrols(store, home):
    store.withdraw_consent(enrol(store, "Ann").id)
    with pytest.raises(GalleryError, match="has not agreed"):
        enroll(home, 1)
    enroll(home, 1, consent="a new form")
    assert (store.named("Ann").agreed, store.named("Ann").passes) == (True, 1)


def test_card_only_for_someone_enrolled_can_be_undone(store):
    enrol(store, "Ann")
    assert "walks are kept" in invoke("people", "card-only", "Ann").stderr
    assert invoke_json("people", "card-only", "Ann", "--undo")[0]["passes"] == 1


@pytest.mark.parametrize("existed", [False, True])
def test_an_export_is_private(store, tmp_path, existed):
    out = tmp_path / "ann.json"
    if existed:
        out.touch(0o644)
    enrol(store, "Ann")
    invoke_json("people", "export", "Ann", "--out", out)
    assert (out.stat().st_mode & 0o777, json.loads(out.read_text())["person"]) == (0o600, "Ann")


def test_an_export_is_audited(store, tmp_path):
    enrol(store, "Ann")
    invoke_json("people", "export", "Ann", "--out", tmp_path / "ann.json")
    assert [(entry.action, entry.person) for entry in store.audit.page(limit=1)] == [
        ("exported", "Ann")
    ]
