"""Names and consent notes as people type them.

The ID by which a site knows a member, in one form however a spreadsheet spells it.
"""

import re
import unicodedata

from anyascii import anyascii

from treadid.errors import GalleryError

MAX_NAME_LENGTH = 100
MAX_CONSENT_LENGTH = 1000
# Persian, the Indic scripts and emoji are spelt with these. Other format characters hide or
# reorder text.
JOINERS = "\u200c\u200d"
UNPRINTABLE = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def clean_name(name: str) -> str:
    """Return a name as it is stored: composed (NFC), trimmed and with single spaces."""
    return _clean(name, "name", MAX_NAME_LENGTH)


def clean_consent(consent: str) -> str:
    return _clean(" ".join(consent.split()), "consent note", MAX_CONSENT_LENGTH)


def clean_label(label: str) -> str:
    return _clean(label, "label", MAX_NAME_LENGTH)


def name_key(name: str) -> str:
    """Return what two spellings of a name share: case, width and kind of apostrophe are lost."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return folded.translate({0x2019: "'", **dict.fromkeys(map(ord, JOINERS))})


def search_key(text: str) -> str:
    """As `name_key`, and also without accents or spare spaces: "soren " finds Søren."""
    letters = unicodedata.normalize("NFD", name_key(" ".join(text.split())))
    return letters if letters.isascii() else "".join(map(_plain_letter, letters))


def _plain_letter(letter: str) -> str:
    """Unicode cannot take ø, ł or æ apart. Other scripts stay, or 李 would find every Li."""
    if unicodedata.name(letter, "").startswith("LATIN"):
        return anyascii(letter).lower()
    return "" if unicodedata.combining(letter) else letter


def quoted(text: str) -> str:
    """Return a user's text for a message: as it was typed, but for what a terminal would act on."""
    shown = (each if each.isprintable() or each in JOINERS else " " for each in text)
    return f"'{''.join(shown).strip()}'"


def distinct_name(name: str, mark: str) -> str:
    """Return the name for someone who arrives to find their own taken: `Ann (mark)`."""
    suffix = f" ({mark})"
    return name[: MAX_NAME_LENGTH - len(suffix)].rstrip() + suffix


def _clean(text: str, what: str, max_length: int) -> str:
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff").strip())
    if len(text) > max_length:
        raise GalleryError(f"the {what} has {len(text)} characters. Use at most {max_length}")
    for character in text:
        if unicodedata.category(character) in UNPRINTABLE and character not in JOINERS:
            raise GalleryError(
                f"the {what} holds the unprintable character U+{ord(character):04X}. Type it again"
            )
    if not text.strip(JOINERS + " "):
        raise GalleryError(f"the {what} is empty. Give one")
    return " ".join(text.split())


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
