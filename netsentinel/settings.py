"""The settings file. Everything in it is optional."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from netsentinel.consensus.grading import Sensitivity
from netsentinel.errors import NetSentinelError
from netsentinel.rules.allowlist import Entry, NetworkList
from netsentinel.rules.conditions import Model
from netsentinel.rules.loader import load_yaml
from netsentinel.rules.model import Behaviour, DetectorName, DetectorNames, Role


class PanelSettings(Model):
    learned: DetectorNames


class Settings(Model):
    home: NetworkList = ()
    roles: dict[Role, NetworkList] = Field(default_factory=dict)
    allow: tuple[Entry, ...] = ()
    sensitivity: Sensitivity = "normal"
    panels: dict[str, PanelSettings] = Field(default_factory=dict)
    detectors: dict[DetectorName, dict[str, Any]] = Field(default_factory=dict)

    def apply(self, behaviours: Sequence[Behaviour]) -> list[Behaviour]:
        known = [name for behaviour in behaviours for name in behaviour.panels]
        if unknown := [name for name in self.panels if name not in known]:
            raise NetSentinelError(f"the settings name a panel {unknown[0]}; the panels are {', '.join(known)}")
        return [
            behaviour.model_copy(
                update={
                    "panels": {
                        name: panel.model_copy(update=dict(self.panels.get(name, {})))
                        for name, panel in behaviour.panels.items()
                    }
                }
            )
            for behaviour in behaviours
        ]


def load_settings(path: Path) -> Settings:
    settings = load_yaml(path, Settings)
    for chosen in settings.detectors.values():
        if "encoder" in chosen:
            chosen["encoder"] = path.parent / Path(str(chosen["encoder"])).expanduser()
    return settings
