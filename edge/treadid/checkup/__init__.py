"""Finds out whether a floor measures truly: `treadid doctor` and `treadid calibrate`."""
