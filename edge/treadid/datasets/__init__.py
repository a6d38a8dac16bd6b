"""Labelled passes for research: the dataset format, and the importers that make datasets.

`format` defines `Dataset` and its .npz file, and `recording` the public `Recording`. Both export
tables through `measures`. `importer` makes a dataset from whatever the user points at: a lab's own
recordings (`archive`), listed by an `index`, or a download of a public dataset (`public`).

`options` holds a researcher's choices, and `selection` picks rows by their `labels`. `sides` stores
steps whose foot is unknown, and `moments` moves the point that moments are about.
"""
