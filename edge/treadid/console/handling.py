"""The forms of what a route takes and gives, and a way to refuse."""

import hashlib
from typing import Annotated, Any

from aiohttp import web
from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field

from treadid.service.daemon import Service
from treadid.service.messages import iso_time

API = "/api/v1"
SERVICE = web.AppKey("service", Service)
STALL_S = 30  # a client that takes or sends nothing for this long is cut off

Time = Annotated[
    str,
    BeforeValidator(lambda time: time if isinstance(time, str) else iso_time(time)),
    Field(json_schema_extra={"format": "date-time"}),
]
Limit = Annotated[int, Field(ge=1, le=1000)]
Cursor = Annotated[int, Field(ge=0, lt=2**63, description="The `before` of the previous page.")]


class Input(BaseModel):
    """A body or a query. A field's docstring is its description in the OpenAPI document."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class TimeSpan(Input):
    since: AwareDatetime | None = None
    """Inclusive."""
    until: AwareDatetime | None = None
    """Exclusive."""

    def in_seconds(self) -> dict[str, Any]:
        """Return the ends that are given, as the logs' queries take them."""
        ends = {"since": self.since, "until": self.until}
        return {name: time.timestamp() for name, time in ends.items() if time}


class Answer(BaseModel):
    """Takes a mapping or any object with these attributes, and seconds since 1970 for a Time."""

    model_config = ConfigDict(
        extra="allow",
        from_attributes=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )


class Problem(Answer):
    code: str
    error: str
    """The cause and the remedy."""


class Refusal(Exception):
    """An error answer: a Problem with this status."""

    def __init__(self, status: int, code: str, message: str, **headers: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}


def version_of(*fields: object) -> str:
    """Return a tag that changes when any of a row's fields does."""
    return hashlib.blake2s(repr(fields).encode(), digest_size=8).hexdigest()


def attachment(filename: str) -> dict[str, str]:
    """Return the header for a download. The name is never made of a user's text."""
    return {"Content-Disposition": f'attachment; filename="{filename}"'}
