"""Whether a connection would leave this machine."""

from ipaddress import ip_address


def is_loopback(host: str) -> bool:
    """Say whether a host is `localhost` or a loopback address.

    No name is looked up, because whoever answers the lookup could claim to be this machine.
    """
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
