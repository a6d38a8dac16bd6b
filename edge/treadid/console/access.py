"""Logging in and out, and what a request's cookie or token entitles it to."""

import asyncio
import math
import secrets
import time
from collections import deque
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection

from treadid.console.credentials import DECOY, Credentials, Operator, Scope
from treadid.console.schemas import Refusal
from treadid.errors import TreadidError
from treadid.gallery.accounts import Role

SESSION_S = 12 * 3600
_MAX_SESSIONS = 100
THROTTLE_S = 60
_TRIES_AN_ADDRESS = 5
_TRIES_IN_ALL = 30

Right = Literal["view", "administer", "metrics", "claims"]
RIGHTS: dict[Role | Scope, tuple[Right, ...]] = {
    "viewer": ("view", "metrics"),
    "administrator": ("view", "metrics", "claims", "administer"),
    "metrics": ("metrics",),
    "claims": ("claims",),
    "full": ("view", "metrics", "claims", "administer"),
}
# The two ways to prove who one is, as the OpenAPI document describes them.
SECURITY_SCHEMES = {
    "token": {"type": "http", "scheme": "bearer"},
    "session": {
        "type": "apiKey",
        "in": "cookie",
        "name": "treadid_session",
        "description": "The name ends in `_PORT` if the address has a port.",
    },
}

_Found = TypeVar("_Found")


class Caller(NamedTuple):
    name: str  # an operator's or a token's
    via: Literal["console", "api"]
    rights: tuple[Right, ...]


ANONYMOUS = Caller("", "api", ())


def cookie_name(request: HTTPConnection) -> str:
    """Return the name of the session's cookie, which ends in the port that the browser used.

    Browsers share cookies between the ports of a host. With one name, several doors that are
    tunnelled to one machine would overwrite each other's cookies.
    """
    port = request.headers.get("Host", "").rpartition(":")[2]
    return f"treadid_session_{port}" if port.isascii() and port.isdigit() else "treadid_session"


class Throttle:
    """Limits the wrong passwords a minute, from each address and from all together."""

    def __init__(self) -> None:
        self._tries: deque[tuple[float, str | None]] = deque()

    def take(self, address: str | None, now: float) -> None:
        """Count a try, or refuse it if there have been too many.

        A try is counted before its password is checked, so that parallel tries cannot slip through.
        """
        while self._tries and self._tries[0][0] <= now - THROTTLE_S:
            self._tries.popleft()
        everyone = [at for at, _ in self._tries]
        own = [at for at, origin in self._tries if origin == address]
        for tries, limit in ((own, _TRIES_AN_ADDRESS), (everyone, _TRIES_IN_ALL)):
            if len(tries) >= limit:
                wait_s = math.ceil(tries[0] + THROTTLE_S - now)
                message = f"too many wrong passwords. Try again in {wait_s} s"
                raise Refusal(429, "too_many_logins", message, Retry_After=str(wait_s))
        self._tries.append((now, address))

    def forgive(self, address: str | None, taken_at: float) -> None:
        """Stop counting a try whose password was right."""
        if (taken_at, address) in self._tries:
            self._tries.remove((taken_at, address))


class _Session(NamedTuple):
    operator: Operator  # as they were at the login, so that a change of password can be noticed
    expires_at: float


class Access:
    """Logs operators in and admits requests. A restart ends all sessions, which are in memory."""

    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials
        self._sessions: dict[str, _Session] = {}
        self._throttle = Throttle()
        # Each cookie begins with this, so that one from before a restart can be recognised.
        self._run_id = secrets.token_hex(4)
        # Passwords are hashed one at a time, so that logins cannot take all the door's cores.
        self._hashing = asyncio.Lock()

    async def log_in(self, name: str, typed: str, address: str | None) -> str:
        """Return a new session's cookie."""
        now = time.monotonic()
        self._throttle.take(address, now)
        if not await _ask_gallery(self.credentials.operators):
            message = "no password is set. On the device, run: treadid console password"
            raise Refusal(401, "no_password", message)
        operator = await _ask_gallery(lambda: self.credentials.operator(name))
        password = (operator and operator.password) or DECOY
        async with self._hashing:
            if not await run_in_threadpool(password.matches, typed) or operator is None:
                raise Refusal(401, "wrong_password", "that name and password do not go together")
        self._throttle.forgive(address, now)
        if len(self._sessions) >= _MAX_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        cookie = self._run_id + secrets.token_urlsafe(32)
        self._sessions[cookie] = _Session(operator, now + SESSION_S)
        return cookie

    def log_out(self, request: HTTPConnection) -> None:
        self._sessions.pop(request.cookies.get(cookie_name(request), ""), None)

    async def admit(self, request: HTTPConnection, needs: Right) -> Caller:
        """Return who sent a request, or refuse it if they are unknown or lack the right."""
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            token = await _ask_gallery(lambda: self.credentials.token(secret.strip()))
            if token is None:
                raise _unauthorised("that is no token of this device")
            caller = Caller(token.name, "api", RIGHTS[token.scope])
            refusal = f"a token with the scope {token.scope} may not do this"
        else:
            operator = await self._logged_in(request.cookies.get(cookie_name(request)))
            caller = Caller(operator.name, "console", RIGHTS[operator.role])
            refusal = "only an administrator may do this"
        if needs not in caller.rights:
            raise Refusal(403, "wrong_scope", refusal)
        return caller

    async def _logged_in(self, cookie: str | None) -> Operator:
        if not cookie:
            raise _unauthorised("log in, or send a token")
        if (session := self._sessions.get(cookie)) is None:
            why = "" if cookie.startswith(self._run_id) else ", as the device restarted"
            raise _unauthorised(f"you were logged out{why}")
        if time.monotonic() > session.expires_at:
            raise _unauthorised(f"you were logged out, as {SESSION_S // 3600} hours have passed")
        operator = await _ask_gallery(lambda: self.credentials.operator(session.operator.name))
        if operator is None:
            raise _unauthorised("you were logged out, as your account was removed")
        if operator.password != session.operator.password:
            raise _unauthorised("you were logged out, as your password was changed")
        return operator


def _unauthorised(why: str) -> Refusal:
    return Refusal(401, "unauthorised", why, WWW_Authenticate="Bearer")


async def _ask_gallery(question: Callable[[], _Found]) -> _Found:
    """Read from the gallery in a thread, on behalf of a caller who is not yet known."""
    try:
        return await run_in_threadpool(question)
    except TreadidError as error:
        # The error may name files of the device, which an unknown caller is not told.
        message = "the device cannot read its gallery. Its log says why"
        raise Refusal(503, "gallery_fault", message) from error
