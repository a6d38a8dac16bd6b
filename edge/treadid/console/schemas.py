"""The base types of what a route takes and what it answers, errors included."""

import hashlib
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, get_type_hints

from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field, create_model

from treadid.service.messages import iso_time_ms

# An ISO 8601 time in an answer. It may be given as seconds since 1970, as the gallery keeps it.
Time = Annotated[
    str,
    BeforeValidator(lambda time: time if isinstance(time, str) else iso_time_ms(time)),
    Field(json_schema_extra={"format": "date-time"}),
]
Limit = Annotated[int, Field(ge=1, le=1000)]
Cursor = Annotated[int, Field(ge=0, lt=2**63, description="The `before` of the previous page.")]


class Input(BaseModel):
    """A request's body or query. A field's docstring describes it in the OpenAPI document."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class TimeSpan(Input):
    since: AwareDatetime | None = None
    """Inclusive."""
    until: AwareDatetime | None = None
    """Exclusive."""

    def in_seconds(self) -> dict[str, Any]:
        """Return the ends that were given, as keyword arguments for a query of a log."""
        ends = {"since": self.since, "until": self.until}
        return {name: time.timestamp() for name, time in ends.items() if time}


class Answer(BaseModel):
    """An answer's body. It can be made from a mapping, or from any object with its attributes."""

    model_config = ConfigDict(
        extra="allow",
        from_attributes=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )


_Model = TypeVar("_Model", bound=type[Answer])


def with_fields_of(record: type, *names: str) -> Callable[[_Model], _Model]:
    """Give an Answer the named fields of one of the gallery's or the service's own types.

    The fields are named one by one, so that a new field of the record, which may be as private as
    a card's digest, is never published by accident. `time` and `*_at` become a `Time`.
    """
    hints = get_type_hints(record)
    fields: dict[str, Any] = {
        name: (Time if name == "time" or name.endswith("_at") else hints[name], ...)
        for name in names
    }

    def extend(answer: Any) -> Any:
        return create_model(answer.__name__, __base__=answer, __doc__=answer.__doc__, **fields)

    return extend


class Problem(Answer):
    code: str
    error: str
    """The cause and the remedy."""


class Refusal(Exception):
    """Raised to answer a request with a Problem. Keyword arguments become headers."""

    def __init__(self, status: int, code: str, message: str, **headers: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}


def version_of(*fields: object) -> str:
    """Return a row's `version`: a short hash that changes when any of these fields does."""
    return hashlib.blake2s(repr(fields).encode(), digest_size=8).hexdigest()
