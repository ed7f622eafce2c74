"""The labels that an analysis starts with: those in its state folder, and those in a file of uids."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from netsentinel.scoring.labels import Label
from netsentinel.store import Store
from netsentinel.store.store import check_creatable, locate


class Teaching:
    def __init__(self, state: Path | None, file: Path | None) -> None:
        self.revision = 0
        self.wanted: dict[str, bool] = {}  # whether each of the file's uids is malicious
        self._stored: dict[str, Label] = {}
        self._new: dict[str, Label] = {}
        if state is not None:
            check_creatable(state)
            if locate(state).exists():
                with Store(state) as store, store.database.transaction(write=False):
                    self.revision = store.labels.revision()
                    self._stored = {label.about: label for label in store.labels.lessons()}
        if file is not None:
            from netsentinel.store.label_file import read_labels  # brings in Polars

            self.wanted = read_labels(file)

    def labels(self, sensors: Collection[str], look_for: Callable[[Mapping[str, bool]], list[Label]]) -> list[Label]:
        """Oldest first. `look_for` finds in the input the flows of which nothing is stored for these sensors."""
        unknown = {uid: malicious for uid, malicious in self.wanted.items() if not self._knows(uid, sensors)}
        found: dict[str, Label] = {}
        for label in look_for(unknown) if unknown else ():
            elsewhere = found[label.about].findings if label.about in found else ()  # two sensors may have one flow
            found[label.about] = label._replace(findings=elsewhere + label.findings)
        for uid, malicious in self.wanted.items():
            if uid in found:
                self._new[uid] = found[uid]
            elif uid in self._stored and self._stored[uid].malicious != malicious:
                self._new[uid] = self._stored[uid]._replace(malicious=malicious)
        return [*(label for about, label in self._stored.items() if about not in self._new), *self._new.values()]

    def _knows(self, uid: str, sensors: Collection[str]) -> bool:
        label = self._stored.get(uid)
        return label is not None and (not label.findings or any(each.sensor in sensors for each in label.findings))

    def save(self, store: Store) -> None:
        for label in self._new.values():
            store.labels.give_to_flow(label)
