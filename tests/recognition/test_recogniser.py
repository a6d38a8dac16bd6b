import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from tests.recognition.walkers import NAMES, STRANGER, lone, pass_of, passes_of, verify
from treadid import Gallery
from treadid.errors import DuplicateWalker, GalleryError, ModelError
from treadid.gait.step import Rejection
from treadid.gallery.store import Store
from treadid.recognition.recogniser import Recogniser
from treadid.recognition.roster import stamp_of


def test_names_the_enrolled_and_not_a_stranger(recogniser):
    assert [recogniser.identify(pass_of(number, 9)).person for number in range(3)] == NAMES
    stranger = recogniser.identify(pass_of(STRANGER, 9), candidates=5)
    assert (stranger.decision, stranger.reason) == ("unknown", "below_threshold")
    assert stranger.person is stranger.person_id is None
    scores = [candidate.score for candidate in stranger.candidates]
    assert len(scores) == 3
    assert scores == sorted(scores, reverse=True)
    assert stranger.score == scores[0] < stranger.threshold


def test_an_empty_gallery_knows_nobody(home):
    with Recogniser.open(home) as recogniser:
        decision = recogniser.identify(pass_of(0, 9))
    assert (decision.decision, decision.reason) == ("unknown", "nobody_enrolled")


def test_a_rejection_has_no_score(recogniser):
    decision = recogniser.identify(Rejection("partial_foot"))
    assert (decision.decision, decision.score, decision.reason) == (
        "rejected",
        None,
        "partial_foot",
    )


def test_a_pass_without_a_whole_step_is_rejected(recogniser):
    pass_ = pass_of(0, 9)
    steps = tuple(replace(step, seen=(0, 0.9), whole_stance_s=0.7) for step in pass_.steps)
    decision = recogniser.identify(replace(pass_, steps=steps))
    assert (decision.decision, decision.reason) == ("rejected", "too_little_seen")


def test_the_threshold_follows_the_setting_and_the_gallery(recogniser):
    walk = pass_of(0, 9)
    usual = recogniser.identify(walk).threshold
    assert Recogniser(recogniser.store, 0.1).identify(walk).threshold > usual
    assert verify(recogniser, "Ada", walk).threshold < usual


@pytest.mark.parametrize("index", [0, 1])
def test_a_lone_step_is_decided_at_its_own_threshold(recogniser, index):
    decision = recogniser.identify(lone(pass_of(1, 9), index))
    assert (decision.person, decision.steps) == ("Ben", 1)
    assert decision.threshold != recogniser.identify(pass_of(1, 9)).threshold


def test_people_enrolled_with_lone_steps_are_found_by_one_step_or_two(recogniser):
    steps = [lone(walk, index) for walk in passes_of(STRANGER) for index in (0, 1)]
    recogniser.enroll("Di", steps)
    assert recogniser.identify(lone(pass_of(STRANGER, 9))).person == "Di"
    assert recogniser.identify(pass_of(STRANGER, 9)).person == "Di"


def test_two_close_candidates_give_unknown(recogniser):
    with pytest.raises(DuplicateWalker, match="'Ada'"):
        recogniser.enroll("Twin", passes_of(0))
    assert recogniser.store.find("Twin") is None
    assert recogniser.enroll("Twin", passes_of(0), force=True).looks_like == "Ada"
    decision = recogniser.identify(pass_of(0, 9))
    assert (decision.person, decision.reason) == (None, "ambiguous")


def test_verify_names_only_the_person_claimed(recogniser):
    assert verify(recogniser, "ada", pass_of(0, 9)).person == "Ada"
    assert verify(recogniser, "Ada", pass_of(2, 9)).decision == "unknown"
    with Gallery() as gallery, pytest.raises(GalleryError, match="nobody is called"):
        gallery.verify("Zed", pass_of(0, 9))


def test_a_claim_that_reaches_its_threshold_fails_if_another_member_fits_better(recogniser):
    recogniser.enroll("Twin", [pass_of(0, seed) for seed in (7, 8, 9)], force=True)
    twin, ada = (verify(recogniser, name, pass_of(0, 9)) for name in ("Twin", "Ada"))
    assert twin.score > ada.score > ada.threshold
    assert (twin.person, ada.person, ada.reason) == ("Twin", None, "closer_to_another")


def test_threads_that_share_a_recogniser_get_the_same_scores(recogniser, request):
    request.addfinalizer(partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(1e-6)  # so that the threads take turns in the middle of a search
    passes = [pass_of(number, 9) for number in range(3)]
    alone = [recogniser.identify(pass_) for pass_ in passes]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(recogniser.identify, passes * 300)) == alone * 300


def test_follows_changes_made_elsewhere(recogniser, home):
    walk = pass_of(0, 9)
    ada = recogniser.identify(walk).person_id
    with Store.open(home) as other:
        other.rename(ada, "Ava")
        assert recogniser.identify(walk).person == "Ava"
        other.set_suspended(ada, True)
        assert recogniser.identify(walk).reason == "suspended"
        assert verify(recogniser, "Ava", walk).person is None
        other.forget(ada)
    assert {c.person for c in recogniser.identify(walk, 5).candidates} == {"Ben", "Cy"}


def test_a_file_that_is_no_model_changes_nothing(recogniser, tmp_path):
    (tmp_path / "notes.onnx").write_text("not a model")
    with pytest.raises(ModelError, match="not an ONNX model"):
        recogniser.use_model(tmp_path / "notes.onnx")
    assert recogniser.identify(pass_of(0, 9)).person == "Ada"


def test_steps_that_embed_to_nan_spoil_nothing(recogniser):
    walk = pass_of(0, 9)
    steps = tuple(replace(step, loads=np.full_like(step.loads, np.nan)) for step in walk.steps)
    damaged = replace(walk, steps=steps)
    recogniser.store.add_passes(recogniser.store.add_person("Di").id, [damaged])
    assert recogniser.identify(walk).person == "Ada"
    assert recogniser.identify(damaged).reason == "unreadable"


def test_templates_of_another_format_are_made_again(recogniser, home, monkeypatch):
    recogniser.identify(pass_of(0, 9))
    templates, stamp = recogniser.store.embeddings, stamp_of(recogniser.model)
    templates.save(stamp, [e._replace(packed=e.packed[6:]) for e in templates.load(stamp).entries])
    monkeypatch.setattr("treadid.recognition.roster.CACHE_FORMAT", "another")
    with Recogniser.open(home) as later:
        assert later.identify(pass_of(0, 9)).person == "Ada"
