"""The web application: its routes and pages, and the checks and headers common to all of them."""

import asyncio
import json
from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from fastapi.openapi.utils import get_openapi
from fastapi.responses import FileResponse, RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from treadid.console import connections
from treadid.console.access import SECURITY_SCHEMES, Access
from treadid.console.credentials import Credentials
from treadid.console.routes import door, enrolment, events, operators, people, rates, status, stream
from treadid.console.routing import API, JSON, api_router, bad_request
from treadid.console.schemas import Problem, Refusal
from treadid.errors import DuplicateWalker, GalleryUnreadable, SiteError, TreadidError
from treadid.service.daemon import Service
from treadid.service.doorkeeper import NobodyClaimed, TooManyClaims
from treadid.service.enrolment import WrongMoment

STATIC = Path(__file__).with_name("static")
LOGIN_FILES = ("/login", "/static/login.js", "/static/base.css", "/static/logo.svg")

_MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "application/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_SAFETY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # a forgotten person must not live on in a browser's cache
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Server": "treadid",
}
# The status and code of the service's errors. Any other refusal of the gallery is a 422.
_REFUSALS = {
    DuplicateWalker: (409, "duplicate_walker"),
    WrongMoment: (409, "wrong_moment"),
    NobodyClaimed: (404, "not_found"),
    TooManyClaims: (429, "too_many_claims"),
}
_INVALID_QUERY = (RequestValidationError, WebSocketRequestValidationError)

_index = api_router("index")


@_index.get("/openapi.json", response_model=dict[str, Any])
def describe_api() -> Response:
    """This document."""
    return Response(json.dumps(openapi_document(), indent=1), media_type=JSON)


_ROUTERS = (
    _index,
    status.router,
    stream.router,
    status.metrics_router,
    door.router,
    people.router,
    people.lists_router,
    people.members_router,
    enrolment.router,
    events.router,
    rates.router,
    events.site_router,
    operators.router,
    operators.audit_router,
)
API_ROUTES = [route for router in _ROUTERS for route in router.routes]


@cache
def openapi_document() -> dict[str, Any]:
    document = get_openapi(title="treadid", version=version("treadid"), routes=API_ROUTES)
    document["components"]["securitySchemes"] = SECURITY_SCHEMES
    return document


class App(FastAPI):
    """The console of one service. Handlers reach the service through the `state`."""

    def __init__(self, service: Service, listener: connections.Listener) -> None:
        super().__init__(
            # `include_router` would analyse every handler a second time, which slows the start.
            routes=[*API_ROUTES, *_page_routes()],
            redirect_slashes=False,
            # FastAPI's own copy of the document needs no login, and the pages that it makes of
            # it load their scripts from other hosts.
            openapi_url=None,
            # Nothing leaves the device unasked, whatever the environment's variables say.
            telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        )
        for kind in (Refusal, TreadidError, HTTPException, ClientDisconnect, *_INVALID_QUERY):
            self.add_exception_handler(kind, _explain)
        self.state.service = service
        self.state.listener = listener
        self.state.access = Access(Credentials(service.store))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer a request unless another site prompted it, and cut off a client that stalls."""

        async def send_guarded(message: Message) -> None:
            if "headers" in message:
                _complete_headers(MutableHeaders(scope=message))
            try:
                async with asyncio.timeout(connections.STALL_S):
                    await send(message)
            except TimeoutError:
                self.state.listener.cut(scope)

        answer: ASGIApp = super().__call__
        if _is_cross_site(HTTPConnection(scope)):
            answer = _problem(Refusal(403, "cross_site", "requests from other sites are refused"))
        await answer(scope, receive, send_guarded)


def _is_cross_site(request: HTTPConnection) -> bool:
    """Whether another site's page made a browser send this request or open this WebSocket."""
    host = request.headers.get("Host")
    # A page is served by https where we end TLS, and also where a proxy in front of us does.
    own_origins = [f"https://{host}"]
    if request.scope["scheme"] in ("http", "ws"):
        own_origins.append(f"http://{host}")
    if request.headers.get("Origin") not in (None, *own_origins):
        return True
    follows_link = request.scope.get("method") == "GET" and request.scope["path"] in ("/", "/login")
    return request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not follows_link


def _complete_headers(headers: MutableHeaders) -> None:
    headers.update(_SAFETY_HEADERS)
    if headers.get("Content-Type") == JSON:
        headers["Content-Type"] = f"{JSON}; charset=utf-8"


async def _explain(_: HTTPConnection, error: Exception) -> Response:
    return _problem(_as_refusal(error))


def _problem(refusal: Refusal) -> Response:
    body = Problem(code=refusal.code, error=str(refusal)).model_dump()
    return Response(json.dumps(body), refusal.status, refusal.headers, JSON)


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, _INVALID_QUERY):
        first = error.errors()[0]
        return bad_request(first["loc"][1:], first["msg"])  # the path begins with "query"
    if isinstance(error, SiteError):
        return Refusal(503, "site_offline", str(error))
    if isinstance(error, TreadidError):
        # A failure of the gallery's file or disk is raised from another error. A refusal is not.
        broken = isinstance(error, GalleryUnreadable) or error.__cause__ is not None
        default = (503, "gallery_fault") if broken else (422, "refused")
        return Refusal(*_REFUSALS.get(type(error), default), error.without_commands)
    # What is left is a plain HTTP error, or a client that went away before its body was complete.
    status = HTTPStatus(error.status_code if isinstance(error, HTTPException) else 400)
    phrase = status.phrase.lower()
    return Refusal(status, phrase.replace(" ", "_"), f"{phrase}. See {API}/openapi.json")


def _page_routes() -> list[Route]:
    """Return a route for each static file, so that no address can name any other file."""
    files = {"/": STATIC / "index.html", "/login": STATIC / "login.html"}
    for path in STATIC.rglob("*"):
        if path.suffix in (".js", ".css", ".svg"):
            files[f"/static/{path.relative_to(STATIC).as_posix()}"] = path
    return [_page_route(address, path) for address, path in files.items()]


def _page_route(address: str, path: Path) -> Route:
    async def serve(request: Request) -> Response:
        try:
            if address not in LOGIN_FILES:
                await request.app.state.access.admit(request, "view")
        except Refusal:
            if address == "/":
                return RedirectResponse("/login", 303)  # that page tells why they must log in
            raise
        media_type = _MEDIA_TYPES[path.suffix]
        return FileResponse(path, headers={"Content-Type": media_type}, media_type=media_type)

    return Route(address, serve)
