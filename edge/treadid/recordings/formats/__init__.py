"""One module for each file format. Each has a `read` function that returns a `Stream`.

To add a layout of text or of a workbook, see `vendors`. To add a binary format, write a module
here, and recognise its first bytes in `reader._read_format`. If its channels are named like a
table's columns, it can leave units and axes to `tabular`, as `arrays` does.
"""
