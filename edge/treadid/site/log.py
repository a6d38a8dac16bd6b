"""Reading the events of all doors."""

import uuid
from collections.abc import Iterator
from typing import Any

from treadid.gallery.personal_data import iso_time
from treadid.gallery.store import Store
from treadid.site.link import Link
from treadid.site.server import explained, read_site


def site_events(store: Store, limit: int) -> Iterator[dict[str, Any]]:
    """Yield the newest events first. The server has no names, so they come from this gallery."""
    names = {person.id: person.name for person in store.people()}
    with Link(store) as link, explained(as_door=True):
        read_site(link.connection)
        for row in link.connection.cursor().stream(
            """SELECT id::text, time, doors.name AS door, decision, person_id::text AS person,
                   claimed_id::text AS claimed, actual_id::text AS actual, review, score, steps,
                   direction, reason, action, simulated, kind, panel
               FROM treadid.events JOIN treadid.doors ON role = door
               ORDER BY time DESC LIMIT %s""",
            (limit,),
        ):
            event = row._asdict() | {"time": row.time.isoformat(timespec="milliseconds")}
            for column in ("person", "claimed", "actual"):
                event[column] = names.get(event[column], event[column])
            yield event


def events_elsewhere(store: Store, person_id: str) -> list[dict[str, Any]]:
    """Return the site's events of one person that this door lacks, without other people's ids."""
    with Link(store) as link, explained(as_door=True):
        read_site(link.connection)
        rows = link.connection.execute(
            """SELECT id::text, time, doors.name AS door, kind, decision,
                   person_id IS NOT DISTINCT FROM %(who)s AS named,
                   claimed_id IS NOT DISTINCT FROM %(who)s AS claimed,
                   review, score, direction, reason, action, panel
               FROM treadid.events JOIN treadid.doors ON role = door
               WHERE %(who)s IN (person_id, claimed_id, actual_id, withheld_id)""",
            {"who": uuid.UUID(person_id)},
        ).fetchall()
    events = []
    for row in rows:
        event = row._asdict()
        if store.events.get(event.pop("id")) is None:
            events.append(event | {"time": iso_time(row.time.timestamp()), "walk": None})
    return events
