"""Simulated passes. They prove plumbing, never accuracy."""

from dataclasses import replace
from functools import cache
from uuid import uuid4

from treadid.gait.analysis import analyse
from treadid.recordings.formats.tread import write_recording
from treadid.simulator import Walker

NAMES = ["Ada", "Ben", "Cy"]
STRANGER = 4


def walker(number):
    return Walker(number, mass_kg=52 + 13 * number)


@cache
def pass_of(number, seed, speed=1.0):
    (walk,) = analyse(walker(number).walk(seed, speed=speed)).passes
    return walk


def passes_of(number):
    return [pass_of(number, 1), pass_of(number, 2), pass_of(number, 3, speed=1.2)]


def one_crossing(*passes):
    crossing_id = uuid4()
    return [replace(walk, crossing_id=crossing_id) for walk in passes]


def lone(walk, index=0):
    return replace(walk, steps=(walk.steps[index],))


def verify(recogniser, name, pass_):
    return recogniser.verify_crossing(recogniser.store.named(name).id, [pass_])


def recorded(folder, number, seed, **conditions):
    path = folder / f"walker-{number}-{seed}.tread"
    write_recording(path, walker(number).walk(seed, **conditions))
    return path
