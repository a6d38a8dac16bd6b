import subprocess
import sys

import pytest

import treadid
from tests.recognition.walkers import recorded, walker
from treadid.simulator import Bridge


def test_from_enrolment_to_forgetting(tmp_path):
    files = [recorded(tmp_path, 0, seed) for seed in range(4)]
    with treadid.Gallery() as gallery:
        assert gallery.enroll("Ada", *files[:2]).passes == 2
        assert gallery.enroll("Ada", treadid.read_walks(files[2])).passes == 3
        gallery.rename("Ada", "Ava")
        assert gallery.people() == {"Ava": 3}
        assert [decision.person for decision in gallery.identify(str(files[3]))] == ["Ava"]
        assert [decision.decision for decision in gallery.verify("Ava", files[3])] == ["match"]
        gallery.forget("Ava")
        assert gallery.identify(files[3])[0].decision == "unknown"
        with pytest.raises(treadid.RecordingError, match=r"absent\.c3d"):
            gallery.identify("absent.c3d")


def test_follows_a_live_source(tmp_path):
    with treadid.Gallery() as gallery, Bridge(tmp_path / "port", speed=20) as bridge:
        gallery.enroll("Ada", *(recorded(tmp_path, 0, seed) for seed in range(3)))
        bridge.play(walker(0).walk(9))
        decision = next(gallery.follow(treadid.live_walks(str(bridge.link))))
    assert (decision.person, decision.simulated) == ("Ada", True)


def test_every_public_name_exists():
    assert [name for name in treadid.__all__ if not hasattr(treadid, name)] == []


@pytest.mark.slow
def test_the_device_runtime_imports_nothing_from_training():
    program = """
import importlib, pkgutil, sys, treadid
for module in pkgutil.walk_packages(treadid.__path__, "treadid."):
    if module.name != "treadid.__main__":
        importlib.import_module(module.name)
print(sorted({"torch", "scipy", "onnx", "treadid_training", "treadid_export"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
