"""Every text format, as its program writes it and as a spreadsheet saves it."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from testbed import writers
from testbed.writers import assert_same_walk
from treadid.errors import RecordingError
from treadid.recordings import Guess, read_recording
from treadid.recordings.units import MOMENT_UNITS, unit_size

FORMATS = ["vicon", "qualisys", "bioware", "amti", "opensim", "cortex", "table"]
FORMATS += ["visual3d", "commented", "dflow", "file_a_plate"]


def resave(files, change):
    """Apply a change to each file's rows of cells; it returns the new text."""
    return {
        name: change([re.split("[,\t]", line) for line in text.splitlines()])
        for name, text in files.items()
    }


def edited(files, change):
    def apply(rows):
        change(rows)
        return writers.lines(rows, ",")

    return resave(files, apply)


def put(row, column, value):
    return lambda rows: rows[row].__setitem__(column, value)


def padded(rows, delimiter):
    width = max(map(len, rows)) + 1
    return writers.lines([row + [""] * (width - len(row)) for row in rows], delimiter)


def with_thousands(cell):
    return f"{float(cell):,.9f}" if re.fullmatch(r"-?\d{4,}\.\d+", cell) else cell


SPREADSHEETS = {
    "padded commas": lambda rows: padded(rows, ","),
    "tabs and CRLF": lambda rows: padded(rows, "\t").replace("\n", "\r\n"),
    "semicolons and decimal commas": lambda rows: padded(rows, ";").replace(".", ","),
    "quoted decimal commas": lambda rows: writers.lines(
        [[f'"{cell.replace(".", ",")}"' for cell in row] for row in rows], ","
    ),
    "thousands": lambda rows: padded([list(map(with_thousands, row)) for row in rows], ";"),
    "upper case and CR": lambda rows: padded(rows, ",").upper().replace("\n", "\r"),
    "lower case and spaces": lambda rows: writers.lines(rows, ", ").lower(),
    "title and blank rows": lambda rows: (
        "\ufeff" + padded([["Trial 7"], [], *rows[:300], [], *rows[300:], [], []], ";")
    ),
}


@pytest.mark.parametrize(
    "write",
    [
        *(getattr(writers, name) for name in FORMATS),
        partial(writers.qualisys, world=True),
        partial(writers.qualisys, named=False),
        partial(writers.amti, length_m=0.001),
        partial(writers.opensim, mm=1000),
        partial(writers.opensim, patterns=("ground_force_v", "ground_force_p", "ground_torque_")),
        partial(writers.opensim, patterns=("force_{}_v", "force_{}_p", "moment_{}_m")),
        partial(writers.opensim, patterns=("f{}_", "p{}_", "m{}_")),
        partial(writers.table, scales=(1, 1000)),
        partial(writers.table, scales=(-1, -1)),
        partial(writers.table, axes=writers.Y_UP),
        partial(writers.table, axes=writers.plate_axes(1.0)),
        partial(writers.table, axes=writers.plate_axes(1.0), scales=(-1, -1)),
    ],
)
def test_each_layout_gives_the_same_walk(walk, read, write):
    recording = read(write(walk))
    assert recording.layout.rate_hz == writers.RATE_HZ
    assert [plate.channels.has_cop for plate in recording.layout.plates] == [True, True]
    if "opensim" in str(write):
        # It has no plate centre to take moments about, so compare force and its path.
        curves, wanted = (writers.curves_of(r)[:, [0, 1, 2, 6, 7]] for r in (recording, walk))
        error = np.abs(curves - wanted).max(axis=(0, 2))
        np.testing.assert_array_less(error, [1, 1, 1, 0.005, 0.005])
    else:
        assert_same_walk(recording, walk)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("spreadsheet", SPREADSHEETS)
def test_a_spreadsheet_changes_nothing(walk, read, name, spreadsheet):
    files = getattr(writers, name)(walk)
    clean, resaved = read(files), read(resave(files, SPREADSHEETS[spreadsheet]))
    assert resaved.layout == clean.layout
    np.testing.assert_array_equal(resaved.loads, clean.loads)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_is_known_by_its_byte_order_mark(walk, read, name, encoding):
    files = getattr(writers, name)(walk)
    saved = {
        key: f"\ufeff{text}".replace("\n", "\r\n").encode(encoding) for key, text in files.items()
    }
    np.testing.assert_array_equal(read(saved).loads, read(files).loads)


@pytest.mark.parametrize("name", ["table", "vicon", "visual3d", "commented", "file_a_plate"])
def test_a_workbook_is_read_as_its_table(walk, tmp_path_factory, name):
    files = getattr(writers, name)(replace(walk, loads=walk.loads[200:600]))
    text, book = (
        read_recording(writers.save(tmp_path_factory.mktemp("saved"), saved))
        for saved in (files, writers.workbook(files, notes_first=True))
    )
    assert book.layout == text.layout
    np.testing.assert_array_equal(book.loads, text.loads)
    assert "The forces are read from the sheet 'Forces'." in book.notes


