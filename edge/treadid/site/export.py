"""A person's data from this door's gallery and from its site's log."""

from typing import Any

from treadid.errors import SiteError
from treadid.gallery.personal_data import personal_data
from treadid.gallery.store import Store


def export_person(store: Store, person_id: str, this_door_only: bool = False) -> dict[str, Any]:
    """Return all that is held about a person, and note the export in the audit log."""
    data = personal_data(store, person_id)
    if membership := store.site.membership():
        events = [event | {"door": membership.door} for event in data["events"]]
        if not this_door_only:
            events += _events_elsewhere(store, person_id)
        events.sort(key=lambda event: event["time"], reverse=True)
        data |= {"events": events, "this_door_only": this_door_only}
    store.audit.record("exported", "", person_id)
    return data


def _events_elsewhere(store: Store, person_id: str) -> list[dict[str, Any]]:
    from treadid.site.link import events_elsewhere  # needs the `site` extra

    try:
        return events_elsewhere(store, person_id)
    except SiteError as error:
        raise SiteError(
            f"the export would lack the other doors' events: {error}. Or export this door only"
        ) from error
