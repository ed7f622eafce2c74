"""A sensor as a process of its own, and a wire to put it on.

The wire is a veth pair between two new network namespaces that have no other link, so no packet can leave them.
"""

import contextlib
import ctypes
import itertools
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

from traffic import pcap

from netsentinel.store import Store

ATTACKERS, VICTIMS = ([f"{network}.{end}" for network in ("192.0.2", "198.51.100", "203.0.113")] for end in (1, 2))
PATIENCE = 60  # seconds; only a failure takes so long
FIRST_START = 900  # it may have to compile
_numbers = itertools.count()


class Attack(NamedTuple):
    tool: str
    target: str
    behaviour: str

    @property
    def command(self):
        return f"{self.tool} {self.target}"


ATTACKS = {
    "nmap scan": Attack("nmap -n -Pn -sS", VICTIMS[0], "port-scan"),
    "SYN flood": Attack("hping3 -I out0 -n -q -S -p 80 --rand-source -i u200 -c 5000", VICTIMS[1], "flood"),
    "flood on one five-tuple": Attack(
        f"timeout 4 hping3 -I out0 -a {ATTACKERS[2]} -n -q --udp -s 5000 -k -p 9 --flood", VICTIMS[2], "flood"
    ),
}


def until(condition, patience=PATIENCE):
    """The condition's first true value."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def why_no_wire(*tools):
    if sys.platform != "linux" or os.geteuid():
        return "network namespaces need root on Linux"
    if missing := [tool for tool in ("ip", "tcpreplay", *tools) if not shutil.which(tool)]:
        return f"{missing[0]} is not installed"
    if subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode:
        return "this machine allows no new namespaces"
    return None


class Wire:
    """`out0` in the far namespace is joined to `tap0` in the near one, and so on."""

    def __init__(self, folder, links=1, mtu=1500):
        self.folder, self._links, self._mtu = folder, links, f"mtu {mtu}"
        self.far, self.near = (f"netsentinel-{os.getpid()}-{next(_numbers)}" for _ in range(2))

    def __enter__(self):
        for space in (self.far, self.near):
            subprocess.run(["ip", "netns", "add", space], check=True)
            self.run(space, "sh", "-c", "echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6 || true")
        self.ip(self.near, "link set lo up")
        for link in range(self._links):
            self.plug(link)
        for attacker, victim in zip(ATTACKERS, VICTIMS, strict=True):
            self.ip(self.far, f"address add {attacker}/24 dev out0")
            self.ip(self.near, f"address add {victim}/24 dev tap0")
        return self

    def __exit__(self, *_):
        for space in (self.far, self.near):
            subprocess.run(["ip", "netns", "delete", space], check=True)

    def plug(self, link):
        self.ip(self.far, f"link add out{link} {self._mtu} type veth peer name tap{link} {self._mtu} netns {self.near}")
        self.ip(self.far, f"link set out{link} up")
        self.ip(self.near, f"link set tap{link} up")
        until(lambda: "state UP" in self.ip(self.far, f"link show out{link}"))

    def ip(self, space, words):
        return subprocess.run(["ip", "-n", space, *words.split()], check=True, capture_output=True, text=True).stdout

    def command(self, space, *words):
        return ["ip", "netns", "exec", space, *map(str, words)]

    def run(self, space, *words, check=True):
        return subprocess.run(self.command(space, *words), check=check, capture_output=True, text=True, timeout=600)

    def replay(self, packets, *options):
        path = self.folder / "replayed.pcap"
        path.write_bytes(pcap(packets))
        self.run(self.far, "tcpreplay", "--timer=nano", "-i", "out0", *options, path)

    @contextlib.contextmanager
    def inside(self, space):
        """Move this thread, and those that it starts, into a namespace."""
        setns = ctypes.CDLL(None).setns
        with Path("/proc/thread-self/ns/net").open() as home, Path("/run/netns", space).open() as there:
            assert setns(there.fileno(), 0) == 0
            try:
                yield
            finally:
                assert setns(home.fileno(), 0) == 0


class Sensor:
    """`netsentinel run`, with a stand-in for systemd's notification socket."""

    def __init__(self, folder, *arguments, wire=None, out=None):
        self.out, self._console = out or folder / "out", folder / "console"
        self.command = [sys.executable, "-m", "netsentinel", "run", "-o", str(self.out), *map(str, arguments)]
        self.command = wire.command(wire.near, *self.command) if wire else self.command
        self._address = f"/tmp/netsentinel-notify-{os.getpid()}-{next(_numbers)}"
        self.process, self.told = None, []

    def __enter__(self):
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(self._address)
        self._listener = threading.Thread(target=self._listen)
        self._listener.start()
        try:
            return self.start()
        except BaseException as failure:
            self.__exit__(failure)
            raise

    def __exit__(self, failure, *_):
        self.kill()
        if failure:
            print(self.console())
        self._socket.sendto(b"", self._address)
        self._listener.join()
        self._socket.close()
        Path(self._address).unlink()

    def start(self, wait=True):
        self.told.clear()
        with self._console.open("ab") as console:
            environment = os.environ | {"NOTIFY_SOCKET": self._address}
            self.process = subprocess.Popen(self.command, stdout=console, stderr=console, env=environment)
        if wait:
            until(lambda: "READY=1" in self.told or self.process.poll() is not None, FIRST_START)
            assert self.process.poll() is None, self.console()
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.console()

    def reload(self):
        self.told.clear()
        self.process.send_signal(signal.SIGHUP)
        until(lambda: "READY=1" in self.told)

    def _listen(self):
        while message := self._socket.recv(65536):
            self.told.extend(message.decode().splitlines())

    def status(self):
        return next((line[7:] for line in reversed(self.told) if line.startswith("STATUS=")), "")

    def count(self, noun):
        """From the status line."""
        return int(re.search(rf"([\d,]+) {noun}", self.status())[1].replace(",", ""))

    def console(self):
        return self._console.read_text()

    def alerts(self):
        text = "".join(path.read_text() for path in sorted(self.out.glob("eve.json*")))
        return [json.loads(line) for line in text.split("\n")[:-1]]

    def store(self):
        return Store(self.out / "state")


def gist(alert):
    return alert["alert"]["signature"].removeprefix("NetSentinel "), alert["src_ip"], alert["dest_ip"]


def id_of(alert):
    return alert["alert"]["metadata"]["incident"][0]


@contextlib.contextmanager
def small_disk(path):
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "netsentinel-test", path], check=True)
    try:
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)
