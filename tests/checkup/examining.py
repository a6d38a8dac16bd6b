"""Runs `doctor`'s examination on readings, without a port."""

import pytest

from testbed.floors import Played
from treadid.checkup.examination import Examination


def examined(*stretches):
    """Return the findings on plates, given pairs of a converter and its readings."""
    source = Played()
    for converter, counts in stretches:
        source.queue(converter, counts)
    examination = Examination(source, 120)
    with pytest.raises(KeyboardInterrupt):
        list(examination.listen())
    return [finding for finding in examination.findings() if finding.plate]


def problems_after(rewire, stretches):
    """Spoil each stretch's readings, and return the problems' details by check and plate."""
    for _, counts in stretches:
        rewire(counts)
    found = [each for each in examined(*stretches) if each.status == "problem"]
    return {(each.check, each.plate): each.detail for each in found}
