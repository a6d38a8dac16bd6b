"""Logging in, and the operators' accounts."""

from aiohttp import web
from pydantic import Field

from treadid.console.access import ACCESS, cookie_name
from treadid.console.credentials import FIRST_OPERATOR, MAX_PASSWORD_LENGTH, Credentials, Password
from treadid.console.credentials import Operator as StoredOperator
from treadid.console.endpoints import Call, Routes
from treadid.console.handling import Answer, Input, Refusal, version_of
from treadid.gallery.accounts import Role

route = Routes()


class Login(Input):
    operator: str = FIRST_OPERATOR
    password: str = Field(max_length=MAX_PASSWORD_LENGTH)


class Session(Answer):
    name: str
    may_change: bool


class NewOperator(Input):
    name: str
    role: Role
    password: str


class OperatorChanges(Input):
    role: Role | None = None
    password: str | None = None


class Operator(Answer):
    id: str
    version: str
    name: str
    role: Role
    local: bool
    """The first administrator, whom a site does not share."""
    can_log_in: bool
    """False if their stored password cannot be read. A new one mends that."""


class Operators(Answer):
    operators: list[Operator]


@route("POST", "session", needs=None, status=204)
async def log_in(call: Call, body: Login) -> web.Response:
    """Log in, and get a session cookie."""
    request, response = call.request, web.Response(status=204)
    cookie = await request.app[ACCESS].log_in(body.operator, body.password, request.remote)
    # Behind a proxy that ends TLS, only the browser's Origin tells that it is in use.
    secure = request.secure or request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(
        cookie_name(request), cookie, httponly=True, samesite="Strict", secure=secure
    )
    return response


@route("GET", "session")
async def show_session(call: Call) -> Session:
    """Who is asking."""
    return Session(name=call.caller.name, may_change="administer" in call.caller.rights)


@route("DELETE", "session", needs="view", status=204)
async def log_out(call: Call) -> web.Response:
    """Log out."""
    call.request.app[ACCESS].log_out(call.request)
    response = web.Response(status=204)
    response.del_cookie(cookie_name(call.request))
    return response


@route("GET", "operators", needs="administer")
def list_operators(call: Call) -> Operators:
    """Those who may log in."""
    return Operators(operators=list(map(_shown, Credentials(call.store).operators())))


@route("POST", "operators", status=201)
def add_operator(call: Call, body: NewOperator) -> Operator:
    """Add an operator."""
    password = Password.choose(body.password)
    return _shown(Credentials(call.store).add_operator(body.name, body.role, password))


@route("PATCH", "operators/{id}", versioned=True)
def change_operator(call: Call, id: str, body: OperatorChanges) -> Operator:
    """Change an operator's role, or their password, which logs them out."""
    credentials = Credentials(call.store)
    password = None if body.password is None else Password.choose(body.password)
    with call.store.transaction():
        name, before = _unchanged(call, id).name, credentials.operators()
        if body.role and body.role != credentials.existing(name).role:
            credentials.set_role(name, body.role)
        if password:
            credentials.set_password(password, name)
        _keep_an_administrator(before, credentials.operators())
        return _shown(credentials.existing(name))


@route("DELETE", "operators/{id}", versioned=True)
def remove_operator(call: Call, id: str) -> None:
    """Remove an operator, and log them out."""
    credentials = Credentials(call.store)
    with call.store.transaction():
        before = credentials.operators()
        credentials.remove_operator(_unchanged(call, id).name)
        _keep_an_administrator(before, credentials.operators())


def _shown(operator: StoredOperator) -> Operator:
    return Operator(
        id=operator.id,
        version=version_of(operator.role, operator.password and operator.password.salt),
        name=operator.name,
        role=operator.role,
        local=operator.local,
        can_log_in=operator.password is not None,
    )


def _unchanged(call: Call, operator_id: str) -> StoredOperator:
    for operator in Credentials(call.store).operators():
        if operator.id == operator_id:
            call.expect_version(_shown(operator).version)
            return operator
    raise Refusal(404, "not_found", "that operator has been removed")


def _keep_an_administrator(before: list[StoredOperator], after: list[StoredOperator]) -> None:
    """One whose password cannot be read is no substitute for one who can log in."""
    could_log_in = any(each.role == "administrator" and each.password for each in before)
    remaining = [each for each in after if each.role == "administrator"]
    if not remaining or (could_log_in and not any(each.password for each in remaining)):
        raise Refusal(422, "refused", "that would leave no administrator. Add another first")
