"""Writes invented downloads of GaitRec, Gutenberg and ForceID A, each in its own layout.

Nobody in them exists, so they show that the plumbing works and what it costs, never accuracy.
"""

import argparse
import datetime
import itertools
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from treadid import core
from treadid.signals import CHANNELS, CX, CY, FX, FY, FZ, GRAVITY_M_S2, MX, MY
from treadid.simulator.foot import left_foot
from treadid.simulator.walker import (
    BETWEEN_DAYS,
    BETWEEN_FEET,
    TRAIT_SD,
    TRAITS,
    TYPICAL,
    WITH_SHOE,
    WITH_SPEED,
    deviations,
)

# The people and the passes of the real downloads.
SIZES = {"GaitRec": (2295, 75_732), "Gutenberg": (350, 8819), "ForceID A": (184, 5300)}
FEWEST_PEOPLE = 8
SPEEDS = {"slow": 0.8, "preferred": 1.0, "fast": 1.25}
GAITREC_FOOTWEAR = ("barefoot", "shoe", "orthopaedic")
GAITREC_SIGNALS = {"F_ML": FX, "F_AP": FY, "F_V": FZ, "COP_ML": CX, "COP_AP": CY}
GAITREC_COLUMNS = 405  # of samples
GAITREC_METADATA = (
    "SUBJECT_ID,SESSION_ID,CLASS_LABEL,CLASS_LABEL_DETAILED,SEX,AGE,HEIGHT,BODY_WEIGHT,BODY_MASS,"
    "SHOE_SIZE,AFFECTED_SIDE,SHOD_CONDITION,ORTHOPEDIC_INSOLE,SPEED,READMISSION,SESSION_TYPE,"
    "SESSION_DATE,TRAIN,TRAIN_BALANCED,TEST"
)
PHASES = 401  # over which a session's typical stance is tabulated
OWN_GAIT = 0.6  # of each trait's spread; days, shoes and paces make up the rest
EVERYONE = 0  # in place of a person, the seed of what is alike for all


@dataclass(frozen=True)
class Session:
    """A person on one day, in one pair of shoes, at one pace."""

    person: int  # from 1
    day: int = 1
    footwear: str = "barefoot"
    speed: str = "preferred"
    pair: int = 1  # tells a person's shoes of one kind apart
    patient: bool = False


@dataclass(frozen=True, eq=False)
class Trial:
    session: Session
    number: int
    mass_kg: float
    sides: str  # in the order walked
    steps: list  # for each, (samples, 6) in the walker's frame, with some empty floor either side


def gaitrec_sessions(people, healthy_share=211 / 2295):
    """The healthy come once, and walk barefoot and shod at three paces. Patients come again."""
    sessions = []
    for person in range(1, people + 1):
        if np.ceil(person * healthy_share) > np.ceil((person - 1) * healthy_share):
            sessions += [Session(person), *(Session(person, 1, "shoe", pace) for pace in SPEEDS)]
            continue
        random = np.random.default_rng(person)
        worn = random.choice(GAITREC_FOOTWEAR, random.integers(2, 7), p=(0.15, 0.8, 0.05))
        sessions += [
            Session(person, day, str(shoes), patient=True) for day, shoes in enumerate(worn, 1)
        ]
    return sessions


def gutenberg_sessions(people):
    """All walk barefoot at their own pace, and every fourth person on three days."""
    return [
        Session(person, day)
        for person in range(1, people + 1)
        for day in ((1, 2, 3) if person % 4 == 1 else (1,))
    ]


def forceid_sessions(people, speeds=tuple(SPEEDS)):
    """On the second day, a third wear another kind of shoe, and a third another pair."""
    second = [("Athletic", 2), ("Flat canvas", 1), ("Athletic", 1)]
    return [
        Session(person, day, footwear, speed, pair)
        for person in range(1, people + 1)
        for day, (footwear, pair) in enumerate([("Athletic", 1), second[person % 3]], 1)
        for speed in speeds
    ]


