"""The accounts of the console's operators. The console makes and checks the password hashes.

Two doors that are out of contact may each make an account of the same name. The older one is then
the one that logs in, and a change of role or a removal applies to both.
"""

import uuid
from typing import Literal, NamedTuple

from treadid.errors import GalleryError
from treadid.gallery.audit import AuditLog
from treadid.gallery.clock import Clock
from treadid.gallery.database import Database
from treadid.gallery.merge import Facts
from treadid.gallery.names import clean_name, name_key, quoted, search_key

Role = Literal["viewer", "administrator"]


class Account(NamedTuple):
    id: str
    name: str
    role: Role
    password_hash: str
    added_at: float


class Accounts:
    def __init__(self, db: Database, facts: Facts, audit: AuditLog, clock: Clock) -> None:
        self._db = db
        self._facts = facts
        self._audit = audit
        self._clock = clock

    def all(self) -> list[Account]:
        """Return the accounts, sorted by name."""
        # Of namesakes, the oldest comes last and so is the one that stays.
        by_name = {name_key(account.name): account for account in self._newest_first()}
        return [by_name[key] for key in sorted(by_name, key=search_key)]

    def find(self, name: str) -> Account | None:
        namesakes = self._called(name)
        return namesakes[-1] if namesakes else None

    def add(self, name: str, role: Role, password_hash: str) -> Account:
        now = self._clock.now()
        account = Account(str(uuid.uuid4()), clean_name(name), role, password_hash, now)
        with self._db.writing():
            if self.find(name):
                raise GalleryError(f"the name {quoted(name)} is taken. Choose another")
            described = {"name": account.name, "added_at": now}
            self._facts.change(account.id, account=described, role=role, password=password_hash)
            self._audit.record("account_added", f"{account.name}, {role}")
        return account

    def set_role(self, name: str, role: Role) -> None:
        with self._db.writing():
            namesakes = self._existing(name)
            for account in namesakes:
                self._facts.change(account.id, role=role)
            self._audit.record("account_changed", f"{namesakes[-1].name}, role set to {role}")

    def set_password(self, name: str, password_hash: str) -> None:
        with self._db.writing():
            account = self._existing(name)[-1]
            self._facts.change(account.id, password=password_hash)
            self._audit.record("password_set", account.name)

    def remove(self, name: str) -> None:
        with self._db.writing():
            namesakes = self._existing(name)
            for account in namesakes:
                self._facts.change(account.id, forgotten=True)
            self._audit.record("account_removed", namesakes[-1].name)

    def _existing(self, name: str) -> list[Account]:
        if not (namesakes := self._called(name)):
            raise GalleryError(f"no account is called {quoted(name)}. Check the name")
        return namesakes

    def _called(self, name: str) -> list[Account]:
        """Return the accounts of one name, newest first."""
        key = name_key(" ".join(name.split()))
        return [account for account in self._newest_first() if name_key(account.name) == key]

    def _newest_first(self) -> list[Account]:
        # A ledger that several galleries share can bring in the role alone of another gallery's
        # account. Such incomplete rows are left out.
        rows = self._db.rows(
            """SELECT id, name, role, password, added_at FROM accounts
               WHERE name NOTNULL AND role NOTNULL AND password NOTNULL
               ORDER BY added_at DESC, id"""
        )
        return list(map(Account._make, rows))
