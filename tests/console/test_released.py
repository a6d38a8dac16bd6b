import json
import sys

import pytest

from tests.console.conversation import RECORDED, Conversation, converse
from tests.released.summary import as_far_as

pytestmark = pytest.mark.slow

# CHANGELOG.md has the upgrade step for each.
REMOVED = ("20: GET rates?weeks=2 null", "35: DELETE lockout null")
METRICS = "GET /metrics null"
REMOVED_METRIC = "treadid_door_verdicts_total{'verdict': 'already_opened'}"


def test_every_route_parameter_and_key_of_release_0_1_answers_as_it_did(tmp_path):
    then, now = json.loads(RECORDED.read_text()), converse(sys.executable, tmp_path)
    assert now.keys() == then.keys()
    for label in REMOVED:
        del then[label]
        assert now[label][0] == 404
    (metrics,) = (note[1] for label, note in then.items() if label.endswith(METRICS))
    del metrics[REMOVED_METRIC]
    for label, note in then.items():
        assert as_far_as(note, now[label]) == note, label


def test_the_later_routes_work_on_what_release_0_1_stored(tmp_path):
    notes = converse(sys.executable, tmp_path, Conversation.hold_later)
    assert {label: note for label, note in notes.items() if note[0] >= 300} == {}
    *_, merged, withdrawn, agreed, _, audit = (answer for _, answer in notes.values())
    assert (merged["member_id"], merged["allowed_in"], merged["cards"]) == ("1042", False, 0)
    assert merged["passes"] > withdrawn["passes"] == 0
    assert agreed["agreed"]
    assert [entry["action"] for entry in audit["entries"]] == ["upgraded"]
