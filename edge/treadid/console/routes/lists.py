"""Importing a members' list."""

from pydantic import Field, Json, computed_field

from treadid.console.endpoints import Call, Routes
from treadid.console.handling import Answer, Input, Refusal
from treadid.gallery.lists.importer import RowNumbers, import_members
from treadid.gallery.lists.reader import FIELDS
from treadid.gallery.names import search_key

MAX_LIST_BYTES = 4 << 20

route = Routes()


class ListOptions(Input):
    filename: str
    dry_run: bool = False
    columns: Json[dict[str, str]] = Field(default_factory=dict)
    """A JSON object that gives a heading one of `fields`, or `ignore`."""
    accept: str = ""
    """The held rows to carry out, as in `4,7-9`."""
    end_missing: bool = False
    """The list is full: end the members whom it lacks."""


class Column(Answer):
    heading: str
    field: str | None
    """What it is read as, `ignore`, or null if it is not understood."""


class Named(Answer):
    person: str

    @computed_field  # type: ignore[prop-decorator]
    @property
    def search_key(self) -> str:
        """The name without case or accents."""
        return search_key(self.person)


class ChangedRow(Named):
    row: int
    added: bool
    changes: list[str]


class HeldRow(Named):
    """It would overrule an operator's decision, or rests on a guess, so it waits for `accept`."""

    row: int
    reasons: list[str]


class RefusedRow(Answer):
    row: int
    reason: str


class MissingMember(Named):
    ended: bool
    kept_because: str | None
    """Why `end_missing` does not end them."""


class Imported(Answer):
    fields: tuple[str, ...] = FIELDS
    columns: list[Column]
    unknown_columns: list[str]
    """While there is one, a dry run looks at no row, and an import is refused."""
    ignored_columns: list[str]
    added: int
    updated: int
    unchanged: int
    ended: int
    changed: list[ChangedRow]
    held: list[HeldRow]
    refused: list[RefusedRow]
    missing: list[MissingMember]


@route("POST", "people/import", max_body_bytes=MAX_LIST_BYTES)
def import_list(call: Call, query: ListOptions, body: bytes) -> Imported:
    """Add or update members from a CSV file or a workbook of at most 4 MiB."""
    done = import_members(
        call.store,
        body,
        query.filename,
        dry_run=query.dry_run,
        mapping=query.columns,
        accept=RowNumbers(query.accept),
        end_missing=query.end_missing,
    )
    if done.unknown_columns and not query.dry_run:
        raise Refusal(
            422,
            "unknown_columns",
            f"nothing is imported while these columns are not understood: "
            f"{', '.join(done.unknown_columns)}. Say in `columns` what each one holds",
        )
    return Imported.model_validate(done)
