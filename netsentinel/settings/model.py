"""The settings file. Everything in it is optional, and docs/tuning.md explains it to users."""

from pathlib import Path
from typing import Any, Literal, TypeAlias

from pydantic import Field, model_validator

from netsentinel.context.roles import Role
from netsentinel.documents.model import Model
from netsentinel.rules.allowlist import Entry, NetworkList
from netsentinel.rules.model import DetectorName, DetectorNames, Name, Names
from netsentinel.settings.outputs import FlaggedSettings, OutputSettings
from netsentinel.settings.sensor import SensorSettings

Sensitivity: TypeAlias = Literal["low", "normal", "high"]

SID_BASE = 1_900_000  # high in the range that is kept for local use


class PanelSettings(Model):
    learned: DetectorNames


class Settings(Model):
    home: NetworkList = ()
    roles: dict[Role, NetworkList] = Field(default_factory=dict)
    allow: tuple[Entry, ...] = ()
    sensitivity: Sensitivity = "normal"
    rules: Path | None = None
    disable: Names = ()
    panels: dict[str, PanelSettings] = Field(default_factory=dict)
    detectors: dict[DetectorName, dict[str, Any]] = Field(default_factory=dict)
    sensor: SensorSettings = Field(default_factory=SensorSettings)
    outputs: dict[Name, OutputSettings] = Field(default_factory=dict)
    flagged: FlaggedSettings = Field(default_factory=FlaggedSettings)
    sid_base: int = Field(default=SID_BASE, ge=1, le=2**31 - 1000)

    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, given: Any) -> Any:
        """Commenting out a list's last entry leaves its key with nothing."""
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given
