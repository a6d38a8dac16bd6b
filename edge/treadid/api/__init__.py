"""The Python API. What `treadid` exports keeps working in every later release."""
