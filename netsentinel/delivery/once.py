"""Delivery for the commands that end: an analysis's alerts, and a test alert."""

import secrets
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from math import inf
from pathlib import Path
from typing import NamedTuple

from netsentinel.delivery.catalogue import make_output
from netsentinel.delivery.courier import Courier
from netsentinel.delivery.output import key
from netsentinel.delivery.patience import Stuck, unless_stuck
from netsentinel.flows.records import TCP
from netsentinel.incidents.incident import Definition, Incident, Sample
from netsentinel.settings.model import SID_BASE, Settings
from netsentinel.settings.outputs import OutputSettings
from netsentinel.store import Store
from netsentinel.store.alerts import Raised, due
from netsentinel.store.outbox import Outbox
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.words import counted

TRIES = 3  # in a row that get nothing through
PAUSE = 1  # seconds between them, at least
SOURCE, TARGET, COMMUNITY_ID = "192.0.2.1", "192.0.2.2", "1:48ZNUtaOO7jsOhdMQyaIhZSQSeE="


class Receipt(NamedTuple):
    output: str
    sent: int
    waiting: int = 0
    trouble: str | None = None

    def __str__(self) -> str:
        waiting = f", and {self.waiting:,} not" * bool(self.waiting)
        return f"{counted(self.sent, 'alert')} to {self.output}{waiting}" + f": {self.trouble}" * bool(self.trouble)


def insist(receipt: Receipt) -> None:
    if receipt.trouble:
        raise NetSentinelError(f"sent {receipt}")


def check_sendable(settings: Settings) -> None:
    if not settings.outputs:
        raise NetSentinelError("there is nowhere to send to; give --config a file that has outputs")


def queue(store: Store, incidents: Sequence[Incident], outputs: Mapping[str, OutputSettings]) -> None:
    """Raise the alerts that are new. Call it before the incidents replace those of an earlier analysis.

    More traffic can give an attack another id, by joining it to an earlier one. It then takes its old alert's place.
    """
    alerts = sorted((each for each in incidents if each.alert), key=lambda alert: (alert.start, alert.id))
    ids, now = {alert.id for alert in alerts}, time.time_ns() // 1000
    with store.database.transaction():
        for alert in alerts:
            if store.alerts.number_of(alert.id) is None:
                earlier = {store.alerts.about(party, alert.start, alert.end) for party in alert.parties}
                if absorbed := sorted(filter(None, earlier - ids)):
                    store.alerts.rename(absorbed[0], alert.id)
            if due(store.alerts.behaviours_of(alert.id), [alert]):
                store.alerts.append(Raised(alert, now, alert.end))
            store.alerts.add(alert, now)
        for name in outputs:
            Outbox(store, name).open(filter(None, map(store.alerts.number_of, ids)))


def send(state: Path | None, incidents: Sequence[Incident], settings: Settings) -> Iterator[Receipt]:
    """All that is queued in a state folder. Without one, nothing is remembered and all the alerts are sent."""
    with tempfile.TemporaryDirectory(prefix="netsentinel-") as scratch, Store(state or scratch, create=True) as store:
        if not state:
            queue(store, incidents, settings.outputs)
        for name, output in settings.outputs.items():
            sent, trouble = 0, None
            try:
                for so_far in unless_stuck(_persist(store.folder, name, output)):
                    sent, trouble = so_far
            except Stuck as error:
                trouble = str(error)
            yield Receipt(name, sent, len(Outbox(store, name).after(0)), trouble)


def _persist(state: Path, name: str, output: OutputSettings) -> Iterator[tuple[int, str | None]]:
    """After each step, how many have been sent and what is wrong."""
    with Store(state) as store:
        courier, tries = Courier(store, name, output), 0
        while True:
            before, more = courier.sent, True
            while more:
                more = courier.step()
                yield courier.sent, courier.trouble
            tries = 1 if courier.sent > before else tries + 1
            if not courier.waiting or tries == TRIES or courier.paused_until == inf:
                return
            time.sleep(max(courier.paused_until - time.monotonic(), PAUSE))


def try_outputs(settings: Settings, send: bool) -> Iterator[Receipt]:
    """Read each one's secrets and certificates, and perhaps send it a test alert."""
    alert = trial_alert(settings.sid_base)

    def attempt(chosen: OutputSettings) -> Iterator[str | None]:
        output = make_output(chosen)
        yield output.send([alert]).get(key(alert)) if send else None

    for name, chosen in settings.outputs.items():
        try:
            (trouble,) = unless_stuck(attempt(chosen))
        except NetSentinelError as error:
            trouble = str(error)
        yield Receipt(name, int(send and not trouble), trouble=trouble)


def trial_alert(sid_base: int = SID_BASE) -> Incident:
    """Between two addresses that are kept for documentation. Its signature id is the base itself."""
    now = time.time_ns() // 1000
    return Incident(
        id=secrets.token_hex(6),
        alert=True,
        behaviour="test",
        sentence="This is a test from netsentinel check, and nothing is wrong",
        score=1,
        start=now,
        end=now,
        direction="external",
        source=SOURCE,
        target=TARGET,
        port=9,
        sources=1,
        targets=1,
        flows=1,
        votes=(),
        also=(),
        names={},
        query=None,
        samples=(Sample(now, "Ctest", SOURCE, 49152, TARGET, 9, TCP, COMMUNITY_ID),),
        definition=Definition(sid_base - SID_BASE, None, "Not Suspicious Traffic", 4, "", 0),
        selectors=(),
        findings=(),
    )
