"""The units of force, length and moment that readers know, and their many spellings."""

import functools
import re
from collections.abc import Mapping

# Each unit's size in N, m or N*m.
FORCE_UNITS = {"N": 1.0, "kN": 1000.0, "lbf": 4.4482216152605, "kgf": 9.80665}
LENGTH_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
MOMENT_UNITS = {
    "Nm": 1.0,
    "Ncm": 0.01,
    "Nmm": 0.001,
    "kNm": 1000.0,
    "kgf-m": FORCE_UNITS["kgf"],
    "lbf-in": FORCE_UNITS["lbf"] * 0.0254,
    "lbf-ft": FORCE_UNITS["lbf"] * 0.3048,
}
# Substitutions that reduce any spelling of a unit to one form. They are applied in order.
_SPELLINGS = (
    (r"newtons?", "n"),
    (r"pounds?(force)?|lb(s|f(?!t))?", "lbf"),
    (r"met(er|re)s?", "m"),
    (r"milli", "m"),
    (r"centi", "c"),
    (r"kilo", "k"),
    (r"inch(es)?", "in"),
    (r"f(ee|oo)t", "ft"),
    (r"^kg(rams?)?(f(orce)?)?", "kgf"),
    (r"^(in|ft)lbf$", r"lbf\1"),
    (r"^([mc]?m)n$", r"n\1"),
)


def unit_size(name: str | None, units: Mapping[str, float]) -> float | None:
    """Return a unit's size in SI however it is spelt (N.mm, N-mm, Nmm), or None if unknown."""
    wanted = _normalised(name or "")
    return next((size for unit, size in units.items() if _normalised(unit) == wanted), None)


@functools.lru_cache(1024)
def _normalised(unit: str) -> str:
    unit = re.sub(r"[^a-z/%]", "", unit.lower())
    for pattern, spelling in _SPELLINGS:
        unit = re.sub(pattern, spelling, unit)
    return unit
