"""Importing a members' list from a CSV file or a workbook.

`reader` finds the columns and reads each row, with `cells` for values that can be written in many
ways. `rows` plans what one row changes, and `importer` plans them all and carries them out.
"""
