"""The text layouts that makers' software exports, one module each.

They are `bioware` (Kistler), `cortex` (Motion Analysis), `opensim`, `qualisys`, `vicon`, `visual3d`
and `amti`. `amti` is not in VENDORS, because it has no header. It is tried when nothing else fits.

To add a layout:

1. Write a module like `bioware`, and list it in VENDORS. It needs two names:
   HEADER, a regular expression for the start of a line that only this layout has, in any case;
   read(sheet, reading), which returns a ForceTable, usually from `tabular.table.read_columns`.
2. Add a function to testbed/writers.py that writes a walk in the layout, and list that function in
   FORMATS in both tests/recordings/test_text.py and tests/recordings/test_damage.py. If it gives a
   centre of pressure in the lab's axes and no moments, also add it to IN_LAB_AXES in
   tests/test_same_walk.py.
3. Add it to the table of formats in docs/research/recordings.md.
"""

from treadid.recordings.formats.vendors import bioware, cortex, opensim, qualisys, vicon, visual3d

VENDORS = (vicon, qualisys, bioware, opensim, cortex, visual3d)  # the first that fits is used
