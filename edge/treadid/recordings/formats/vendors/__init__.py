"""The text layouts that makers' software exports, one module each.

To add one, write a module like `bioware` and list it in VENDORS. It needs:

HEADER: a regular expression for the start of a line that only this layout has. Case is ignored.
read(sheet, reading): returns a ForceTable, usually by calling `tabular.table.read_columns`.

`amti` is not listed, because it has no header. It is tried when nothing else fits.
"""

from treadid.recordings.formats.vendors import bioware, cortex, opensim, qualisys, vicon, visual3d

VENDORS = (vicon, qualisys, bioware, opensim, cortex, visual3d)  # the first that fits is used
