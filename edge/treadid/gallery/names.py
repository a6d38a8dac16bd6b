"""Normal forms for the text that describes a person: names, member IDs, labels and notes."""

import re
import unicodedata

from anyascii import anyascii

from treadid.errors import GalleryError

MAX_NAME_LENGTH = 100
_MAX_CONSENT_LENGTH = 1000
# The zero-width joiners are allowed, because Persian, the Indic scripts and emoji need them. Other
# format characters could hide or reorder text.
_JOINERS = "\u200c\u200d"
_UNPRINTABLE = {"Cc", "Cf", "Cs", "Zl", "Zp"}

_MAX_MEMBER_ID_LENGTH = 64
_WHOLE_NUMBER = re.compile(r"(\d+|\d{1,3}(?:[, ']\d{3})+)(?:[.,]00?)?", re.ASCII)


def clean_name(name: str) -> str:
    """Return a name as it is stored: composed (NFC), trimmed and with single spaces."""
    return _clean(name, "name", MAX_NAME_LENGTH)


def clean_consent(consent: str) -> str:
    return _clean(" ".join(consent.split()), "consent note", _MAX_CONSENT_LENGTH)


def clean_label(label: str) -> str:
    return _clean(label, "label", MAX_NAME_LENGTH)


def clean_member_id(text: str) -> str:
    """Return a member ID as it is stored, however a spreadsheet wrote it.

    So 1042, 1042.0, 1,042 and 001042 are all the same ID. The case of letters is kept.
    """
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    if not 0 < len(text) <= _MAX_MEMBER_ID_LENGTH or not text.isprintable():
        raise GalleryError(
            f"that is not a member ID. Give 1 to {_MAX_MEMBER_ID_LENGTH} printable characters"
        )
    number = _WHOLE_NUMBER.fullmatch(text)
    return str(int(re.sub(r"\D", "", number[1]))) if number else text


def name_key(name: str) -> str:
    """Return the key by which names are compared. It ignores case, width and kind of apostrophe."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return folded.translate({0x2019: "'", **dict.fromkeys(map(ord, _JOINERS))})


def search_key(text: str) -> str:
    """As `name_key`, and also without accents or spare spaces: "soren " finds Søren."""
    letters = unicodedata.normalize("NFD", name_key(" ".join(text.split())))
    return letters if letters.isascii() else "".join(map(_plain_letter, letters))


def quoted(text: str) -> str:
    """Quote a user's text for a message, blanking the characters that a terminal would act on."""
    shown = (each if each.isprintable() or each in _JOINERS else " " for each in text)
    return f"'{''.join(shown).strip()}'"


def distinct_name(name: str, tag: str) -> str:
    """Return `Ann (tag)`, for someone whose name is already taken."""
    suffix = f" ({tag})"
    return name[: MAX_NAME_LENGTH - len(suffix)].rstrip() + suffix


def _clean(text: str, what: str, max_length: int) -> str:
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff").strip())
    if len(text) > max_length:
        raise GalleryError(f"the {what} has {len(text)} characters. Use at most {max_length}")
    for character in text:
        if unicodedata.category(character) in _UNPRINTABLE and character not in _JOINERS:
            raise GalleryError(
                f"the {what} holds the unprintable character U+{ord(character):04X}. Type it again"
            )
    if not text.strip(_JOINERS + " "):
        raise GalleryError(f"the {what} is empty. Give one")
    return " ".join(text.split())


def _plain_letter(letter: str) -> str:
    """Return a Latin letter in ASCII, and drop a combining accent.

    Unicode does not decompose ø, ł or æ, so they are transliterated. Other scripts are left alone,
    or a search for 李 would find everyone called Li.
    """
    if unicodedata.name(letter, "").startswith("LATIN"):
        return anyascii(letter).lower()
    return "" if unicodedata.combining(letter) else letter
