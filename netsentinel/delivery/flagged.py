"""The hosts that are flagged now, kept in a Suricata dataset and a Zeek Intel file."""

import time
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from math import inf
from pathlib import Path

from netsentinel.delivery.suricata import LiveDataset
from netsentinel.incidents.incident import Incident
from netsentinel.rules.allowlist import Entry
from netsentinel.settings.model import Settings
from netsentinel.store import Query, Store
from netsentinel.support.errors import NetSentinelError, explaining_os_errors
from netsentinel.support.permissions import shared_mode
from netsentinel.support.replacing import replacing
from netsentinel.support.times import DAY, SECOND

PERIOD, REMOVAL = 2, 60  # seconds: between looks at the store, and for which Zeek is told to remove a host
INTEL_HEADER = "#fields\tindicator\tindicator_type\tmeta.source\tmeta.desc\tmeta.remove\n"


def flagged(store: Store, settings: Settings, now: int) -> dict[str, Incident]:
    """By address. An incident from the future has a wrong clock, and would never expire."""
    spared = [network for networks in settings.roles.values() for network in networks]
    entries = [*settings.allow, *(Entry.model_validate(label.allow) for label in store.labels.given() if label.allow)]
    spared += [network for entry in entries if now < entry.expiry for network in (*entry.src, *entry.dst)]
    hosts: dict[str, Incident] = {}
    for incident, label, *_ in store.incidents.find(Query(alert=True, since=now - settings.flagged.lifetime)):
        if incident.end < now + DAY and (not label or label.malicious):
            for host in map(ip_address, incident.culprits):
                if not any(host in network for network in spared):
                    hosts.setdefault(str(host), incident)
    return dict(sorted(hosts.items()))


def _replace(path: Path, text: str) -> None:
    """A dataset has no room for a comment, so a hidden file beside it says that it is ours."""
    mark = path.with_name(f".{path.name}.netsentinel")
    with explaining_os_errors(about=path):
        mode, found = shared_mode(path), path.read_bytes() if path.exists() else None
        if found and not mark.exists():
            raise NetSentinelError(f"{path} was not written by NetSentinel; choose another file")
        if found != text.encode():
            mark.touch()
            with replacing(path, mode) as scratch:
                scratch.write_bytes(text.encode())


class Lists:
    def __init__(self, store: Store, settings: Settings, clock: Callable[[], float] = time.time) -> None:
        self._store, self._settings, self._clock = store, settings, clock
        self._dataset = LiveDataset(path) if (path := settings.flagged.suricata_socket) else None
        self._looked = -inf
        self._listed: set[str] = set()
        self._gone: dict[str, float] = {}  # and since when
        if settings.flagged.zeek:  # Zeek still holds what an earlier run listed
            with suppress(OSError, ValueError):
                rows = settings.flagged.zeek.read_text().splitlines()[1:]
                self._listed = {str(ip_address(row.partition("\t")[0])) for row in rows}
        self.trouble: str | None = None

    def step(self) -> bool:
        if abs((now := self._clock()) - self._looked) >= PERIOD:
            hosts: dict[str, Incident] = {}
            try:
                hosts = flagged(self._store, self._settings, int(now * SECOND))
            finally:  # or nothing would expire while the store cannot be read
                self._publish(hosts)
            self._looked = now
        return False

    def close(self) -> None:
        """Nothing would expire while nobody keeps the lists."""
        self._publish({})

    def _publish(self, hosts: dict[str, Incident]) -> None:
        chosen, troubles = self._settings.flagged, []
        dataset = "".join(f"{host}\n" for host in hosts)
        for path, text in ((chosen.suricata, dataset), (chosen.zeek, self._intel(hosts))):
            try:
                if path:
                    _replace(path, text)
            except NetSentinelError as error:
                troubles.append(str(error))
                if path == chosen.zeek:  # it has yet to be told
                    self._gone = dict.fromkeys(self._gone, inf)
        if self._dataset and (trouble := self._dataset.make(set(hosts))):
            troubles.append(trouble)
        self.trouble = ", and ".join(troubles) or None

    def _intel(self, hosts: dict[str, Incident]) -> str:
        """Zeek keeps a host whose row is merely deleted. No text from traffic is in a row."""
        now = self._clock()
        gone = dict.fromkeys(self._listed, now)
        gone |= {host: min(at, now) for host, at in self._gone.items() if now - at < REMOVAL}
        self._listed, self._gone = set(hosts), {host: at for host, at in gone.items() if host not in hosts}
        rows = {host: f"{incident.behaviour}, incident {incident.id}\tF" for host, incident in hosts.items()}
        rows |= dict.fromkeys(sorted(self._gone), "flagged no more\tT")
        return INTEL_HEADER + "".join(f"{host}\tIntel::ADDR\tNetSentinel\t{rest}\n" for host, rest in rows.items())
