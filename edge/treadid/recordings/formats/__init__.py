"""One module for each file format. Each has a `read` function that returns a `Stream`.

`c3d` reads C3D files, whose container `c3d_file` parses. `text` reads text files and workbooks,
including the layouts in `vendors`. `tread` is treadid's own format, and `arrays` reads numbers that
are already in memory.

To add a layout of text or of a workbook, see `vendors`. To add a binary format:

1. Write a module here. If the format's channels are named like a table's columns, it can leave
   units and axes to `tabular`, as `arrays` does.
2. Recognise its first bytes in `_read_format`, in recordings/reader.py.
3. Name it in the error for an unknown binary file, in `Sheet` in recordings/tabular/sheet.py.
4. Add a function to testbed/writers.py that writes a walk in the format, and list that function in
   FORMATS in tests/recordings/test_damage.py and beside "c3d" in tests/test_same_walk.py.
5. Add it to the table of formats in docs/research/recordings.md.
"""
