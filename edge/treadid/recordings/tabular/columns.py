"""Recognising a table's columns by their names: the quantity, axis, plate and unit of each."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from treadid.errors import RecordingError
from treadid.recordings.units import FORCE_UNITS, LENGTH_UNITS, MOMENT_UNITS, unit_size

# The quantities that a column may hold. POINT is the centre of pressure, TORQUE the free moment.
FORCE, MOMENT, POINT, TORQUE = "force", "moment", "point", "torque"
UNITS = {FORCE: FORCE_UNITS, MOMENT: MOMENT_UNITS, POINT: LENGTH_UNITS, TORQUE: MOMENT_UNITS}

_WORDS = {
    FORCE: "forces?|for|grf",
    MOMENT: "moments?|mom|grm",
    POINT: "cof?p|cent(?:er|re).?of.?pressure",
    TORQUE: "torques?",
}
_LETTERS = {"f": FORCE, "m": MOMENT, "c": POINT, "p": POINT, "a": POINT, "t": TORQUE}
_ANY_WORD = "|".join(_WORDS.values())
# Fx1, F1X, FP1_Fx, RFx, Force_X, FP1.ForX, COPx2, ground_force_r_vx, ground_moment_1_mx ...
_NAME = re.compile(
    r"(?P<before>(?:.*[^a-z])?(?:[lr]|left|right)??)"
    rf"(?:(?P<word>{_ANY_WORD})(?P<between>\d*|[^a-z].*?[^a-z]|[^a-z])(?P<role>[vpm]?)"
    r"|(?P<letter>[fmcpat])(?P<number>[ _.]?\d*[ _.]?))"
    r"(?P<axis>[xyz])(?P<after>[lr]?|[^a-z].*)"
)
_AXIS_FIRST = re.compile(rf"^([xyz])[ _-]?({_ANY_WORD})(?![a-z])")
_BRACKETED = re.compile(r"[(\[{]([^)\]}]*)[)\]}]")
_WORD = re.compile(r"%?[^\W\d_]+")
_LONGEST_UNIT = 3  # the most words in a unit's name, as in "newton milli metres"
# Units that show a column not to hold a calibrated force.
_NO_FORCE = re.compile(r"m?v(olts?)?|%?bw|counts|[mc]?m")
# TopLeft, right_rear, FL, NW ... Group names cannot repeat, so `right_` stands for `right` again.
CORNER = re.compile(
    r"(?:(?P<front>top|front|fore|upper|anterior|north|\b[tfn](?=[lrwe]\b))"
    r"|bottom|back|rear|lower|posterior|south|\b[brs](?=[lrwe]\b))"
    r" ?(?:(?P<right>right|east|[re]\b)|left|west|[lw]\b)"
    r"|(?:(?P<right_>right|\br(?=[tfb]\b))|left|\bl(?=[tfbr]\b))"
    r" ?(?:(?P<front_>top|front|fore|upper|anterior|[tf]\b)"
    r"|bottom|back|rear|lower|posterior|[br]\b)"
)
_CELL = re.compile(r"(cell|corner|sensor|\blc) (\d+|[a-h])\b")
_TIME = re.compile(r"(abs|rel|elapsed)?\W*(t|times?|time.?stamps?|sec(ond)?s?)(\W+(s|secs?))?\W*")
_SECONDS = {
    r"s|sec(ond)?s?": 1.0,
    r"ms|m(illi)?sec(ond)?s?": 1e-3,
    r"([u\u00b5]|micro)s(ec(ond)?s?)?": 1e-6,
}
_COUNTER = re.compile(r"#?\s*(samples?|frames?|index|n|count(er)?)\W*(number|no)?\W*")
# Joint and muscle forces, which are not a plate's.
_OF_THE_BODY = re.compile(r"(?<![a-z])[lr]?(ankle|knee|hip|joint|muscle)")
_SUMS = {"combined", "total", "sum", "resultant"}


@dataclass(frozen=True)
class Column:
    index: int
    unit: str  # as written; blank if the file does not say


@dataclass
class PlateColumns:
    """The columns that belong to one plate."""

    key: tuple[str, ...]  # the words that tell this plate's columns from the others'
    columns: dict[tuple[str, int], Column] = field(default_factory=dict)  # by quantity and axis
    cells: Sequence[Column] = ()  # the load cells, if its Fz is the sum of several columns
    corners: Sequence[tuple[int, int]] = ()  # the signs of those cells' x and y, if they are known

    def axes(self, quantity: str) -> list[int]:
        """Return the axes, 0 to 2, for which the plate has a column of this quantity."""
        return [axis for axis in range(3) if (quantity, axis) in self.columns]

    def moved(self, to: Callable[[int], int]) -> "PlateColumns":
        """Return a copy with each column's index mapped through `to`."""
        columns = {slot: Column(to(c.index), c.unit) for slot, c in self.columns.items()}
        return PlateColumns(self.key, columns)


