import json
import sys

from tests.console.conversation import RECORDED, converse
from tests.released.summary import as_far_as

# CHANGELOG.md has the upgrade step for each.
REMOVED = ("20: GET rates?weeks=2 null", "35: DELETE lockout null")


def test_every_route_parameter_and_key_of_release_0_1_answers_as_it_did(tmp_path):
    then, now = json.loads(RECORDED.read_text()), converse(sys.executable, tmp_path)
    assert now.keys() == then.keys()
    for label in REMOVED:
        del then[label]
        assert now[label][0] == 404
    for label, note in then.items():
        assert as_far_as(note, now[label]) == note, label
