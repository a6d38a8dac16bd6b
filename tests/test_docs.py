"""The docs name files that exist."""

import re

from testbed.harness import ROOT

SOURCE_FILE = re.compile(r"`([\w/]+\.(?:py|c|h|js|svg|sql))`")


def test_every_source_file_that_the_docs_name_exists():
    folders = (
        "benchmarks",
        "csrc",
        "edge",
        "examples",
        "export",
        "hw",
        "testbed",
        "tests",
        "training",
    )
    files = [str(path) for folder in folders for path in (ROOT / folder).rglob("*.*")]
    named = {
        (page.name, name)
        for page in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
        for name in SOURCE_FILE.findall(page.read_text())
    }
    assert ("architecture.md", "door/rules.py") in named
    missing = [pair for pair in named if not any(file.endswith(f"/{pair[1]}") for file in files)]
    assert sorted(missing) == []