def invent(sessions, passes=None, rate_hz=2000, seed=0):
    """Yield `passes` trials spread evenly over the sessions, or one for each."""
    counts = np.diff(np.linspace(0, passes or len(sessions), len(sessions) + 1).round())
    for place, (session, count) in enumerate(zip(sessions, counts, strict=True)):
        mass_kg, feet = _typical_stances(session, seed)
        random = np.random.default_rng([seed, place])
        for number in range(1, int(count) + 1):
            sides = "LR" if (place + number) % 2 else "RL"
            steps = [_step(*feet[side], rate_hz, random) for side in sides]
            yield Trial(session, number, mass_kg, sides, steps)


def _stream(seed, person, *cause):
    """Return a random stream that depends on nothing but its arguments."""
    return np.random.default_rng([seed, person, *repr(cause).encode()])


def _typical_stances(session, seed):
    """Return the walker's mass, and by side the stance time and loads of this session."""

    def own(*cause):
        return deviations(_stream(seed, session.person, *cause))

    def shared(*cause):
        return deviations(_stream(0, EVERYONE, *cause))

    speed, worn = SPEEDS[session.speed], (session.footwear, session.pair)
    on_the_day = _stream(seed, session.person, "weight", session.day)
    mass_kg = np.clip(_stream(seed, session.person, "mass").lognormal(np.log(75), 0.18), 45, 125)
    mass_kg *= on_the_day.normal(1, 0.008)
    change = OWN_GAIT * own("body") + np.log(speed) * (WITH_SPEED + own("pace"))
    change += WITH_SHOE * (shared(session.footwear) + own(*worn))
    # Everyone's good and bad days lie along a few directions, besides each person's own changes.
    change += sum(on_the_day.normal(0, 0.4) * shared("day", way) for way in range(4))
    change += BETWEEN_DAYS * own("day", session.day)
    feet = {}
    for side, mirror in {"L": 1, "R": -1}.items():
        limp = mirror * BETWEEN_FEET * (1 + session.patient) * own("feet") / 2
        # Further out, the landmarks of a stance would change their order.
        traits = TYPICAL + np.clip(change + limp, -3 * TRAIT_SD, 3 * TRAIT_SD)
        gait = dict(zip(TRAITS, traits, strict=True))
        foot = left_foot(gait, mass_kg * GRAVITY_M_S2, 0.21 * (mass_kg / 72) ** 0.25, PHASES)
        signals = np.column_stack([foot.force_n, foot.cop_m, foot.twist_nm])
        feet[side] = gait["stance_s"] * speed**-0.62, signals * [mirror, 1, 1, mirror, 1, mirror]
    return mass_kg, feet


def _step(stance_s, typical, rate_hz, random):
    """Return the typical stance with a smooth change of timing and size, and a plate's noise."""
    phase = np.linspace(0, 1, round(stance_s * random.lognormal(0, 0.02) * rate_hz))
    waves = np.sin(np.pi * phase[:, None] * [1, 2, 3, 4])
    at = (PHASES - 1) * (phase + waves @ random.normal(0, 0.003, 4))
    below = np.clip(at.astype(int), 0, PHASES - 2)
    signals = typical[below] + (at - below)[:, None] * (typical[below + 1] - typical[below])
    signals *= 1 + waves @ random.normal(0, [0.05, 0.03, 0.008, 0.05, 0.02, 0.1], (4, 6))
    fx, fy, fz, _, _, twist = signals.T
    x, y = (signals[:, 3:5] + random.uniform(-0.05, 0.05, 2)).T
    floor = round(0.02 * rate_hz)
    loads = np.zeros((floor + len(phase) + floor, 6))
    loads[floor:-floor] = np.column_stack([fx, fy, fz, y * fz, -x * fz, x * fy - y * fx + twist])
    loads[:, :MX] += random.normal(0, 0.3, (len(loads), MX))
    return loads


