import re

from treadid.core._native import lib
from treadid.gait import limits

UNIT = re.compile(r"_(N|NM|M|S|MS|HZ|SHARE|RATIOS?|COSINE|WINDOWS|SLICES|COUNTS|STEPS)$")
IN_C = {name for name in dir(lib) if name.isupper() and not name.startswith("TID_")}
IN_PYTHON = {name for name in vars(limits) if name.isupper()}


def test_no_limit_is_set_in_both_languages():
    assert "COP_TRIM_SHARE" in IN_C
    assert "PAUSE_S" in IN_PYTHON
    assert not IN_C & IN_PYTHON


def test_every_limit_ends_in_its_unit():
    assert [name for name in IN_C | IN_PYTHON if not UNIT.search(name)] == []
