"""`treadid bench`, for a user's own device. The developers' measurements are in `benchmarks/`.

`measures` says what is timed, `workload` makes the inputs, and `timing` does the timing.
"""
