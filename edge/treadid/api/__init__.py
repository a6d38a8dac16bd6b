"""The Python API. What `treadid` exports keeps working in every later release.

- `walks` has `read_walks` and `live_walks`, which read passes from a file or a live source.
- `gallery` has `Gallery`, which enrols, identifies and manages people.
- `research` has `build_dataset` and `embed`.

`treadid/__init__.py` lists every public name, and loads each on first use. `train`, `evaluate` and
`export` come from the training package, through entry points.
"""
