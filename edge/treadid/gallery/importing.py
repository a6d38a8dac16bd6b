"""Adding and updating members from a list. An import never removes anyone, or any card."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from treadid.errors import GalleryError
from treadid.gallery.cards import MAX_CARDS
from treadid.gallery.members_list import Member, MembersList
from treadid.gallery.names import name_key
from treadid.gallery.records import Person, end_of
from treadid.gallery.store import Store

AGREED = "agreed, by the members' list"
CARD_ONLY = "card only: has not agreed to be recognised by their walk"

Effect = Literal["added", "updated", "unchanged"]


class Refused(NamedTuple):
    row: int  # as a spreadsheet numbers it
    reason: str


@dataclass(frozen=True)
class Imported:
    added: int
    updated: int
    unchanged: int
    refused: list[Refused]
    ignored_columns: list[str] = field(default_factory=list)


def import_members(
    store: Store,
    content: bytes,
    filename: str,
    dry_run: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Imported:
    """Apply each row whole or refuse it. The same list can be imported again without harm."""
    listed = MembersList(content, filename)
    members, refused = _parse(listed)
    effects: Counter[Effect] = Counter()

    def apply(row: int) -> None:
        try:
            person = store.find(members[row].name)
            effect = _effect(store, person, members[row])
        except GalleryError as error:
            refused.append(Refused(row, str(error)))
            return
        if effect != "unchanged" and not dry_run:
            _write(store, person, members[row])
        effects[effect] += 1
        progress(effects.total(), len(members))

    if dry_run:
        for row in members:
            apply(row)
    else:
        store.audit.record("import_begun", f"rows: {len(listed.rows)}")  # it may be cut short
        store.db.in_slices(members, apply)
        store.audit.record(
            "imported",
            f"added {effects['added']}, updated {effects['updated']}, refused {len(refused)}",
        )
    counts = effects["added"], effects["updated"], effects["unchanged"]
    return Imported(*counts, sorted(refused), listed.unknown_columns)


def _parse(listed: MembersList) -> tuple[dict[int, Member], list[Refused]]:
    """A name that comes twice may be two people, who must not end up with each other's cards."""
    members, refused = {}, []
    first_rows: dict[tuple[str, str | None], int] = {}
    for number in listed.rows:
        try:
            member = listed.member(number)
            unique = ("name", name_key(member.name)), ("card", member.card)
            for key in unique:
                if key[1] is not None and key in first_rows:
                    raise GalleryError(f"row {first_rows[key]} has the same {key[0]}. Change one")
        except GalleryError as error:
            refused.append(Refused(number, str(error)))
        else:
            first_rows.update(dict.fromkeys(unique, number))
            members[number] = member
    return members, refused


def _effect(store: Store, person: Person | None, member: Member) -> Effect:
    """Say what a row would do, or raise the reason why it cannot."""
    holders = set(store.cards.with_number(member.card).values()) if member.card else set()
    if holders - {person and person.id}:
        raise GalleryError("the card belongs to someone else. Take it from them first")
    if person is None:
        return "added"
    if member.agreed is False and person.passes:
        raise GalleryError(
            f"{person.name} is enrolled, but the list says that they do not consent. "
            "Forget them, then import again"
        )
    new_card = member.card is not None and not holders
    if new_card and person.cards >= MAX_CARDS:
        raise GalleryError(f"{person.name} has {MAX_CARDS} cards. Remove one first")
    new_day = member.last_day is not None and end_of(member.last_day) != person.ends_at
    return "updated" if new_card or new_day or _changes_consent(person, member) else "unchanged"


def _changes_consent(person: Person, member: Member) -> bool:
    return not person.enrolled_passes and member.agreed not in (None, person.learning)


def _write(store: Store, person: Person | None, member: Member) -> None:
    consent = (member.consent or AGREED) if member.agreed else CARD_ONLY
    if person is None:
        person = store.add_person(
            member.name, consent, card_only=True, learning=bool(member.agreed)
        )
    elif _changes_consent(person, member):
        store.set_card_only(person.id, True, learning=bool(member.agreed))
        store.set_consent(person.id, consent)
    if member.card:
        store.cards.add(person.id, member.card)
    if member.last_day:
        store.set_ends_at(person.id, end_of(member.last_day))
