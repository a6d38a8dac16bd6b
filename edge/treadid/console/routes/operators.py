"""Routes for logging in, for the operators' accounts, and for the log of who changed what."""

from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import Field

from treadid.console.access import cookie_name
from treadid.console.credentials import FIRST_OPERATOR, MAX_PASSWORD_LENGTH, Credentials, Password
from treadid.console.credentials import Operator as StoredOperator
from treadid.console.routing import (
    Call,
    VersionSeen,
    api_router,
    expect_version,
    needs,
)
from treadid.console.schemas import (
    Answer,
    Cursor,
    Input,
    Limit,
    Refusal,
    TimeSpan,
    version_of,
    with_fields_of,
)
from treadid.gallery import audit
from treadid.gallery.accounts import Role

router = api_router("operators")
audit_router = api_router("audit")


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
    """True for the first administrator, whose account stays at this door and is not shared."""
    can_log_in: bool
    """False if their stored password cannot be read. A new one mends that."""


class Operators(Answer):
    operators: list[Operator]


@router.post("/session", status_code=204)
@needs(None)
async def log_in(request: Request, body: Login, response: Response) -> None:
    """Log in, and get a session cookie."""
    address = request.client and request.client.host
    cookie = await request.app.state.access.log_in(body.operator, body.password, address)
    # Behind a proxy that ends TLS, only the browser's Origin tells that TLS is in use.
    origin = request.headers.get("Origin", "")
    secure = request.scope["scheme"] == "https" or origin.startswith("https:")
    strict: Any = "Strict"  # as the standard spells it; Starlette's type allows only lower case
    response.set_cookie(cookie_name(request), cookie, httponly=True, samesite=strict, secure=secure)


@router.get("/session")
async def show_session(call: Call) -> Session:
    """Who is asking."""
    return Session(name=call.caller.name, may_change="administer" in call.caller.rights)


@router.delete("/session", status_code=204)
@needs("view")
async def log_out(request: Request, response: Response) -> None:
    """Log out."""
    request.app.state.access.log_out(request)
    response.delete_cookie(cookie_name(request), samesite=None)


@router.get("/operators")
@needs("administer")
def list_operators(call: Call) -> Operators:
    """Everyone who may log in."""
    return Operators(operators=list(map(_answer_for, Credentials(call.store).operators())))


@router.post("/operators", status_code=201)
def add_operator(call: Call, body: NewOperator) -> Operator:
    """Add an operator."""
    password = Password.choose(body.password)
    return _answer_for(Credentials(call.store).add_operator(body.name, body.role, password))


@router.patch("/operators/{id}")
def change_operator(call: Call, id: str, body: OperatorChanges, seen: VersionSeen) -> Operator:
    """Change an operator's role, or their password, which logs them out."""
    credentials = Credentials(call.store)
    password = None if body.password is None else Password.choose(body.password)
    with call.store.transaction():
        name, before = _unchanged(call, id, seen).name, credentials.operators()
        if body.role and body.role != credentials.existing(name).role:
            credentials.set_role(name, body.role)
        if password:
            credentials.set_password(password, name)
        _keep_an_administrator(before, credentials.operators())
        return _answer_for(credentials.existing(name))


@router.delete("/operators/{id}", status_code=204)
def remove_operator(call: Call, id: str, seen: VersionSeen) -> None:
    """Remove an operator, and log them out."""
    credentials = Credentials(call.store)
    with call.store.transaction():
        before = credentials.operators()
        credentials.remove_operator(_unchanged(call, id, seen).name)
        _keep_an_administrator(before, credentials.operators())


def _answer_for(operator: StoredOperator) -> Operator:
    return Operator(
        id=operator.id,
        version=version_of(operator.role, operator.password and operator.password.salt),
        name=operator.name,
        role=operator.role,
        local=operator.local,
        can_log_in=operator.password is not None,
    )


def _unchanged(call: Call, operator_id: str, seen: str | None) -> StoredOperator:
    """Return an operator, or refuse if they are gone or have changed since the caller saw them."""
    for operator in Credentials(call.store).operators():
        if operator.id == operator_id:
            expect_version(seen, _answer_for(operator).version)
            return operator
    raise Refusal(404, "not_found", "that operator has been removed")


def _keep_an_administrator(before: list[StoredOperator], after: list[StoredOperator]) -> None:
    """Refuse a change that leaves no administrator, or none who can log in where one could before.

    An administrator whose stored password cannot be read cannot log in.
    """
    could_log_in = any(each.role == "administrator" and each.password for each in before)
    remaining = [each for each in after if each.role == "administrator"]
    if not remaining or (could_log_in and not any(each.password for each in remaining)):
        raise Refusal(422, "refused", "that would leave no administrator. Add another first")


class AuditQuery(TimeSpan):
    actions: str | None = None
    """Only these actions, separated by commas."""
    actor: str | None = None
    person_id: str | None = None
    from_lists: bool | None = None
    """False leaves out the changes made by the rows of members' lists. The imports still show."""
    of_import: Cursor | None = None
    """Only the changes made by one import: the `number` of its `import_begun` or `imported`."""
    before: Cursor | None = None
    limit: Limit = 50


@with_fields_of(audit.AuditEntry, "number", "time", "action", "person_id", "detail")
class AuditEntry(Answer):
    actor: str
    """An operator, a token or a user of the device."""
    via: str
    person: str | None
    """Null once they are forgotten."""


class Audit(Answer):
    entries: list[AuditEntry]
    before: int | None
    """Send this as `before` to get the next page. Null on the last page."""


class Actors(Answer):
    actors: list[str]


@audit_router.get("/audit")
@needs("administer")
def list_audit(call: Call, query: Annotated[AuditQuery, Query()]) -> Audit:
    """Who changed what at this door, newest first."""
    found = call.store.audit.page(
        query.before,
        query.limit + 1,
        query.person_id,
        query.actions.split(",") if query.actions else None,
        actor=query.actor,
        from_lists=query.from_lists,
        of_import=query.of_import,
        **query.in_seconds(),
    )
    shown = found[: query.limit]
    before = shown[-1].number if len(found) > len(shown) else None
    return Audit.model_validate({"entries": shown, "before": before})


@audit_router.get("/audit/actors")
@needs("administer")
def list_actors(call: Call) -> Actors:
    """Everyone who has changed something at this door."""
    return Actors(actors=call.store.audit.actors())
