"""What file readers and live sources both do to their samples, before any step is looked for.

`gaps` fills short gaps, and `resampling` evens out uneven times. `contacts` finds the loaded
stretches roughly, and `stillness` the channels that are dead or stuck during them.
"""
