"""No file of the C core may depend on another that depends on it, by an include or by a call."""

import graphlib
import re
import subprocess

import pytest

from testbed.harness import ROOT, require_tool


def symbols(objects, option):
    """The names that `nm` lists for each object file."""
    command = [require_tool("nm"), "--extern-only", "--portability", option]
    listings = {path.stem: subprocess.check_output([*command, path], text=True) for path in objects}
    return {stem: re.findall(r"(?m)^\S+", listing) for stem, listing in listings.items()}


def dependencies(folder, build):
    """What each module includes or calls. A module is a source file and its header of that name."""
    needs = {path.stem: set() for path in folder.glob("*.[ch]")}
    for path in folder.glob("*.[ch]"):
        needs[path.stem].update(re.findall(r'#\s*include "(\w+)\.h"', path.read_text()))
    subprocess.run([require_tool("gcc"), "-c", *folder.glob("*.c")], cwd=build, check=True)
    objects = list(build.glob("*.o"))
    defined = symbols(objects, "--defined-only")
    owners = {name: stem for stem, names in defined.items() for name in names}
    for stem, names in symbols(objects, "--undefined-only").items():
        needs[stem].update(owners[name] for name in names if name in owners)
    return {stem: others - {stem} for stem, others in needs.items()}


@pytest.mark.slow
def test_the_core_has_no_circle(tmp_path):
    needs = dependencies(ROOT / "csrc", tmp_path)
    assert {"feet", "trail"} <= needs["separation"]
    graphlib.TopologicalSorter(needs).prepare()


@pytest.mark.parametrize(
    "way_back", ['#include "a.h"\nvoid b(void) {}', "void a(void);\nvoid b(void) { a(); }"]
)
def test_a_circle_is_found_by_its_includes_or_its_calls(tmp_path, way_back):
    (tmp_path / "a.h").write_text("void a(void);\n")
    (tmp_path / "a.c").write_text("void b(void);\nvoid a(void) { b(); }\n")
    (tmp_path / "b.c").write_text(way_back + "\n")
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(dependencies(tmp_path, tmp_path)).prepare()