def find_plates(
    names: Sequence[str], units: Sequence[str] = (), groups: Sequence[str] = ()
) -> list[PlateColumns]:
    """Group a header's columns into plates. Raises RecordingError unless each has an Fz.

    `units` is a row of units, and `groups` a row of device names, if the file has them. A name that
    repeats begins another plate.
    """
    if any(re.search(r"(?i)(?<![a-z])rb(?![a-z])", name) for name in names):
        # If there is an RB column, for the right back corner, LB means left back and not pounds.
        names = [re.sub(r"(?i)(?<![a-z(\[])lb(?![a-z])", "left back", name) for name in names]
    if not any(map(_names_a_force, names)) and sum(map(names_a_cell, names)) > 2:
        names = [f"Fz {name}" if names_a_cell(name) else "-" for name in names]
    # Kistler's Ax and Ay are the centre of pressure. But if there is an Az they are probably
    # accelerations, and count only if their unit is a length.
    accelerates = any(re.search(r"(?<![a-z])az(?![a-z])", name.lower()) for name in names)
    by_key: dict[tuple[tuple[str, ...], int], PlateColumns] = {}
    repeats: Counter[object] = Counter()
    for index, name in enumerate(names):
        bare, unit = _split_unit(name)
        if (found := _NAME.fullmatch(bare)) and not _OF_THE_BODY.search(bare):
            column = Column(index, unit or _cell_at(units, index))
            if accelerates and found["letter"] == "a" and not unit_size(column.unit, LENGTH_UNITS):
                continue
            slot = (_quantity(found), "xyz".index(found["axis"]))
            key = _plate_key(found, _cell_at(groups, index))
            repeats[key, slot] += 1
            plate = by_key.setdefault((key, repeats[key, slot]), PlateColumns(key))
            plate.columns[slot] = column
    return _real_plates(list(by_key.values()))


def find_clocks(names: Sequence[str], units: Sequence[str]) -> tuple[Column | None, Column | None]:
    """Return the column of times and the column of sample numbers."""

    def named(pattern: re.Pattern[str]) -> Column | None:
        for index, name in enumerate(names):
            bare, unit = _split_unit(name)
            if pattern.fullmatch(bare.replace("_", " ")):
                return Column(index, unit or _cell_at(units, index))
        return None

    # If no name is recognised, as in another language, a first column in seconds is the time.
    unit = _split_unit(names[0])[1] or _cell_at(units, 0)
    return named(_TIME) or (Column(0, unit) if seconds_in(unit) else None), named(_COUNTER)


def names_a_signal(name: str) -> bool:
    """Whether a column is named as a force, a moment or a centre of pressure."""
    return _NAME.fullmatch(_split_unit(name)[0]) is not None


def names_a_cell(name: str) -> bool:
    """Whether a column is named as a load cell or as a tile's corner."""
    words = " ".join(re.findall(r"[a-z]+|\d+", _split_unit(name)[0]))
    return bool(CORNER.search(words) or _CELL.search(words))


def seconds_in(unit: str) -> float | None:
    """Return the size in seconds of a unit of time, or None if it is no such unit."""
    return next((size for name, size in _SECONDS.items() if re.fullmatch(name, unit, re.I)), None)


def in_numbered_order(plates: list[PlateColumns]) -> list[PlateColumns]:
    return sorted(plates, key=lambda plate: [int(word) for word in plate.key if word.isdecimal()])


def ordered_if_alike(plates: list[PlateColumns]) -> list[PlateColumns]:
    """Put the plates in numbered order, if their names differ in nothing but their numbers."""
    return in_numbered_order(plates) if len(set(map(_family, plates))) == 1 else plates


def _split_unit(name: str) -> tuple[str, str]:
    """Split "Fz (N)" or "fz_n" into a lower-case name and its unit."""
    # Put spaces into names such as FxLeft and PlateAFx, whose words differ only by letter case.
    name = re.sub(r"(?<=[xyz])(?=[A-Z])|(?<=[a-z][A-Z])(?=[FM][xyz])", " ", name[:120])
    name = " ".join(name.lower().split())
    name = _AXIS_FIRST.sub(r"\2 \1", re.sub(r"(\([^(),]*), ", r"\1) (", name))
    for found in _BRACKETED.finditer(name):
        if not _is_label(found[1]):
            return (name[: found.start()] + name[found.end() :]).strip(), found[1].strip()
    words = list(_WORD.finditer(name))
    for last in reversed(range(len(words))):
        for first in range(max(last - _LONGEST_UNIT + 1, 0), last + 1):
            start, end = words[first].start(), words[last].end()
            before, unit, after = name[:start].rstrip("_ /.,-"), name[start:end], name[end:]
            bare = f"{before} {after}".strip()
            ends_name = bool(before) and not after
            if _is_unit_of(bare, unit, before) or (ends_name and _is_other_unit(unit)):
                return bare, unit
    return name, ""


