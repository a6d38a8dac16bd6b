"""`treadid bench`, for a user's own device. The developers' measurements are in `benchmarks/`."""
