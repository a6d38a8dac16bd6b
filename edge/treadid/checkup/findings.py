"""The result of one of `doctor`'s checks."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    check: str  # a stable name: docs/floor/checking.md lists them
    status: Literal["ok", "problem", "skipped"]
    detail: str
    remedy: str | None = None
    plate: int | None = None  # from 1


def judged(check: str, ok: bool, detail: str, remedy: str, plate: int | None = None) -> Finding:
    """Return a finding that is ok, or else a problem with its remedy."""
    return Finding(check, "ok" if ok else "problem", detail, None if ok else remedy, plate)
