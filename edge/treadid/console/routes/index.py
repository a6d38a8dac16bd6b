"""All the routes, and the document that describes them."""

import json
from functools import cache
from typing import Any

from aiohttp import web

from treadid.console import openapi
from treadid.console.endpoints import Call, Routes
from treadid.console.routes import (
    audit,
    door,
    enrolment,
    events,
    lists,
    members,
    metrics,
    operators,
    people,
    rates,
    site,
    status,
    stream,
)

SUBJECTS = (
    status,
    stream,
    metrics,
    door,
    people,
    lists,
    members,
    enrolment,
    events,
    rates,
    site,
    operators,
    audit,
)

route = Routes()


@route("GET", "openapi.json", gives=dict[str, Any])
def describe_api(_: Call) -> web.Response:
    """This document."""
    return web.json_response(text=_document())


@cache
def _document() -> str:
    return json.dumps(openapi.describe(ENDPOINTS), indent=1)


ENDPOINTS = [*route, *(endpoint for subject in SUBJECTS for endpoint in subject.route)]
