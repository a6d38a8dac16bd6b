"""A server on another machine is verified."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from testbed.harness import invoke, invoke_json, require_tool
from testbed.postgres import Postgres

ELSEWHERE = "0.0.0.0"  # not loopback by its spelling, yet it reaches the tests' own server


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("PGSSLMODE", "PGSSLROOTCERT"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def with_certificate():
    """Yield a server with a certificate of its own making, and that certificate."""
    with tempfile.TemporaryDirectory() as name:
        certificate, key = Path(name, "server.crt"), Path(name, "server.key")
        options = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=site "
            f"-addext subjectAltName=IP:{ELSEWHERE} -keyout {key} -out {certificate}"
        )
        subprocess.run([require_tool("openssl"), *options.split()], check=True, capture_output=True)
        server = Postgres(ssl="on", ssl_cert_file=certificate, ssl_key_file=key)
        for path in (name, key) if server.user else ():
            shutil.chown(path, server.user)
        with server:
            yield server, certificate


def create_and_join(url):
    invoke_json("site", "create", url)
    (door,) = invoke_json("site", "add-door", "north", url)
    invoke_json("site", "join", door["url"])


def test_a_server_without_tls_is_refused_unless_the_url_says_otherwise(postgres):
    url = postgres.new_database().replace("127.0.0.1", ELSEWHERE)
    refused = invoke("site", "create", url)
    assert (refused.exit_code, "sslmode=disable" in refused.stderr) == (1, True)
    create_and_join(f"{url}?sslmode=disable")


@pytest.mark.slow
def test_a_certificate_must_be_trusted(with_certificate):
    server, certificate = with_certificate
    url = server.new_database().replace("127.0.0.1", ELSEWHERE)
    refused = invoke("site", "create", url)
    assert (refused.exit_code, "sslrootcert" in refused.stderr) == (1, True)
    create_and_join(f"{url}?sslrootcert={certificate}")