def _is_unit_of(signal: str, text: str, before: str) -> bool:
    """Whether `text` is a unit of the quantity that `signal` names.

    `signal` is the column's name without `text`, and `before` the part of it in front of `text`.
    """
    found = _NAME.fullmatch(signal)
    is_a_word = text == "in" and not _NAME.fullmatch(before)  # as in "COP in x"
    if found is None or is_a_word or re.search(r"\d", text):
        return False
    return unit_size(text, UNITS[_quantity(found)]) is not None


def _is_other_unit(text: str) -> bool:
    """Whether the text is a unit of time or force, or one such as volts that rules force out."""
    return bool(
        seconds_in(text)
        or (text.isalpha() and unit_size(text, FORCE_UNITS))
        or _NO_FORCE.fullmatch(text)
    )


def _is_label(bracketed: str) -> bool:
    """Whether text in brackets labels a plate or a copy, as "(left)" does, and is no unit."""
    return bool(re.search(r"left|right|plate|fp|raw|filt|^([lr]|\d+|[tbfr][lr])$", bracketed))


def _names_a_force(name: str) -> bool:
    found = _NAME.fullmatch(_split_unit(name)[0])
    return found is not None and _quantity(found) == FORCE


def _real_plates(found: list[PlateColumns]) -> list[PlateColumns]:
    """Return the groups of columns that are plates, leaving out totals and unknown units."""
    known = [
        PlateColumns(
            plate.key, {slot: c for slot, c in plate.columns.items() if _has_known_unit(c, slot[0])}
        )
        for plate in found
    ]
    plates = [plate for plate in known if plate.axes(FORCE)]
    # If some plates have all three forces, a single force column is one that an analyst added,
    # unless it is an Fz that is named like theirs.
    if families := {_family(plate) for plate in plates if len(plate.axes(FORCE)) == 3}:
        plates = [
            plate
            for plate in plates
            if len(plate.axes(FORCE)) > 1 or (_family(plate) in families and _has_fz(plate))
        ]
    if not plates:
        raise RecordingError(_why_no_plates(found))
    if not all(map(_has_fz, plates)):
        raise RecordingError("a plate has no Fz column. Export the vertical force of each plate")
    return [plate for plate in plates if not _SUMS.intersection(plate.key)] or plates


def _has_fz(plate: PlateColumns) -> bool:
    return (FORCE, 2) in plate.columns


def _family(plate: PlateColumns) -> tuple[str, ...]:
    """Return a plate's key without its numbers, which FP1 and FP2 share."""
    return tuple("#" if word.isdecimal() else word for word in plate.key)


def _cell_at(cells: Sequence[str], index: int) -> str:
    return cells[index].strip("()[]- ") if index < len(cells) else ""


def _has_known_unit(column: Column, quantity: str) -> bool:
    return not column.unit or unit_size(column.unit, UNITS[quantity]) is not None


def _quantity(found: re.Match[str]) -> str:
    if found["letter"]:
        return _LETTERS[found["letter"]]
    quantity = next(name for name, words in _WORDS.items() if re.fullmatch(words, found["word"]))
    return POINT if found["role"] == "p" else quantity


def _plate_key(found: re.Match[str], group: str) -> tuple[str, ...]:
    """Return the words of a column's name that say which plate it belongs to."""
    fragments = [found[name] or "" for name in ("before", "between", "number", "after")]
    words = re.findall(r"[^\W\d_]+|\d+", " ".join([group.lower(), *fragments]))
    return tuple(word for word in words if not re.fullmatch(f"{_ANY_WORD}|ground|free", word))


def _why_no_plates(plates: list[PlateColumns]) -> str:
    forces = [c for plate in plates for slot, c in plate.columns.items() if slot[0] == FORCE]
    if any(re.fullmatch(r"m?v(olts?)?", column.unit, re.I) for column in forces):
        return "its forces are uncalibrated volts. Export calibrated forces, in newtons"
    if forces:
        return (
            f"its forces are in {forces[-1].unit!r}. "
            f"Export them in one of: {', '.join(FORCE_UNITS)}"
        )
    if any(plate.axes(POINT) for plate in plates):
        return "it has a centre of pressure but no force columns. Export the forces as well"
    return "it has no force columns. Export Fz, or Fx, Fy and Fz, for each plate under those names"
