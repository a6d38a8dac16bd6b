"""Runs the graphs that project steps, and score and search templates.

export/treadid_export/matching.py defines them.
"""

from functools import cache
from importlib.resources import files
from typing import Any, Literal

from numpy.typing import NDArray

from treadid.model.runtime import open_session

Graph = Literal["project", "score", "search"]


def run(graph: Graph, feeds: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
    session, outputs = _session(graph)
    return session.run(outputs, feeds)


@cache
def _session(graph: Graph) -> tuple[Any, list[str]]:
    session = open_session(files("treadid.scoring").joinpath(f"graphs/{graph}.onnx").read_bytes())
    return session, [output.name for output in session.get_outputs()]