def stance_of(loads, rate_hz):
    """Return the samples over 50 N with their 10 ms margins."""
    loaded, margin = np.flatnonzero(loads[:, FZ] >= 50), round(0.01 * rate_hz)
    return loads[max(loaded[0] - margin, 0) : loaded[-1] + margin + 1]


def above(loads, threshold_n):
    """Return the samples from the first over the threshold to the last."""
    loaded = np.flatnonzero(loads[:, FZ] > threshold_n)
    return loads[loaded[0] : loaded[-1] + 1]


def _with_centre_of_pressure(loads):
    """Return (8, samples), with NaN where the centre of pressure is undefined."""
    fz_n = np.where(loads[:, FZ] > 20, loads[:, FZ], np.nan)
    return np.vstack([loads.T, -loads[:, MY] / fz_n, loads[:, MX] / fz_n])


def _line(labels, samples, columns, decimals, missing):
    numbers = (f",%.{decimals}f" * len(samples)) % tuple(samples.tolist())
    tail = f",{missing}" * (columns - len(samples))
    return ",".join(map(str, labels)) + numbers.replace("nan", missing) + tail + "\n"


def write_gaitrec(folder, trials, gutenberg=False):
    """Write trials at 250 Hz as GaitRec or Gutenberg, with Fx and Cx alike for both feet."""
    folder.mkdir(parents=True, exist_ok=True)
    lead, lead_name = ([1], ["DATASET_ID"]) if gutenberg else ([], [])
    numbers, metadata = {}, [",".join([*lead_name, GAITREC_METADATA])]
    with ExitStack() as stack:
        files = {}
        for side, name in itertools.product(("left", "right"), GAITREC_SIGNALS):
            file = stack.enter_context((folder / f"GRF_{name}_RAW_{side}.csv").open("w"))
            frames = (f"{name}_RAW_{frame + 1}" for frame in range(GAITREC_COLUMNS))
            print(*lead_name, "SUBJECT_ID", "SESSION_ID", "TRIAL_ID", *frames, sep=",", file=file)
            files[side[0].upper(), name] = file
        for trial in trials:
            if trial.session not in numbers:
                numbers[trial.session] = len(numbers) + 1
                facts = _gaitrec_facts(trial, len(numbers), gutenberg)
                metadata.append(",".join(map(str, lead + facts)))
            keys = [*lead, trial.session.person, numbers[trial.session], trial.number]
            for side, loads in zip(trial.sides, trial.steps, strict=True):
                forces, cop = above(loads, 25).T, _with_centre_of_pressure(above(loads, 80))
                for name, channel in GAITREC_SIGNALS.items():
                    signal = (cop if "COP" in name else forces)[channel]
                    signal = -signal if side == "L" and "ML" in name else signal
                    files[side, name].write(_line(keys, signal, GAITREC_COLUMNS, 6, "NaN"))
    (folder / "GRF_metadata.csv").write_text("\n".join(metadata) + "\n")
    return folder


def _gaitrec_facts(trial, number, with_time):
    session = trial.session
    date = datetime.date(2014, 1, 1) + datetime.timedelta(session.person + 12 * session.day)
    when = f"{date:%d.%m.%Y}" + f" {8 + number % 10:02}:15:00" * with_time
    diagnosis, affected = (["K", "K_F"], 0) if session.patient else (["HC", "HC"], "NaN")
    body = [1, 40, 175, round(trial.mass_kg * GRAVITY_M_S2, 1), round(trial.mass_kg, 1), "NaN"]
    shod, speed = GAITREC_FOOTWEAR.index(session.footwear), list(SPEEDS).index(session.speed) + 1
    visit = [shod, 0, speed, 0, min(session.day, 2), when]
    return [session.person, number, *diagnosis, *body, affected, *visit, 1, 0, 0]


