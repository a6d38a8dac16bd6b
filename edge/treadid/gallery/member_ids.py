"""The ID by which a site knows a member, in one form however a spreadsheet spells it."""

import re
import unicodedata

from treadid.errors import GalleryError

MAX_MEMBER_ID_LENGTH = 64
WHOLE_NUMBER = re.compile(r"(\d+|\d{1,3}(?:[, ']\d{3})+)(?:[.,]00?)?", re.ASCII)


def clean_member_id(text: str) -> str:
    """Return an ID as it is stored: 1042, 1042.0, 1,042 and 001042 are one. Letter case is kept."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    if not 0 < len(text) <= MAX_MEMBER_ID_LENGTH or not text.isprintable():
        raise GalleryError(
            f"that is not a member ID. Give 1 to {MAX_MEMBER_ID_LENGTH} printable characters"
        )
    number = WHOLE_NUMBER.fullmatch(text)
    return str(int(re.sub(r"\D", "", number[1]))) if number else text
