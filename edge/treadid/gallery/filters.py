"""The optional filters of a query on one of the logs."""

from collections.abc import Collection, Mapping

Filters = Mapping[str, object]  # each condition in SQL, and its one value or None if it is not used


def among(column: str, words: Collection[str] | None) -> Filters:
    """Return the filter that a column holds one of some words, none of which has a space."""
    return {f"instr(?, ' ' || {column} || ' ')": None if words is None else f" {' '.join(words)} "}


def where(filters: Filters) -> tuple[str, list[object]]:
    """Return the condition that all the filters in use hold, and its values in order."""
    used = {test: value for test, value in filters.items() if value is not None}
    return " AND ".join(used) or "1", list(used.values())
