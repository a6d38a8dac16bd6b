"""The operators' passwords and the API's tokens. The gallery holds only their hashes.

An operator is an account of the gallery, which all doors of a site share. The first administrator
is the exception: their password stays at its own door, so that someone can log in there whatever
happens to the site's accounts.
"""

import hashlib
import hmac
import secrets
import time
import unicodedata
from typing import Literal, NamedTuple, Self, get_args

from pydantic import BaseModel, ValidationError

from treadid.errors import TreadidError
from treadid.gallery.accounts import Account, Role
from treadid.gallery.names import clean_name, name_key, quoted
from treadid.gallery.store import Store

Scope = Literal["metrics", "claims", "full"]
SCOPES: tuple[Scope, ...] = get_args(Scope)
ROLES: tuple[Role, ...] = get_args(Role)

FIRST_OPERATOR = "admin"
_MIN_PASSWORD_LENGTH = 10
MAX_PASSWORD_LENGTH = 200
SCRYPT_ROUNDS = 10
PASSWORD_KEY = "console.password"
_TOKEN_PREFIX = "console.token."


class _Credential(BaseModel):
    """A password or a token, in the form that is stored as JSON."""

    version: Literal[1] = 1

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Read a stored credential. One that is damaged, or from a newer treadid, gives None."""
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            return None


class Password(_Credential):
    salt: str
    digest: str

    @classmethod
    def choose(cls, password: str) -> Self:
        """Check that a new password is acceptable, and hash it with a fresh salt."""
        if not _MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
            raise TreadidError(
                f"the password has {len(password)} characters. "
                f"Use {_MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH}"
            )
        if not password.isprintable():
            raise TreadidError("the password holds an unprintable character. Type it again")
        salt = secrets.token_hex(16)
        return cls(salt=salt, digest=_stretch(password, salt))

    def matches(self, password: str) -> bool:
        return hmac.compare_digest(self.digest.encode(), _stretch(password, self.salt).encode())


# A login under an unknown name is checked against this, so that it takes as long as any other.
# Otherwise the delay would tell which names exist.
DECOY = Password(salt="", digest="")


class Token(_Credential):
    name: str
    scope: Scope
    created: float


class Operator(NamedTuple):
    id: str
    name: str
    role: Role
    password: Password | None  # None if the stored one cannot be read. They then cannot log in

    @classmethod
    def of(cls, account: Account) -> "Operator":
        return cls(account.id, account.name, account.role, Password.parse(account.password_hash))

    @property
    def local(self) -> bool:
        """Whether this is the first administrator, who belongs to this door alone."""
        return self.id == FIRST_OPERATOR


class Credentials:
    """Reads and changes the operators and tokens of a gallery."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def operators(self) -> list[Operator]:
        first, accounts = self.operator(FIRST_OPERATOR), self._store.accounts.all()
        return [*filter(None, [first]), *map(Operator.of, accounts)]

    def operator(self, name: str) -> Operator | None:
        if not _is_first(name):
            account = self._store.accounts.find(name)
            return None if account is None else Operator.of(account)
        if (stored := self._store.secrets.get(PASSWORD_KEY)) is None:
            return None
        return Operator(FIRST_OPERATOR, FIRST_OPERATOR, "administrator", Password.parse(stored))

    def add_operator(self, name: str, role: Role, password: Password) -> Operator:
        with self._store.transaction():
            if _is_first(name) or self.operator(name):
                raise TreadidError(f"the name {quoted(name)} is taken. Choose another")
            return Operator.of(self._store.accounts.add(name, role, password.model_dump_json()))

    def set_password(self, password: str | Password, name: str = FIRST_OPERATOR) -> None:
        """Set an operator's password. Hashing is slow, so do it before opening a transaction."""
        chosen = Password.choose(password) if isinstance(password, str) else password
        with self._store.transaction():
            if _is_first(name):
                self._store.secrets.revoke(PASSWORD_KEY)
                self._store.secrets.set(PASSWORD_KEY, chosen.model_dump_json())
                self._store.audit.record("password_set", FIRST_OPERATOR)
            else:
                self._store.accounts.set_password(
                    self.existing(name).name, chosen.model_dump_json()
                )

    def set_role(self, name: str, role: Role) -> None:
        with self._store.transaction():
            operator = self.existing(name)
            if not operator.local:
                self._store.accounts.set_role(name, role)
            elif role != operator.role:
                raise TreadidError(f"{FIRST_OPERATOR} is always an administrator, or is removed")

    def remove_operator(self, name: str) -> None:
        with self._store.transaction():
            if self.existing(name).local:
                self._store.secrets.revoke(PASSWORD_KEY)
                self._store.audit.record("account_removed", FIRST_OPERATOR)
            else:
                self._store.accounts.remove(name)

    def existing(self, name: str) -> Operator:
        if (operator := self.operator(name)) is None:
            raise TreadidError(f"no operator is called {quoted(name)}. Check the name")
        return operator

    def tokens(self) -> dict[str, Token]:
        """Return the tokens by their keys in the store, oldest first."""
        stored = self._store.secrets.starting_with(_TOKEN_PREFIX)
        tokens = {key: token for key, text in stored.items() if (token := Token.parse(text))}
        return dict(sorted(tokens.items(), key=lambda item: item[1].created))

    def add_token(self, name: str, scope: Scope) -> str:
        """Add a token and return its secret, which is not stored and cannot be shown again."""
        token = Token(name=clean_name(name), scope=scope, created=time.time())
        secret = f"treadid_{secrets.token_urlsafe(32)}"
        with self._store.transaction():
            if self._key_of(name):
                raise TreadidError(f"a token is already called {quoted(name)}. Remove it first")
            self._store.secrets.set(_token_key(secret), token.model_dump_json())
            self._store.audit.record("token_added", f"{token.name}, {scope}")
        return secret

    def remove_token(self, name: str) -> None:
        with self._store.transaction():
            if (key := self._key_of(name)) is None:
                raise TreadidError(
                    f"no token is called {quoted(name)}. Run: treadid console token list"
                )
            self._store.secrets.revoke(key)
            self._store.audit.record("token_removed", clean_name(name))

    def token(self, secret: str) -> Token | None:
        stored = self._store.secrets.get(_token_key(secret))
        return None if stored is None else Token.parse(stored)

    def _key_of(self, name: str) -> str | None:
        name = clean_name(name)
        return next((key for key, token in self.tokens().items() if token.name == name), None)


def _is_first(name: str) -> bool:
    return name_key(name.strip().removeprefix("\ufeff").strip()) == FIRST_OPERATOR


def _token_key(secret: str) -> str:
    # A fast hash will do here: unlike a password, 256 random bits cannot be guessed.
    return _TOKEN_PREFIX + hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _stretch(password: str, salt: str) -> str:
    """Hash a password slowly. Several rounds of 8 MB need less memory than one large round."""
    typed = unicodedata.normalize("NFKC", password).encode()
    return hashlib.scrypt(typed, salt=salt.encode(), n=2**13, r=8, p=SCRYPT_ROUNDS).hex()
