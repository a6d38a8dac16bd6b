"""Publishes events to an MQTT broker and takes claims from it, on paho's own thread.

Events go out once or not at all: a match delivered after an outage could open a door for
whoever stands there by then.
"""

import hmac
import json
import logging
import ssl
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from treadid.errors import TreadidError
from treadid.gallery.store import Store
from treadid.service import home_assistant
from treadid.service.broadcast import Message
from treadid.service.doorkeeper import Doorkeeper
from treadid.service.faults import Faults
from treadid.settings import Settings

KEEPALIVE_S = 15
MAX_UNSENT = 100
MAX_CLAIM_BYTES = 1024

logger = logging.getLogger(__name__)


class UnreadableFile(OSError):
    """Paho takes an OSError for a failed connection, and tries again."""


class MqttLink:
    def __init__(
        self, all_settings: Settings, store: Store, faults: Faults, drops: Counter[str]
    ) -> None:
        self._all_settings = all_settings
        self._settings = settings = all_settings.mqtt
        self._store = store
        self._faults = faults
        self._drops = drops
        self._port = settings.port or (8883 if settings.uses_tls else 1883)
        self._state: Message | None = None
        self._unsent = 0  # handed to paho, whose queue has no limit, and not yet on the socket
        self._lock = threading.Lock()
        self._closing = False
        self._tls = _tls_context(own_authority=settings.ca_file is not None)
        self._client = Client(
            CallbackAPIVersion.VERSION2,
            _client_id(store, settings.topic),
            protocol=MQTTProtocolVersion.MQTTv5,
        )

    @property
    def connected(self) -> bool:
        return self._client.is_connected()

    def start(self, doorkeeper: Doorkeeper) -> None:
        """Connect in the background, and again whenever the connection is lost."""
        self._doorkeeper = doorkeeper
        client = self._client
        client.will_set(f"{self._settings.topic}/availability", "offline", retain=True)
        client.reconnect_delay_set(min_delay=1, max_delay=15)
        if self._settings.uses_tls:
            client.tls_set_context(self._tls)
        client.on_pre_connect = self._read_files
        client.on_connect = self._connected
        client.on_connect_fail = self._not_connected
        client.on_disconnect = self._disconnected
        client.on_message = self._received
        client.on_publish = self._sent
        # A clean start, so that the broker holds no claims for us while we are away.
        client.connect_async(str(self._settings.host), self._port, KEEPALIVE_S, clean_start=True)
        client.loop_start()

    def publish(self, news: str, message: Message) -> None:
        """Only attempts go to `event`, each with its one answer, since automations act on it."""
        if news == "event" and message["kind"] == "alarm":
            news, message = "alarm", {"event_type": message["door"], **message}
        elif news == "event":
            message = {"event_type": message["decision"] or "card", **message}
        elif news == "panel":
            message = {"event_type": message["panel"], **message}
        if not self._publish(f"{self._settings.topic}/{news}", json.dumps(message)):
            self._drops["mqtt"] += 1

    def publish_state(self, state: Message) -> None:
        """Retain the state if it changed. It must hold no names: a broker never forgets."""
        if state != self._state and self._publish(
            f"{self._settings.topic}/state", json.dumps(state), retain=True
        ):
            self._state = state

    def close(self) -> None:
        self._closing = True
        self._publish(f"{self._settings.topic}/availability", "offline", retain=True)
        self._client.disconnect()
        # Paho's thread may be stuck on a dead broker, and loop_stop would wait for it.
        stopper = threading.Thread(target=self._client.loop_stop, daemon=True)
        stopper.start()
        stopper.join(timeout=2)

    def _publish(self, topic: str, payload: str, retain: bool = False) -> bool:
        with self._lock:
            if not self.connected or self._unsent >= MAX_UNSENT:
                return False
            self._unsent += 1
        return not self._client.publish(topic, payload, retain=retain).rc

    def _sent(self, *_: Any) -> None:
        with self._lock:
            self._unsent -= 1

    def _read_files(self, client: Client, _: Any) -> None:
        """Read them at each attempt: a restored door lacks them until the operator brings them."""
        settings, home, password = self._settings, self._store.home, None
        if settings.password_file:
            with _reading("password_file", path := home / settings.password_file):
                password = path.read_text(encoding="utf-8-sig").strip()
        if settings.username:
            client.username_pw_set(settings.username, password)
        if settings.ca_file:
            with _reading("ca_file", path := home / settings.ca_file):
                self._tls.load_verify_locations(path)

    def _connected(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            self._fail(f"refused the connection ({reason}). Check username and password_file")
            return
        with self._lock:
            self._unsent = 0
        self._state = None
        self._faults.report("mqtt", None)
        # Keep the retain flag even on live messages, so that every retained one shows.
        options = SubscribeOptions(qos=0, retainAsPublished=True)
        if self._settings.home_assistant and self._settings.lockout_button:
            client.subscribe(f"{self._settings.topic}/end_lockout", options=options)
        if self._settings.accept_claims:
            client.subscribe(f"{self._settings.topic}/claim", options=options)
        if self._settings.home_assistant:
            client.subscribe(home_assistant.STATUS_TOPIC)
            self._announce()
        self._publish(f"{self._settings.topic}/availability", "online", retain=True)

    def _not_connected(self, *_: Any) -> None:
        match error := sys.exception():  # paho calls this while it handles the error
            case UnreadableFile():
                self._faults.report("mqtt", str(error))
            case ssl.SSLCertVerificationError():
                self._fail(f"is not trusted ({error.verify_message}). Check host and ca_file")
            case _ if self._settings.uses_tls:
                self._fail(
                    f"cannot be reached over TLS ({error}). Check that it runs, and host and port. "
                    "If it has no TLS, turn that on at the broker, or accept that names and the "
                    "password travel in the clear and set tls = false"
                )
            case _:
                self._fail(f"cannot be reached ({error}). Check that it runs, and host and port")

    def _disconnected(self, *_: Any) -> None:
        if not self._closing and "mqtt" not in self._faults.current():
            self._fail("closed the connection. If this lasts, check port and tls")

    def _fail(self, what: str) -> None:
        broker = f"{self._settings.host}:{self._port}"
        self._faults.report("mqtt", f"the broker at {broker} {what} in [mqtt]")

    def _announce(self) -> None:
        for topic, config in home_assistant.discovery_messages(self._all_settings).items():
            # An empty message removes an entity that earlier settings had.
            self._publish(topic, json.dumps(config) if config else "", retain=True)

    def _received(self, _: Client, __: Any, message: MQTTMessage) -> None:
        if message.topic == home_assistant.STATUS_TOPIC:
            if message.payload == b"online":
                self._announce()
            return
        leaf = message.topic.rpartition("/")[2]
        try:
            if message.retain:
                raise TreadidError("it is retained, so it may be old. Publish it without retain")
            if leaf == "claim":
                self._take_claim(bytes(message.payload))
            else:
                self._end_lockouts()
        except TreadidError as error:
            self._drops["claims"] += 1
            logger.warning("ignored an MQTT %s: %s", leaf, error)

    def _take_claim(self, payload: bytes) -> None:
        if len(payload) > MAX_CLAIM_BYTES:
            raise TreadidError(f"it is longer than {MAX_CLAIM_BYTES} bytes")
        try:
            claim = json.loads(payload)
        except (ValueError, RecursionError):
            claim = None
        match claim:
            case {"card": str() | int() as card} if claim.get("person") is None:
                self._doorkeeper.claim_card(str(card))
            case {"person": str(name)}:
                self._doorkeeper.claim(name)
            case _:
                raise TreadidError('it is not JSON such as {"person": "NAME"} or {"card": "1:23"}')

    def _end_lockouts(self) -> None:
        if self._doorkeeper.lockouts():
            with self._store.acting_as("MQTT", "api"):
                self._store.audit.record("lockout_ended")
            self._doorkeeper.end_lockouts()


def _client_id(store: Store, topic: str) -> str:
    """Return the same id at every start, and one that no other door has.

    The broker then drops our last connection when we return. Otherwise it would notice that
    connection's death later, and its will would leave the door shown offline for good.
    """
    digest = hmac.digest(store.db.key.encode(), f"mqtt:{topic}".encode(), "sha256")
    return f"treadid{digest[:8].hex()}"  # every broker takes 23 letters and digits


def _tls_context(own_authority: bool) -> ssl.SSLContext:
    """Python 3.13's default context refuses an authority made as Mosquitto's manual shows, for
    lacking key usage. One that the operator names is trusted as it is, and still verified."""
    return (
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if own_authority else ssl.create_default_context()
    )


@contextmanager
def _reading(key: str, path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeDecodeError) as error:
        raise UnreadableFile(f"cannot use {path} ({error}). Check {key} in [mqtt]") from error
