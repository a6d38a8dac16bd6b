"""Importers for public datasets, which come as one table for each channel.

`downloads` finds them in a folder. `forceid` and `gaitrec` each know one layout. Both turn its rows
into curves with `trials`, and bring those into the walker's frame with `orientation`.
"""
