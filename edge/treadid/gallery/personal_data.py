"""The export of all that the gallery holds about one person."""

from typing import Any

import numpy as np

from treadid.gait.step import Pass
from treadid.gallery.audit import AuditEntry
from treadid.gallery.cards import Card
from treadid.gallery.clock import iso_time
from treadid.gallery.events import Event, EventLog
from treadid.gallery.people import StoredPass, existing_person
from treadid.gallery.steps import describe_step, joined
from treadid.gallery.store import Store
from treadid.signals import LOADS

_VERSION = 1
_RIGHTS_TOPICS = ("barred", "suspended", "last_day", "entry", "grace_until", "consent", "card:")


def personal_data(store: Store, person_id: str) -> dict[str, Any]:
    """Return a person's data in a form that `json.dumps` takes."""
    with store.snapshot():
        person = existing_person(store.db, person_id)
        cards, account = store.cards, store.accounts.find(person.name)
        changes = store.audit.page(limit=None, person_id=person_id)
        events = store.events.page(mentioning=person_id, limit=None)
        return {
            "version": _VERSION,
            "id": person_id,
            "person": person.name,
            "member_id": person.member_id,
            "consent": person.consent,
            "agreed": person.agreed,
            "enrolled_at": iso_time(person.enrolled_at),
            "suspended": person.suspended,
            "allowed_in": person.allowed_in,
            "end_date": person.last_day and person.last_day.isoformat(),
            "card_only": person.card_only,
            "learning": person.learning,
            "grace_until": person.grace_until and iso_time(person.grace_until),
            "panel_number": cards.panel_number_text(person_id) if cards.has_key() else None,
            "cards": list(map(_card, cards.of(person_id))),
            "account": account and {"role": account.role, "added_at": iso_time(account.added_at)},
            "decisions": _standing_facts(store, person_id),
            "changes": list(map(_change, changes)),
            "load_columns": list(LOADS),
            "passes": list(map(_pass, store.passes(person_id, displaced_too=True))),
            "events": [_event(event, person_id, store.events) for event in events],
        }


def _card(card: Card) -> dict[str, Any]:
    times = {
        "added_at": iso_time(card.added_at),
        "used_at": card.used_at and iso_time(card.used_at),
    }
    return {"id": card.id, "label": card.label, **times}


def _standing_facts(store: Store, person_id: str) -> list[dict[str, Any]]:
    """Return the facts on a person's rights, from any door, without the operators' names."""
    facts = [stored.fact for stored in store.facts.about(person_id)]
    return [
        {"about": fact.kind.rstrip(":"), "value": fact.value, "time": iso_time(fact.time)}
        for fact in sorted(facts, key=lambda fact: (fact.time, fact.topic))
        if fact.kind in _RIGHTS_TOPICS and fact.via != "upgrade"
    ]


def _change(entry: AuditEntry) -> dict[str, Any]:
    fields = {name: getattr(entry, name) for name in ("via", "action", "detail")}
    return {"time": iso_time(entry.time), **fields}


def _pass(stored: StoredPass) -> dict[str, Any]:
    described = {"id": stored.id, "origin": stored.origin, "time": iso_time(stored.time)}
    return described | _steps(stored.pass_)


def _steps(pass_: Pass) -> dict[str, Any]:
    steps = [describe_step(s) | {"loads": np.round(s.loads, 4).tolist()} for s in pass_.steps]
    return {"direction": pass_.direction, "simulated": pass_.simulated, "steps": steps}


def _event(event: Event, person_id: str, log: EventLog) -> dict[str, Any]:
    """Describe an event without other people's data.

    That means their names, and their steps if the door mistook them for this person.
    """
    walker_id = event.actual_id if event.review else event.person_id
    passes = log.passes(event.id) if walker_id == person_id else []
    return {
        "time": iso_time(event.time),
        "kind": event.kind,
        "decision": event.decision,
        "named": event.person_id == person_id,
        "claimed": event.claimed_id == person_id,
        "review": event.review,
        "score": event.score,
        "direction": event.direction,
        "reason": event.reason,
        "action": event.action,
        "panel": event.panel,
        "walk": _steps(joined(passes)) if passes else None,
    }
