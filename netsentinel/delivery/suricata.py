"""Changing a dataset in a running Suricata, which reads the file only when it loads its rules."""

import json
import socket
from pathlib import Path

from netsentinel.delivery.network import TIMEOUT

DATASET = {"setname": "netsentinel-flagged", "settype": "ip"}
MAX_ANSWER = 4096


class LiveDataset:
    def __init__(self, command_socket: Path) -> None:
        self._path = command_socket
        self._held: set[str] | None = None  # None if we cannot be sure

    def make(self, hosts: set[str]) -> str | None:
        """Returns what went wrong, if anything did."""
        held, self._held = self._held, None
        commands: list[tuple[str, dict[str, str]]] = [("dataset-clear", {})] * (held is None)
        commands += [("dataset-remove", {"datavalue": host}) for host in (held or set()) - hosts]
        commands += [("dataset-add", {"datavalue": host}) for host in hosts - (held or set())]
        try:
            if commands:
                self._tell([{"command": name, "arguments": DATASET | more} for name, more in commands])
        except OSError as error:
            return f"{self._path}: {str(error.strerror or error).lower()}"
        except (ValueError, LookupError, TypeError):
            return f"{self._path}: Suricata refused to change the dataset; load netsentinel.rules"
        self._held = hosts
        return None

    def _tell(self, commands: list[dict[str, object]]) -> None:
        with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as answers:
            link.settimeout(TIMEOUT)
            link.connect(str(self._path))
            for message in ({"version": "0.2"}, *commands):
                link.sendall(json.dumps(message).encode() + b"\n")
                if json.loads(answers.readline(MAX_ANSWER))["return"] != "OK":
                    raise ValueError