def write_forceid(folder, trials, *, kind="raw", suffix="csv", indexed=False, signs=None):
    """Write trials at 2000 Hz as ForceID A, by default as applied force in N, N*mm and mm.

    `indexed` adds pandas' leading column. `signs(trial)` gives the factor of each of the eight
    channels.
    """
    folder.mkdir(parents=True, exist_ok=True)
    signs = signs or (lambda trial: [-1, -1, -1, -1, -1, -1, 1, 1])
    columns, worn = (2200 if kind == "raw" else core.FRAMES), {}
    with ExitStack() as stack:
        files = {}
        for plate, channel in itertools.product((1, 2), CHANNELS):
            file = stack.enter_context((folder / f"{channel}_FP{plate}_{kind}.csv").open("w"))
            header = ["ID", "Session", "Trial", "Speed", "Side", *range(1, columns + 1)]
            print(*[""] * indexed, *header, sep=",", file=file)
            files[plate, channel] = file
        for place, trial in enumerate(trials):
            session = trial.session
            worn.setdefault(session.person, {})[session.day] = session.footwear, session.pair
            keys = [session.person, session.day, trial.number, session.speed[0].upper()]
            factors = np.multiply(signs(trial), [1, 1, 1, 1000, 1000, 1000, 1000, 1000])
            for plate, (side, loads) in enumerate(zip(trial.sides, trial.steps, strict=True), 1):
                if kind == "raw":
                    signals = _with_centre_of_pressure(loads)
                else:
                    signals = core.normalise(stance_of(loads, 2000), 2000).curves
                for channel, signal in zip(CHANNELS, signals * factors[:, None], strict=True):
                    labels = [*[place] * indexed, *keys, side]
                    files[plate, channel].write(_line(labels, signal, columns, 3, ""))
    with (folder / "Metadata.csv").open("w") as file:
        print(*[""] * indexed, "ID,Age,Days,Sex,M1,M2,H1,H2,Shoe1,Shoe2,Same", sep=",", file=file)
        for place, (person, days) in enumerate(worn.items()):
            first, second = days[min(days)], days[max(days)]
            shoes = [first[0], second[0], "Y" if first == second else "N"]
            print(*[place] * indexed, person, "30,7,F,70,70,1.7,1.7", *shoes, sep=",", file=file)
    if suffix == "xlsx":
        for path in [*folder.glob(f"*_{kind}.csv"), folder / "Metadata.csv"]:
            _turn_into_workbook(path)
    return folder


def _turn_into_workbook(path):
    import openpyxl

    def cell(text):
        try:
            return float(text)
        except ValueError:
            return text or None

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for line in path.read_text().splitlines():
        sheet.append([cell(text) for text in line.split(",")])
    workbook.save(path.with_suffix(".xlsx"))
    path.unlink()


def write_download(folder, name, passes, people=None, seed=0):
    """Write one of SIZES. By default it has as many passes a person as the real one."""
    real_people, real_passes = SIZES[name]
    people = people or max(round(passes * real_people / real_passes), FEWEST_PEOPLE)
    seed = len(SIZES) * seed + list(SIZES).index(name)  # so that no person is in two downloads
    if name == "ForceID A":
        sessions = forceid_sessions(people)
        return write_forceid(folder, invent(sessions, max(passes, len(sessions)), 2000, seed))
    sessions = gaitrec_sessions(people) if name == "GaitRec" else gutenberg_sessions(people)
    trials = invent(sessions, max(passes, len(sessions)), 250, seed)
    return write_gaitrec(folder, trials, gutenberg=name == "Gutenberg")


def write_downloads(folder, passes, names=tuple(SIZES), seed=0):
    """Write each download in a subfolder: GaitRec with `passes`, and the others in proportion."""
    for name in names:
        own = round(passes * SIZES[name][1] / SIZES["GaitRec"][1])
        write_download(folder / name, name, own, seed=seed)
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--passes", type=int, default=SIZES["GaitRec"][1], help="of GaitRec")
    parser.add_argument("--only", nargs="+", choices=list(SIZES), default=list(SIZES))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    write_downloads(options.out, options.passes, options.only, options.seed)


if __name__ == "__main__":
    main()
