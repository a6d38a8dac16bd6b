"""Parses a source's URL, which for all but the bridge is `scheme:target?name=value`."""

import re
from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import parse_qsl

from treadid.errors import SourceError

Options = Mapping[str, tuple[Any, Collection[Any]]]  # for each name, its default and its choices


def parse_address(url: str, offered: Options) -> tuple[str, dict[str, Any]]:
    """Return the target and a value for each option. Raises SourceError."""
    target, _, query = url.partition(":")[2].partition("?")
    options = {name: default for name, (default, _) in offered.items()}
    for name, text in parse_qsl(query, keep_blank_values=True):
        if name not in offered:
            known = " and ".join(offered) or "none"
            raise SourceError(f"{url}: there is no option {name!r}. This source takes {known}")
        _, choices = offered[name]
        value = int(text) if re.fullmatch(r"[0-9]{1,9}", text) else text
        if type(value) is not type(options[name]) or value not in choices:
            raise SourceError(f"{url}: {name} cannot be {text!r}. Use {_listed(choices)}")
        options[name] = value
    return target, options


def _listed(choices: Collection[Any]) -> str:
    if isinstance(choices, range):
        return f"a whole number from {choices[0]} to {choices[-1]}"
    return f"one of {', '.join(map(str, sorted(choices)))}"
