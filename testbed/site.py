from contextlib import ExitStack

from testbed.postgres import sql
from treadid.gallery.store import Store
from treadid.site import admin
from treadid.site.key import SiteKey
from treadid.site.link import Link, join


class Site(ExitStack):
    """A new site, and the galleries of its doors."""

    def __init__(self, url, folder):
        super().__init__()
        self.url, self.folder = url, folder
        self.key_file = folder / "site.key"
        admin.create_site(self.url, self.key_file)

    def device(self, name):
        return self.enter_context(Store.open(self.folder / name))

    def door(self, name, store=None):
        store = store or self.device(name)
        join(store, admin.add_door(self.url, name), SiteKey.read(self.key_file))
        sync(store)
        return store

    def column(self, statement):
        return [row[0] for row in sql(self.url, statement)]


def sync(*stores):
    for store in stores:
        with Link(store) as link:
            link.sync()


def view(store):
    """Return all of a gallery that doors must agree on."""
    with store.snapshot():
        return [
            (
                person,
                [
                    (p.id, p.origin, p.time, p.pass_.steps[0].loads.tobytes())
                    for p in store.passes(person.id)
                ],
            )
            for person in store.people()
        ]
