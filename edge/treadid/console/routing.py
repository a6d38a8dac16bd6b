"""What the API's routes have in common: who may call them, and how their bodies are read.

A handler that is a plain function runs in a thread, so it may use the gallery. A coroutine runs on
the event loop, so it must not block. Whatever a handler changes is audited under its caller's name.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Header, HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError
from starlette.requests import HTTPConnection
from starlette.types import Message, Receive, Scope, Send

from treadid.console import connections
from treadid.console.access import ANONYMOUS, RIGHTS, SECURITY_SCHEMES, Caller, Right
from treadid.console.schemas import Problem, Refusal
from treadid.gallery.audit import acting_as
from treadid.gallery.store import Store
from treadid.service.daemon import Service

API = "/api/v1"
JSON = "application/json"
FILE = "application/octet-stream"
MAX_BODY_BYTES = 16 * 1024
MAX_FILE_BYTES = 4 << 20

_Handler = TypeVar("_Handler", bound=Callable[..., Any])


def api_router(tag: str, prefix: str = API) -> APIRouter:
    """Return a router for the routes that the OpenAPI document lists under one tag."""
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=_GuardedRoute,
        responses={"default": {"model": Problem, "description": "An error"}},
        generate_unique_id_function=lambda route: route.name,
    )


def needs(right: Right | None) -> Callable[[_Handler], _Handler]:
    """Mark a handler with the right that its callers need, or with None if anyone may call it.

    Without this mark, a GET needs `view` and every other method needs `administer`.
    """

    def mark(handler: _Handler) -> _Handler:
        vars(handler)["needs"] = right
        return handler

    return mark


@dataclass(frozen=True)
class _Call:
    caller: Caller
    service: Service

    @property
    def store(self) -> Store:
        return self.service.store


async def _call(request: Request) -> _Call:
    return _Call(request.state.caller, request.app.state.service)


_IF_MATCH = "The `version` last seen. If it has changed since, the answer is 412."


async def _version_seen(
    header: Annotated[str, Header(alias="If-Match", description=_IF_MATCH)] = "*",
) -> str | None:
    version = header.strip('"')
    return None if version == "*" else version


# FastAPI fills in a handler's parameters of these types.
Call = Annotated[_Call, Depends(_call)]  # who is calling, and the service that they call
VersionSeen = Annotated[str | None, Depends(_version_seen)]  # None if the caller does not say


def expect_version(seen: str | None, current: str) -> None:
    """Refuse a write if the row has changed since the caller read it."""
    if seen not in (None, current):
        message = "someone else has changed this since, so nothing was done. Look again"
        raise Refusal(412, "changed", message)


def answers_text(media_type: str) -> dict[str, Any]:
    """Return the options of a route that answers with text. Its errors are still JSON."""
    content = {media_type: {"schema": {"type": "string"}}}
    return {"response_class": Response, "responses": {200: {"content": content}}}


def attachment(filename: str) -> dict[str, str]:
    """Return the header of a download. The name is not escaped, so it must hold no user's text."""
    return {"Content-Disposition": f'attachment; filename="{filename}"'}


def bad_request(where: tuple[int | str, ...], fault: str) -> Refusal:
    """Return the refusal of invalid input, given pydantic's path to the field and its message."""
    return Refusal(400, "bad_request", f"{'.'.join(map(str, where)) or 'the request'}: {fault}")


@asynccontextmanager
async def admitted(request: HTTPConnection, right: Right | None) -> AsyncIterator[None]:
    """Refuse a caller who lacks the right. Otherwise hold their connection, and act as them."""
    if right is None:
        request.state.caller = ANONYMOUS
        yield
        return
    caller = request.state.caller = await request.app.state.access.admit(request, right)
    with request.app.state.listener.hold(request.scope), acting_as(caller.name, caller.via):
        yield


class _GuardedRoute(APIRoute):
    """A route that checks the caller, and then the body, before FastAPI sees the request.

    These checks cannot be dependencies, because FastAPI reads and parses a body before it runs
    any. It would also take "no" for false, where this API insists on JSON's own types.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        if options["status_code"] == 204:
            options["response_class"] = Response  # the default would send a Content-Type
        super().__init__(path, endpoint, **options)
        default: Right = "view" if self.methods == {"GET"} else "administer"
        self._right: Right | None = getattr(endpoint, "needs", default)
        self._body_type: Any = self.body_field and self.body_field.field_info.annotation
        self._max_bytes = MAX_FILE_BYTES if self._body_type is bytes else MAX_BODY_BYTES
        self._unguarded, self.app = self.app, self._guarded

        audience = ", ".join(who for who, rights in RIGHTS.items() if self._right in rights)
        self.description += f"\n\nOpen to: {audience or 'anyone'}."
        security: list[Any] = [{name: []} for name in SECURITY_SCHEMES if self._right]
        self.openapi_extra = {"security": security, **(self.openapi_extra or {})}

    async def _guarded(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        self._check_size(int(request.headers.get("Content-Length", 0)))
        async with admitted(request, self._right):
            if self._body_type is None:
                return await self._unguarded(scope, receive, send)
            body = await self._checked_body(request)

            async def receive_again() -> Message:
                return {"type": "http.request", "body": body}

            await self._unguarded(scope, receive_again, send)

    async def _checked_body(self, request: Request) -> bytes:
        if self._body_type is bytes:
            return await self._read(request, FILE, "not_a_file")
        body = await self._read(request, JSON, "not_json")
        try:
            self._body_type.model_validate_json(body, strict=True)
        except ValidationError as error:
            first = error.errors()[0]
            raise bad_request(first["loc"], first["msg"]) from None
        return body

    async def _read(self, request: Request, media_type: str, code: str) -> bytes:
        # A form on another site cannot send either of our media types, so this also stops those.
        if request.headers.get("Content-Type", "").partition(";")[0].strip().lower() != media_type:
            raise Refusal(415, code, f"send the body as {media_type}")
        body = bytearray()
        try:
            async with asyncio.timeout(connections.STALL_S):
                async for chunk in request.stream():
                    body += chunk
                    self._check_size(len(body))
        except TimeoutError:
            raise HTTPException(408) from None
        return bytes(body)

    def _check_size(self, size_bytes: int) -> None:
        if size_bytes > self._max_bytes:
            raise Refusal(413, "too_large", f"a body may have at most {self._max_bytes} bytes")