@pytest.mark.parametrize(
    "name",
    [
        "{q}{a}",
        "{q}{p}{A}",
        "FP{p}_{q}{a}",
        "FP{p}{q}{a}",
        "{q}{a}.{p}",
        "{side}{q}{a}",
        "{q}{a} ({side})",
        "Force Plate {p} {word} {A}",
        "{word}.{q}{a}{p}",
        "{p}:{q}{a}",
        "{q}{a}{side}",
        "{q}{a}FP{p}",
        "{A}-{word} {p}",
        "{q}{a}{p} (raw)",
        "{q}{a}_s{p}",
        "{q}{a} {side} ft",
        "{word} in {a} {p}",
    ],
)
def test_ways_to_name_columns(walk, read, name):
    np.testing.assert_allclose(read(writers.table(walk, name)).loads, walk.loads, atol=1e-3)


@pytest.mark.parametrize("style", ["{} ({})", "{} [{}]", "{}_{}"])
def test_units_in_names_are_used(walk, read, style):
    def add_units(rows):
        units = {"t": "ms", "F": "kN", "M": "Nmm"}
        rows[0] = [style.format(name, units[name[0]]) for name in rows[0]]
        for row in rows[1:]:
            row[0] = f"{1000 * float(row[0]):.1f}"

    recording = read(edited(writers.table(walk, scales=(0.001, 1000)), add_units), force_unit="N")
    assert recording.layout.rate_hz == writers.RATE_HZ
    np.testing.assert_allclose(recording.loads, walk.loads, atol=1e-3)


@pytest.mark.parametrize(
    "style", ["{q}{a}{p}_{u}", "{q}{a}{p} {u}", "{q}{a}{p}{u}", "{q}{a}_{u}_{p}", "{u}_{q}{a}{p}"]
)
@pytest.mark.parametrize(
    ("force", "force_n", "moment", "moment_nm"),
    [
        ("lbf", 4.448222, "lbf_in", 0.1129848),
        ("lbs", 4.448222, "ft-lb", 1.355818),
        ("pounds", 4.448222, "lbft", 1.355818),
        ("kgf", 9.80665, "N_mm", 0.001),
        ("kg", 9.80665, "kgm", 9.80665),
        ("kilonewtons", 1000, "kNm", 1000),
    ],
)
def test_a_unit_needs_no_brackets(walk, read, style, force, force_n, moment, moment_nm):
    def add_units(rows):
        units = {"F": force, "M": moment}
        rows[0][1:] = [style.format(q=q, a=a, p=p, u=units[q]) for q, a, p in rows[0][1:]]

    recording = read(edited(writers.table(walk, scales=(1 / force_n, 1 / moment_nm)), add_units))
    np.testing.assert_allclose(recording.loads, walk.loads, atol=0.01)
    assert recording.notes == ()


def test_moments_beside_pounds_are_in_inches_or_else_a_guess(walk, read):
    def in_pounds(moment_nm, **flags):
        files = writers.table(walk, scales=(1 / 4.448222, 1 / moment_nm))
        return read({"walk.csv": re.sub(r"(F[xyz]\d)", r"\1_lbf", files["walk.csv"])}, **flags)

    assert_same_walk(in_pounds(0.1129848), walk)
    assert_same_walk(in_feet := in_pounds(1.355818), walk)
    assert [isinstance(note, Guess) for note in in_feet.notes] == [True]
    assert in_pounds(1, moment_unit="Nm").notes == ()


@pytest.mark.parametrize("name", ["cortex", "bioware"])
def test_too_few_rows_are_a_note_unless_the_last_is_cut(walk, read, name):
    ((file, text),) = getattr(writers, name)(walk).items()
    shorter = "".join(text.splitlines(True)[:-30])
    recording = read({file: shorter.rstrip()})
    assert len(recording.loads) == len(walk.loads) - 30
    assert any("samples in its header" in note for note in recording.notes)
    with pytest.raises(RecordingError, match="truncated"):
        read({file: shorter[: shorter.rindex("\t") + 3]})


@pytest.mark.parametrize("unit", ["Nmm", "N-mm", "mm.N", "newton millimeter"])
def test_spellings_of_a_unit(unit):
    assert unit_size(unit, MOMENT_UNITS) == 0.001


@pytest.mark.parametrize("name", ["amti", "opensim", "cortex", "table"])
def test_columns_may_be_lined_up_with_spaces(walk, read, name):
    def aligned(rows):
        return writers.lines([[cell.rjust(14) for cell in row] for row in rows], " ")

    files = getattr(writers, name)(walk)
    np.testing.assert_array_equal(read(resave(files, aligned)).loads, read(files).loads)


def test_columns_may_be_in_any_order_among_others(walk, read):
    def shuffle(rows):
        rows[:] = [["left", *row[::-1], "a note"] for row in rows]

    recording = read(edited(writers.table(walk), shuffle))
    np.testing.assert_allclose(recording.loads, walk.loads, atol=1e-3)


