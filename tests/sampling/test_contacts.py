import numpy as np
import pytest

from treadid.sampling.contacts import split_contacts


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [[1, 2], [4], [8, 9]]),
        ({"most_apart": 2.5}, [[1, 2, 4], [8, 9]]),
        ({"limit": 2}, [[1, 2], [4]]),
    ],
)
def test_loaded_rows_are_split_at_their_gaps(options, expected):
    contacts = split_contacts(np.array([1, 2, 4, 8, 9]), **options)
    assert [contact.tolist() for contact in contacts] == expected


def test_no_loaded_rows_make_no_contact():
    assert split_contacts(np.flatnonzero([0, 0])) == []
