import resource
import tracemalloc
from datetime import date

import openpyxl
import pytest
from odf import table

from tests import workbooks
from treadid import tables
from treadid.errors import DatasetError

NAMES = ["José", "Zoë", "Søren", "Müller", "O\u2019Neil", "Núñez", "Åsa", "Šárka", "Œuvre", "€"]
MEMBERS = [["name", "card"], *([f"Member {n}", 1000 + n] for n in range(3000))]


def rows(content, **options):
    return dict(tables.TableFile(content, "list", DatasetError, **options).rows())


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("rows_before", [0, 1, 300])
def test_a_lone_accent_is_read_in_each_encoding(encoding, rows_before):
    for name in NAMES:
        text = "name,card\r\n" + "Ann Lee,1\r\n" * rows_before + f"{name},2\r\n"
        read = rows(text.encode(encoding))
        assert (read[1], read[rows_before + 2]) == (["name", "card"], [name, "2"])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_an_accent_may_first_appear_after_megabytes(encoding):
    text = "name,note\n" + f"Ann,{'x' * 1000}\n" * 12_000 + "José,\n"
    assert rows(text.encode(encoding))[12_002] == ["José", ""]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_opening_is_enough_wherever_it_is_cut(encoding):
    text = "time,Fz\n" + "0,\u22121\n" * 9
    file = tables.TableFile(text.encode(encoding), "it", DatasetError)
    assert {"".join(file.texts(size)) for size in range(4, 60, 2)} == {text}


def test_a_long_text_is_not_held_whole(tmp_path):
    (tmp_path / "long.csv").write_text("0.001,1.5,2.5,700.25\n" * 2_000_000)
    tracemalloc.start()
    size = sum(map(len, tables.TableFile(tmp_path / "long.csv", "it", DatasetError).texts(2**16)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < size / 2


@pytest.mark.parametrize("content", [b"name\nZo\x81", "name\nZoë".encode("utf-16-le")])
def test_what_is_in_no_known_encoding_is_refused(content):
    with pytest.raises(DatasetError, match=r"Save it as CSV \(UTF-8\)"):
        rows(content)


@pytest.mark.parametrize(
    "body",
    [
        '"Bob,2,\nCy,3,\nDi,4,\n',
        '"Bob,2,\nCy,3,\nDi",4,\n',
        '"Bob,2,\nCy,3,\n"Lee, Di",4,\n',
        'Bob,2,"tall\nCy,3,\nDi,4,6\'2"\n',
        'Bob,2,"tall\nCy,3\nDi,4,6\'2"\n',
        'Bob,"2',
        '"Bob,2,\n' + "Cy,3,\n" * 50_000,
    ],
    ids=["never", "later", "by the next quote", "in a note", "ragged", "at the end", "long"],
)
def test_an_unclosed_quote_is_an_error_in_its_row(body):
    with pytest.raises(DatasetError, match="quote in row 3 "):
        rows(f"name,card,note\nAnn,1,\n{body}".encode())


def test_a_cell_may_hold_several_lines_and_is_still_one_row():
    read = rows(b'name,"card\nnumber",address,end\nAnn,1,"1 High St,\r\nLeeds",\n"B ""Q""",2,,\n')
    assert (read[2][2], read[3][0]) == ("1 High St,\nLeeds", 'B "Q"')


@pytest.mark.parametrize("write", workbooks.WRITERS)
def test_a_workbook_is_known_by_its_content_and_keeps_its_places(write):
    cells = {(1, 1): "Zoë", (1, 2): 7, (3, 2): date(2027, 12, 31)}
    assert rows(write(cells)) == {2: ["", "Zoë", 7.0], 4: ["", "", "2027-12-31"]}


@pytest.mark.parametrize("write", workbooks.WRITERS)
def test_half_a_workbook_is_refused(write):
    content = write(workbooks.cells_of(MEMBERS[:500]))
    with pytest.raises(DatasetError, match="not a whole workbook"):
        rows(content[: len(content) // 2])


def test_hidden_and_empty_sheets_give_way():
    workbook = openpyxl.Workbook()
    workbook.create_sheet().append(["choices"])
    workbook.create_sheet().append(["name", "#N/A"])
    workbook.worksheets[1].sheet_state = "hidden"
    assert rows(workbooks.saved(workbook)) == {1: ["name", "#N/A"]}


def repeated_everywhere():
    sheet, row = table.Table(name="Sheet1"), table.TableRow(numberrowsrepeated=5000)
    row.addElement(workbooks.ods_cell("x", numbercolumnsrepeated=16_384))
    sheet.addElement(row)
    return workbooks.ods_of(sheet)


def with_stray_cell(write, place):
    return lambda: write(workbooks.cells_of(MEMBERS) | {place: "x"})


@pytest.mark.parametrize(
    "make",
    [
        with_stray_cell(workbooks.xlsx, (0, 16_383)),
        with_stray_cell(workbooks.xlsx, (1_048_575, 16_383)),
        with_stray_cell(workbooks.xls, (65_535, 255)),
        with_stray_cell(workbooks.ods, (0, 16_383)),
        with_stray_cell(workbooks.ods, (1_048_575, 16_383)),
        repeated_everywhere,
    ],
    ids=["XFD1", "XFD1048576", "xls", "ods XFD1", "ods XFD1048576", "ods repeats"],
)
def test_a_stray_cell_is_refused_in_modest_memory(make):
    content = make()
    before_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with pytest.raises(DatasetError, match="stray cell"):
        rows(content)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before_kb < 50_000


def test_the_limit_counts_a_workbook_as_unpacked():
    content = workbooks.xlsx(workbooks.cells_of([["x" * 30_000 + str(n)] for n in range(50)]))
    with pytest.raises(DatasetError, match="holds over 1 MiB"):
        rows(content, max_bytes=2**20)


def test_what_is_written_is_read_back_and_is_no_formula(tmp_path):
    tables.write_csv(tmp_path / "out.csv", ["name", "n"], [["=Zoë, Z", -1]])
    name, number = rows(tmp_path / "out.csv")[2]
    assert (name, tables.unescaped(name), number) == ("'=Zoë, Z", "=Zoë, Z", "-1")
