"""What every request and every answer goes through."""

import logging

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from treadid.console.handling import API, Problem, Refusal
from treadid.errors import DuplicateWalker, GalleryUnreadable, SiteError, TreadidError
from treadid.service.doorkeeper import NobodyClaimed, TooManyClaims
from treadid.service.enrolment import WrongMoment

REFUSALS = {
    DuplicateWalker: (409, "duplicate_walker"),
    WrongMoment: (409, "wrong_moment"),
    NobodyClaimed: (404, "not_found"),
    TooManyClaims: (429, "too_many_claims"),
}
SAFETY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # a forgotten person must not live on in a browser's cache
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Server": "treadid",
}


@web.middleware
async def explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (Refusal, TreadidError, web.HTTPClientError) as error:
        if request.writer.output_size:
            raise  # the answer has begun, and only breaking it off can show that it failed
        refusal = _as_refusal(error)
    body = Problem(code=refusal.code, error=str(refusal)).model_dump()
    return web.json_response(body, status=refusal.status, headers=refusal.headers)


@web.middleware
async def refuse_other_sites(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Refuse what another site's page makes a browser send, WebSockets included."""
    origin = request.headers.get("Origin")
    foreign = origin not in (None, f"https://{request.host}", f"{request.scheme}://{request.host}")
    prompted = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    following_a_link = request.method == "GET" and request.path in ("/", "/login")
    if foreign or (prompted and not following_a_link):
        raise Refusal(403, "cross_site", "requests from other sites are refused")
    return await handler(request)


async def add_safety_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(SAFETY_HEADERS)


def is_our_fault(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | ConnectionError)


def _as_refusal(error: Refusal | TreadidError | web.HTTPClientError) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, web.HTTPClientError):
        code = error.reason.lower().replace(" ", "_")
        return Refusal(error.status, code, f"{error.reason.lower()}. See {API}/openapi.json")
    if isinstance(error, SiteError):
        return Refusal(503, "site_offline", str(error))
    # The gallery's own refusals have no cause; failures of its file and disk do.
    broken = isinstance(error, GalleryUnreadable) or error.__cause__ is not None
    default = (503, "gallery_fault") if broken else (422, "refused")
    return Refusal(*REFUSALS.get(type(error), default), error.without_commands)
