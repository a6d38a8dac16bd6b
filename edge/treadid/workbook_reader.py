"""The program that `tables` runs to read a workbook, within a limit on its memory.

calamine lays a sheet out as one rectangle, so a stray cell in a far corner costs gigabytes, and
it aborts its process when it cannot have them. So it runs apart from the door's process.

The workbook comes on stdin and the limit, in bytes, as the argument. Each sheet goes to stdout
as its name and its rows, marshalled. The program ends by SIGABRT if it runs out of memory.
"""

import io
import marshal
import os
import resource
import sys

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum


def _packed_rows(sheet: CalamineSheet) -> list[bytes]:
    """Return a sheet's rows, each marshalled.

    Dates, times and errors become text, so that #N/A is not mistaken for an empty cell.
    """
    margin = [""] * (sheet.start[1] if sheet.start else 0)  # calamine leaves these columns out
    return [
        marshal.dumps(margin + [c if isinstance(c, float | str | int) else str(c) for c in row])
        for row in sheet.iter_rows(preserve_errors=True)
    ]


def _send_sheets() -> None:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    listed = workbook.sheets_metadata
    for entry in sorted(listed, key=lambda entry: entry.visible != SheetVisibleEnum.Visible):
        sheet = workbook.get_sheet_by_name(entry.name, load_merged_cells=False)
        if sheet.height:
            marshal.dump((sheet.name, _packed_rows(sheet)), sys.stdout.buffer)
            sys.stdout.buffer.flush()


def main(memory_bytes: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold the members' cards
    os.environ["RUST_BACKTRACE"] = "0"  # a backtrace needs memory, which may have run out
    _, most = resource.getrlimit(resource.RLIMIT_DATA)
    if most == resource.RLIM_INFINITY or memory_bytes < most:
        resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, most))
    try:
        _send_sheets()
    except MemoryError:
        os.abort()
    except CalamineError as error:
        if "Cell limit" in str(error):  # calamine refuses sheets of over 100 million cells
            os.abort()
        raise


if __name__ == "__main__":
    main(int(sys.argv[1]))
