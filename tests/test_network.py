import pytest

from treadid.network import is_loopback


@pytest.mark.parametrize("host", ["localhost", "LocalHost", "127.0.0.1", "127.8.9.10", "::1"])
def test_this_machine_is_loopback(host):
    assert is_loopback(host)


@pytest.mark.parametrize(
    "host", ["", "0.0.0.0", "::", "192.0.2.1", "localhost.example", "127.0.0.1.example"]
)
def test_nothing_else_is(host):
    assert not is_loopback(host)
