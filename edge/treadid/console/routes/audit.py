"""The log of who changed what."""

from treadid.console.endpoints import Call, Routes
from treadid.console.handling import Answer, Cursor, Limit, Time, TimeSpan

route = Routes()


class AuditQuery(TimeSpan):
    actions: str | None = None
    """With commas between."""
    actor: str | None = None
    person_id: str | None = None
    from_lists: bool | None = None
    """False leaves out what the rows of members' lists changed, but not the imports themselves."""
    of_import: Cursor | None = None
    """The `number` of an `import_begun` or `imported` entry, for what its rows changed."""
    before: Cursor | None = None
    limit: Limit = 50


class AuditEntry(Answer):
    number: int
    time: Time
    actor: str
    """An operator, a token or a user of the device."""
    via: str
    action: str
    person_id: str | None
    person: str | None
    """Null once they are forgotten."""
    detail: str | None


class Audit(Answer):
    entries: list[AuditEntry]
    before: int | None
    """Asks for the next page, if there is one."""


class Actors(Answer):
    actors: list[str]


@route("GET", "audit", needs="administer")
def list_audit(call: Call, query: AuditQuery) -> Audit:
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


@route("GET", "audit/actors", needs="administer")
def list_actors(call: Call) -> Actors:
    """Everyone who has changed something at this door."""
    return Actors(actors=call.store.audit.actors())
