"""Turns the plates' loads into judged steps, passes and crossings.

`tracker` takes a live stream, and `analysis` a whole recording. The C core finds each contact in
it. `gate` judges the contact alone, `surroundings` by what was near it, and `pairing` beside its
neighbour. `crossings` then gives the results, whose types are in `step`. Every number that these
decide by is in `limits`. `features` makes a model's input from passes.
"""
