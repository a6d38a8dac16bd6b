"""From a walk on the serial port to the relay's pin."""

import resource
import shutil
from dataclasses import replace

import pytest

from testbed.gallery import PASSPHRASE, damage_page
from testbed.harness import invoke_json, wait_until
from testbed.service import ADA, ARMED, BEN, RELAY_PIN, STRANGER, switched_on, walk_of
from treadid.errors import GalleryError
from treadid.gallery.store import Store
from treadid.service.doorkeeper import LOCKED_OUT, NobodyClaimed

TWO_FACTOR = ARMED | {"two_factor": True, "claim_window_s": 60}


def test_a_match_pulses_the_relay_once_and_it_goes_off_by_itself(start, pins):
    rig = start(door=ARMED | {"pulse_s": 0.05})
    event = rig.cross(ADA, plates=4)
    wait_until(lambda: len(rig.decisions) > 1)
    assert (event["person"], event["door"]) == ("Ada", "opened")
    wait_until(lambda: switched_on(RELAY_PIN) and not pins.pin(RELAY_PIN).state)
    assert rig.cross(STRANGER)["door"] == "no_match"  # her later passes made no event
    assert switched_on(RELAY_PIN) == 1


@pytest.mark.parametrize(
    ("door", "walker", "options", "outcome"),
    [
        ({"trial": True}, ADA, {}, "would_open"),
        ({"open_on_simulated": False}, ADA, {}, "simulated"),
        ({}, ADA, {"direction": "-y"}, "wrong_way"),
        ({}, STRANGER, {}, "no_match"),
    ],
)
def test_the_relay_stays_off_and_the_log_says_why(start, door, walker, options, outcome):
    rig = start(door=ARMED | door)
    assert rig.cross(walker, **options)["door"] == outcome
    assert [event.action for event in rig.store.events.page()] == [outcome]
    rig.close()
    assert switched_on(RELAY_PIN) == 0


def test_the_match_light_is_for_an_opening_and_not_for_a_name(start):
    rig = start(door=ARMED | {"match_light_pin": 22, "unknown_light_pin": 23})
    rig.store.set_allowed_in(rig.store.named("Ben").id, False)
    assert rig.cross(BEN)["decision"] == "match"
    wait_until(lambda: switched_on(23))
    assert switched_on(22) == 0
    rig.cross(ADA)
    wait_until(lambda: switched_on(22))


@pytest.mark.slow
def test_changes_on_the_command_line_take_effect_at_once(start):
    rig = start(door=ARMED)
    invoke_json("people", "rename", "Ada", "Ada L.")
    assert rig.cross(ADA)["person"] == "Ada L."
    rig.store.set_allowed_in(rig.store.named("Ada L.").id, False)
    assert rig.cross(ADA)["door"] == "not_allowed"
    invoke_json("people", "forget", "Ben", "--yes")
    event = rig.cross(BEN)
    assert (event["decision"], event["person"], event["door"]) == ("unknown", None, "no_match")


@pytest.mark.slow
def test_a_lockout_outlasts_a_restart_and_yields_to_a_card(start):
    door = ARMED | {"lockout_unknowns": 2, "claim_window_s": 60}
    rig = start(door=door)
    doors = [rig.cross(walker)["door"] for walker in (STRANGER, STRANGER, ADA)]
    assert doors == ["no_match", "no_match", "locked_out"]
    rig.close()

    rig = start(door=door)
    assert rig.cross(ADA)["door"] == "locked_out"
    assert switched_on(RELAY_PIN) == 0
    rig.service.doorkeeper.claim("Ada")
    assert rig.next_message("event")["door"] == "opened"
    rig.service.doorkeeper.end_lockouts()
    assert rig.cross(BEN)["door"] == "opened"
    wait_until(lambda: rig.store.secrets.get(LOCKED_OUT) is None)


@pytest.mark.slow
def test_a_claim_opens_once_for_its_own_walker_whose_template_gains_the_pass(start):
    rig = start(door=TWO_FACTOR, reader={"place": "before_floor"})
    rig.service.doorkeeper.claim("ada")
    assert rig.cross(BEN)["door"] == "needs_claim"
    assert switched_on(RELAY_PIN) == 0
    event = rig.cross(ADA)
    assert (event["person"], event["claimed"], event["door"]) == ("Ada", "Ada", "opened")
    assert rig.cross(ADA)["door"] == "needs_claim"
    origins = [stored.origin for stored in rig.store.passes(event["person_id"])]
    assert origins == ["enrolled"] * 3 + ["confirmed"]


