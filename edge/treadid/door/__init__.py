"""Decides when a door opens.

`attempt`, `pairing`, `rules`, `lockout` and `alarms` do no I/O and read no clock. Their times are
monotonic: a Pi has no calendar that survives a power cut.
The other modules drive the equipment.
"""
