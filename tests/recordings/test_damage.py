"""Whatever the bytes, a reader returns a sound recording or one line that names the file."""

import functools
import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed import writers
from testbed.harness import invoke
from treadid.errors import RecordingError
from treadid.gait.analysis import analyse
from treadid.recordings import limits, read_recording
from treadid.recordings.formats import tread

pytestmark = pytest.mark.filterwarnings("error")

FORMATS = ["c3d", "native", "vicon", "qualisys", "bioware", "amti", "opensim", "cortex", "table"]
FORMATS += ["visual3d", "dflow", "file_a_plate"]
TOKENS = [b"", b"\0", b"\n", b"\t", b",", b";", b'"', b"-", b".", b"1e308", b"nan", b"\xff\x7f"]
# Most damage lands on the header, where it can do most harm.
places = st.one_of(st.integers(0, 24), st.integers(0, 1300), st.integers(0, 30_000))
damage = st.tuples(places, st.integers(0, 6), st.sampled_from(TOKENS) | st.binary(max_size=4))


@pytest.fixture(scope="module")
def files_of(tmp_path_factory):
    whole = writers.walk()
    walk = replace(whole, loads=whole.loads[150:700:2])

    @functools.cache
    def files(name):
        if name == "native":
            path = tmp_path_factory.mktemp("native") / "walk.tread"
            tread.write_recording(path, walk)
            return {path.name: path.read_bytes()}
        written = getattr(writers, name)(walk)
        return {
            key: text.encode() if isinstance(text, str) else text for key, text in written.items()
        }

    return files


def damaged(content, edits, keep_length):
    content = bytearray(content)
    for place, removed, inserted in edits:
        content[place : place + (len(inserted) if keep_length else removed)] = inserted
    return bytes(content)


def refusal(path):
    """Return the message, or None after checking the recording and finding its steps."""
    try:
        recording = read_recording(path)
    except RecordingError as error:
        message = str(error)
    else:
        assert recording.loads.shape[1:] == (len(recording.layout.plates), 6)
        assert not np.isinf(recording.loads).any()
        analyse(recording)
        return None
    assert message.startswith(f"{path}: ")
    assert "\n" not in message
    return message


@pytest.mark.parametrize("name", FORMATS)
@given(
    edits=st.lists(damage, min_size=1, max_size=6),
    keep_length=st.booleans(),
    cut=st.none() | st.none() | places,
)
def test_damaged_bytes_never_crash_a_reader(
    files_of, tmp_path_factory, name, edits, keep_length, cut
):
    files = {key: damaged(text, edits, keep_length)[:cut] for key, text in files_of(name).items()}
    message = refusal(writers.save(tmp_path_factory.mktemp("damage"), files))
    assert "Private" not in (message or "")


@pytest.mark.parametrize("name", sorted(set(FORMATS) - {"native"}))
def test_a_truncated_file_is_refused(files_of, tmp_path, name):
    def halved(content):
        return content[: content.index(b"\n", len(content) // 2) + 12]

    files = {key: halved(content) for key, content in files_of(name).items()}
    assert "truncated" in refusal(writers.save(tmp_path, files))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"Dear colleague,\nhere is the walk.\n", "not a force recording"),
        (b"PK\x03\x04\x14\x00\x00\x00", "not a whole workbook"),
        ("time,Fx,Fy,Fz\n0,1,2,3\n".encode("utf-16-le"), "save it as CSV (UTF-8)"),
    ],
)
def test_the_command_gives_one_line_and_exit_1(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "walk.csv").write_bytes(content)
    result = invoke("inspect", tmp_path / "walk.csv")
    assert result.exit_code == 1
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_a_pipe_is_refused_rather_than_waited_on(tmp_path):
    os.mkfifo(tmp_path / "walk.c3d")
    assert "not a file" in refusal(tmp_path / "walk.c3d")


def test_a_file_over_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "walk.c3d").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    assert "limit is 8 GiB" in refusal(tmp_path / "walk.c3d")


@pytest.mark.parametrize("name", FORMATS)
def test_every_reader_keeps_the_length_limit(files_of, tmp_path, monkeypatch, name):
    path = writers.save(tmp_path, files_of(name))
    assert refusal(path) is None
    monkeypatch.setattr(limits, "MAX_PLATE_SAMPLES", 500)
    assert "limit is 500" in refusal(path)