def test_forces_alone_are_enough(walk, read):
    def drop_moments(rows):
        rows[:] = [row[:4] + row[7:10] for row in rows]

    recording = read(edited(writers.table(walk), drop_moments))
    assert not any(plate.channels.has_cop for plate in recording.layout.plates)
    assert_same_walk(recording, walk, share=0.2)  # the heading is less sure without them


def test_the_message_names_the_flag_that_supplies_the_rate(walk, read):
    files = writers.amti(walk, timed=False)
    with pytest.raises(RecordingError, match="--rate"):
        read(files)
    assert_same_walk(read(files, rate_hz=writers.RATE_HZ), walk)


def test_a_rate_above_the_table_stands_in_for_times_of_day(walk, read):
    def restamp(rows):
        for row in rows[1:]:
            row[0] = "12:00:01"
        rows.insert(0, ["Sampling rate (Hz):", "500"])

    assert_same_walk(read(edited(writers.table(walk), restamp)), walk)


def test_pounds_and_inches_are_asked_for_rather_than_guessed(walk, read):
    files = writers.amti(walk, force_n=4.448222, length_m=0.0254)
    with pytest.raises(RecordingError, match=r"--moment-unit.*--force-unit"):
        read(files)
    assert_same_walk(read(files, force_unit="lbf", moment_unit="lbf-in"), walk)
    assert_same_walk(read(files, force_unit="lbf"), walk)


def test_kilonewtons_are_asked_for(walk, read):
    files = writers.table(walk, scales=(0.001, 1))
    with pytest.raises(RecordingError, match="--force-unit"):
        read(files)
    assert_same_walk(read(files, force_unit="kN"), walk)


def test_empty_plates_are_no_error(walk, read):
    empty = replace(walk, loads=np.random.default_rng(0).normal(size=walk.loads.shape))
    assert read(writers.table(empty)).loads.shape == walk.loads.shape


@pytest.mark.parametrize("rate_hz", [600, 800, 960, 1500, 2000])
def test_times_rounded_to_milliseconds_give_the_true_rate(walk, read, rate_hz):
    def restamp(rows):
        for sample, row in enumerate(rows[1:]):
            row[0] = f"{12.3 + sample / rate_hz:.3f}"

    recording = read(edited(writers.table(walk), restamp))
    assert recording.layout.rate_hz == rate_hz
    assert len(recording.loads) == len(walk.loads)


@pytest.mark.parametrize("name", ["table", "vicon", "opensim", "cortex", "bioware"])
def test_skipped_rows_and_blank_cells_are_lost_samples(walk, read, name):
    def damage(rows):
        for row in rows[400:404]:
            row[3] = "#N/A"
        del rows[300:303]

    files = getattr(writers, name)(walk)
    clean, loads = read(files).loads, read(edited(files, damage)).loads
    lost = np.isnan(loads).any(axis=2)
    assert lost.sum(axis=0).tolist() == [7, 3]
    np.testing.assert_allclose(loads[~lost][:, :3], clean[~lost][:, :3])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (put(300, 3, "12 N"), "line 301, column 4 holds '12 N'"),
        (put(300, 3, "12,5"), "line 301 has 14 values for 13 columns"),
        (put(0, 9, "notes"), "a plate has no Fz column"),
        (lambda rows: [put(0, 3, "")([row]) for row in rows[1:]], "vertical force of plate 1"),
        (lambda rows: rows.insert(0, ["File_Type:", "Analog R/C ASCII"]), "raw counts"),
        (put(300, 0, "0.1"), "runs backwards at sample 300"),
        (lambda rows: rows.insert(300, ["paused"]), "line 301 is text among the samples"),
        (lambda rows: rows.insert(1, ["s", *["V"] * 12]), "uncalibrated volts"),
        (lambda rows: rows.insert(1, ["s", *["%BW"] * 12]), "its forces are in '%BW'"),
        (lambda rows: rows.__setitem__(0, ["time", "Fy", *"bdeghijklor"]), "no Fz column"),
        (lambda rows: rows.__setitem__(0, list("bdeghijklorsu")), "no force columns"),
        (lambda rows: rows.__delitem__(slice(1, None)), "no samples"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(walk, read, change, cause):
    with pytest.raises(RecordingError, match=re.escape(cause)):
        read(edited(writers.table(walk), change))


def test_a_qualisys_set_must_agree_and_is_kept_apart_from_its_neighbours(walk, read):
    files = writers.qualisys(walk)
    other = {"walk2_f_3.tsv": files["walk_f_1.tsv"]}
    assert len(read(other | files).layout.plates) == 2
    files["walk_f_1.tsv"] = files["walk_f_1.tsv"].replace("FREQUENCY\t500", "FREQUENCY\t250")
    with pytest.raises(RecordingError, match="differ in rate or length"):
        read(files)


@pytest.mark.parametrize("name", ["cortex", "opensim"])
def test_plates_keep_their_numbers_when_their_columns_are_moved(walk, read, name):
    def reverse_columns(rows):
        for row in rows[4:]:
            row[1:] = row[:0:-1]

    files = getattr(writers, name)(walk)
    np.testing.assert_allclose(
        read(edited(files, reverse_columns)).loads, read(files).loads, atol=1e-6
    )
