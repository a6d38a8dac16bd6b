"""Debian's mosquitto on loopback, and a client that watches it."""

import getpass
import json
import os
import socket
import subprocess
from contextlib import suppress

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from testbed.harness import free_port, require_tool, wait_until

USER, SECRET = "door", "pässword with spaces"


class Broker:
    """Wants a password on both `port` and `tls_port`."""

    def __init__(self, folder, certificate):
        self.port, self.tls_port = free_port(), free_port()
        self._config, passwords = folder / "mosquitto.conf", folder / "passwords"
        self._program = require_tool("mosquitto", f"{os.environ['PATH']}:/usr/sbin")
        add_user = [require_tool("mosquitto_passwd"), "-b", "-c", passwords, USER, SECRET]
        subprocess.run(add_user, check=True)
        self._config.write_text(
            f"user {getpass.getuser()}\npassword_file {passwords}\nlistener {self.port} 127.0.0.1\n"
            f"listener {self.tls_port} 127.0.0.1\n"
            f"certfile {certificate[0]}\nkeyfile {certificate[1]}\n"
        )
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            [self._program, "-c", self._config], stderr=subprocess.DEVNULL
        )
        wait_until(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.tls_port)):
            return True


class Watcher:
    """Hears every topic."""

    def __init__(self, port):
        self.messages, subscribed = [], []
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.username_pw_set(USER, SECRET)
        self.client.on_connect = lambda client, *_: client.subscribe("#")
        self.client.on_subscribe = lambda *_: subscribed.append(True)
        self.client.on_message = lambda _, __, message: self.messages.append(message)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        wait_until(lambda: subscribed)

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()

    def publish(self, topic, payload, retain=False):
        self.client.publish(topic, payload, qos=1, retain=retain).wait_for_publish()

    def texts(self, topic):
        return [message.payload.decode() for message in self.messages if message.topic == topic]

    def objects(self, topic):
        return list(map(json.loads, self.texts(topic)))
