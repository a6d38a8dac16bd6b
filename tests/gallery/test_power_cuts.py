from collections import Counter

import pytest

from testbed.harness import require_tool
from testbed.power_cuts.trial import Trial
from treadid.errors import GalleryError


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    require_tool("cc")
    return Trial(tmp_path_factory.mktemp("power").resolve(), seed=1)


@pytest.mark.slow
def test_power_cuts_lose_nothing_acknowledged_and_bring_nobody_back(trial):
    kinds = Counter(trial.cut(144))
    assert kinds.keys() >= {"migrate", "enrol", "forget", "log", "back up", "restore"}
    assert kinds.total() == 144


def test_a_disk_that_only_pretends_to_sync_is_found_out(trial):
    with pytest.raises((AssertionError, GalleryError)):
        list(trial.cut(144, syncs_work=False))