def test_the_card_may_follow_the_walk_but_a_walk_tries_one_card(start):
    rig = start(door=TWO_FACTOR, reader={"place": "at_door"})
    for walker, name, door in ((BEN, "Ben", "opened"), (STRANGER, "Ada", "claim_mismatch")):
        rig.cross_and_wait(walker)
        rig.service.doorkeeper.claim(name)
        assert rig.next_message("event")["door"] == door
    rig.service.doorkeeper.claim("Ada")
    assert rig.next_message("event")["door"] == "no_walk"
    assert [event.claimed for event in rig.store.events.page()] == ["Ada", "Ada", "Ben"]


def test_what_still_waits_is_logged_when_the_service_stops(start):
    rig = start(door=TWO_FACTOR)
    rig.cross_and_wait(BEN)
    rig.service.doorkeeper.claim("Ada")
    rig.close()
    with Store.open(rig.store.home) as store:
        logged = {(event.claimed, event.person, event.action) for event in store.events.page()}
    assert logged == {("Ada", None, "no_walk"), (None, "Ben", "needs_claim")}


def test_the_first_of_a_queue_gets_in_and_someone_who_has_left_does_not(start):
    rig = start(door=TWO_FACTOR, reader={"place": "at_door"})
    rig.cross_and_wait(ADA)
    rig.cross_and_wait(BEN)
    rig.service.doorkeeper.claim("Ada")
    assert rig.next_message("event")["door"] == "opened"
    doors = {rig.cross(BEN, direction="-y")["door"], rig.next_message("event")["door"]}
    assert doors == {"wrong_way", "needs_claim"}
    rig.service.doorkeeper.claim("Ben")
    assert rig.next_message("event")["door"] == "no_walk"


def test_a_suspended_person_s_tries_lock_nobody_out(start):
    rig = start(door=ARMED | {"lockout_unknowns": 2})
    rig.store.set_suspended(rig.store.named("Ben").id, True)
    doors = [rig.cross(walker)["door"] for walker in (BEN, BEN, ADA)]
    assert doors == ["no_match", "no_match", "opened"]


def test_an_older_backup_on_a_blank_device_opens_nothing_until_it_is_confirmed(
    start, home, tmp_path
):
    (tmp_path / "passphrase").write_text(PASSPHRASE)
    backup = (tmp_path / "door.backup", "--passphrase-file", tmp_path / "passphrase")
    invoke_json("backup", *backup)
    shutil.rmtree(home)
    invoke_json("restore", *backup)
    rig = start(door=ARMED)
    assert (rig.cross(ADA)["door"], switched_on(RELAY_PIN)) == ("would_open", 0)
    assert "restore --confirm" in " ".join(rig.service.introduction())
    invoke_json("restore", "--confirm")
    assert rig.cross(ADA)["door"] == "opened"


@pytest.mark.slow
def test_a_card_that_strangers_keep_trying_is_locked_out_and_no_other(start):
    def arrive(walker, name):
        rig.service.doorkeeper.claim(name)
        return rig.cross(walker)["door"]

    rig = start(door=TWO_FACTOR | {"lockout_unknowns": 2})
    doors = [arrive(walker, "Ada") for walker in (STRANGER, STRANGER, ADA)]
    assert doors == ["claim_mismatch", "claim_mismatch", "locked_out"]
    assert arrive(BEN, "Ben") == "opened"
    assert rig.store.named("Ada").passes == 3
    rig.service.doorkeeper.end_lockouts()
    assert arrive(ADA, "Ada") == "opened"


def test_a_claim_does_not_pass_to_whoever_takes_over_the_name(start):
    rig = start(door=TWO_FACTOR, reader={"place": "before_floor"})
    rig.service.doorkeeper.claim("Ada")
    for old, new in (("Ada", "Ada L."), ("Ben", "Ada")):
        rig.store.rename(rig.store.named(old).id, new)
    assert rig.cross(BEN)["door"] == "needs_claim"


def test_a_claim_expires(start):
    rig = start(door=TWO_FACTOR | {"claim_window_s": 1e-6})
    rig.service.doorkeeper.claim("Ada")
    assert rig.next_message("event")["door"] == "no_walk"
    assert rig.cross(ADA)["door"] == "needs_claim"
    with pytest.raises(NobodyClaimed):
        rig.service.doorkeeper.claim("Nobody")
    assert rig.next_message("event")["door"] == "unknown_card"


def test_a_simulated_walk_cannot_join_a_template_by_card(start):
    rig = start(door=TWO_FACTOR | {"open_on_simulated": False})
    rig.service.doorkeeper.claim("Ada")
    assert rig.cross(ADA)["door"] == "simulated"
    rig.cross(BEN, direction="-y")  # the doorkeeper has finished with Ada
    assert rig.store.named("Ada").passes == 3


