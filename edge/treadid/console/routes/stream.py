"""The live stream of events, over a WebSocket."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, HTTPException, Query, WebSocket, WebSocketDisconnect
from starlette.status import WS_1008_POLICY_VIOLATION

from treadid.console.routes.enrolment import enrolment_of
from treadid.console.routes.events import event_of
from treadid.console.routes.status import status_of
from treadid.console.routing import Call, admitted, api_router
from treadid.console.schemas import Input, Refusal
from treadid.service.broadcast import Listener, Message
from treadid.service.daemon import Service

MAX_STREAMS = 32
_STATUS_EVERY_S = 1.0

router = api_router("stream")


class Wants(Input):
    traces: bool = False
    """Also send the forces and the footprints."""


# OpenAPI has no way to describe a WebSocket. This route stands for it in the document, and
# answers a request that does not ask for the upgrade.
@router.get("/stream", status_code=101, response_model=None)
async def stream(call: Call, query: Annotated[Wants, Query()]) -> None:
    """A WebSocket of JSON objects, each with a `type`."""
    _check_room(call.service)
    raise HTTPException(400)


async def _admit_viewer(socket: WebSocket) -> AsyncIterator[None]:
    async with admitted(socket, "view"):
        yield


@router.websocket("/stream", dependencies=[Depends(_admit_viewer)])
async def open_stream(socket: WebSocket, query: Annotated[Wants, Query()]) -> None:
    service: Service = socket.app.state.service
    _check_room(service)
    loop, ready = asyncio.get_running_loop(), asyncio.Event()

    def wake() -> None:
        if not ready.is_set():
            loop.call_soon_threadsafe(ready.set)

    with service.broadcast.listen(wake, query.traces) as listener:
        await socket.accept()
        sending = asyncio.create_task(_send_messages(socket, service, listener, ready))
        try:
            # Whatever the client sends is ignored. Reading it is how we learn that they have left.
            while (await socket.receive())["type"] != "websocket.disconnect":
                pass
        finally:
            sending.cancel()


def _check_room(service: Service) -> None:
    if len(service.broadcast) >= MAX_STREAMS:
        raise Refusal(503, "too_many_streams", f"{MAX_STREAMS} streams are open. Close one")


async def _send_messages(
    socket: WebSocket, service: Service, listener: Listener, ready: asyncio.Event
) -> None:
    """Send the service's messages, and its status each second, until the client's login ends."""

    async def send(message: Message) -> None:
        if message["type"] == "enrolment":
            message = enrolment_of(message).model_dump()
        elif message["type"] in ("event", "event_changed"):
            message = event_of(message).model_dump()
        await socket.send_text(json.dumps(message))

    try:
        await send({"type": "enrolment", **service.enrolling.state})
        while await _still_admitted(socket):
            await send({"type": "status", **status_of(service).model_dump()})
            next_status = time.monotonic() + _STATUS_EVERY_S
            while (left_s := next_status - time.monotonic()) > 0:
                ready.clear()
                if message := service.broadcast.take(listener):
                    await send(message)
                else:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(ready.wait(), left_s)
        await socket.close(WS_1008_POLICY_VIOLATION)
    except (OSError, Refusal, WebSocketDisconnect, RuntimeError):
        # uvicorn raises the RuntimeError once it has given up on a client that answers no pings.
        socket.app.state.listener.cut(socket.scope)


async def _still_admitted(socket: WebSocket) -> bool:
    """Whether the client's session or token still holds. Raises if the gallery cannot tell."""
    try:
        await socket.app.state.access.admit(socket, "view")
    except Refusal as refusal:
        if refusal.code == "gallery_fault":
            raise
        return False
    return True