@pytest.mark.parametrize("keep", [False, True])
def test_unknown_walkers_steps_are_kept_only_on_request(start, keep):
    rig = start(log={"keep_unknown_steps": keep})
    assert (rig.store.events.passes(rig.cross(STRANGER)["id"]) != []) == keep


def test_a_busy_gallery_delays_no_decision(start):
    rig = start()
    with rig.store.transaction():
        for walker in (ADA, BEN):
            rig.bridge.play(walk_of(walker))
        wait_until(lambda: len(rig.decisions) == 2)
    assert [rig.next_message("event")["person"] for _ in range(2)] == ["Ada", "Ben"]


def test_a_source_that_reports_a_fault_opens_nothing(start):
    rig = start(door=ARMED)
    rig.service.acquisition.health.report("adc", "an ADC does not answer")
    assert (rig.cross(ADA)["door"], switched_on(RELAY_PIN)) == ("fault", 0)


def test_plates_whose_shear_channels_die_name_nobody_and_shut_the_door(start):
    rig = start(door=ARMED)
    walk = walk_of(ADA)
    for _ in range(2):
        rig.bridge.play(replace(walk, loads=walk.loads * [0, 0, 1, 1, 1, 1]))
        event = rig.next_message("event")
        assert event["person"] is None
    assert (event["door"], switched_on(RELAY_PIN)) == ("fault", 0)
    assert "source" in rig.service.faults.current()


@pytest.mark.slow
def test_a_walk_during_a_fault_is_neither_learnt_nor_kept_for_a_later_card(start):
    rig = start(door=TWO_FACTOR)
    rig.service.acquisition.health.report("adc", "an ADC does not answer")
    wait_until(rig.service.faults.current)
    rig.service.doorkeeper.claim("Ada")
    assert rig.next_message("event")["door"] == "fault"
    assert [rig.cross(ADA)["door"] for _ in range(2)] == ["fault"] * 2
    rig.service.acquisition.health.report("adc", None)
    wait_until(lambda: not rig.service.faults.current())
    rig.service.doorkeeper.claim("Ada")
    assert rig.cross(STRANGER)["door"] == "claim_mismatch"
    assert (rig.store.named("Ada").passes, switched_on(RELAY_PIN)) == (3, 0)


@pytest.mark.parametrize("late", [[True], [False, True]], ids=["outcome", "commit"])
def test_a_late_outcome_or_commit_opens_nothing_and_the_log_says_so(start, monkeypatch, late):
    answers = iter(late)
    monkeypatch.setattr("treadid.door.rules.is_late", lambda delay_s: next(answers))
    rig = start(door=ARMED)
    assert (rig.cross(ADA)["door"], switched_on(RELAY_PIN)) == ("too_late", 0)
    assert [event.action for event in rig.store.events.page()] == ["too_late"]


def test_a_disk_that_takes_no_more_shuts_the_door_until_it_does(start, home, caplog):
    rig = start(door=ARMED)
    rig.cross(BEN, direction="-y")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((home / "gallery.db-wal").stat().st_size, before[1]))
    try:
        event = rig.cross(ADA)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (event["person"], event["door"], switched_on(RELAY_PIN)) == ("Ada", "fault", 0)
    assert "is full" in rig.service.faults.current()["log"]
    assert "is full" in caplog.text
    assert rig.service.drops["log"] == 1

    assert rig.cross(ADA)["door"] == "opened"
    assert rig.service.faults.current() == {}


def test_damage_anywhere_in_the_gallery_shuts_the_door(start, home):
    damage_page(home / "gallery.db", (home / "gallery.db").stat().st_size // 4096 - 20)  # of steps
    rig = start(door=ARMED)
    assert "is damaged" in wait_until(rig.service.faults.current)["integrity"]
    assert (rig.cross(ADA)["door"], switched_on(RELAY_PIN)) == ("fault", 0)


def test_a_gallery_that_vanishes_names_nobody_and_the_service_goes_on(start, home):
    rig = start(door=ARMED)
    (home / "gallery.db").unlink()
    for _ in range(2):
        event = rig.cross(ADA)
        assert (event["person"], event["reason"], event["door"]) == (None, "gallery_fault", "fault")
    assert "was removed" in rig.service.faults.current()["gallery"]
    assert switched_on(RELAY_PIN) == 0


def test_an_unreadable_gallery_stops_the_start_with_the_relay_off(start, home, pins):
    damage_page(home / "gallery.db", 0)
    pins.pin(RELAY_PIN).output_with_state(True)
    with pytest.raises(GalleryError, match="damaged"):
        start(door=ARMED)
    assert not pins.pin(RELAY_PIN).state
