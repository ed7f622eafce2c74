"""Settings and rules, read together and checked against each other."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from netsentinel.detectors.catalogue import settings_of
from netsentinel.detectors.on_flows import BUILT_IN, make_learned
from netsentinel.documents.document import Document
from netsentinel.documents.mistakes import Mistake, Mistakes, unknown
from netsentinel.documents.validation import validate
from netsentinel.rules.loader import BUILTIN, read_rules
from netsentinel.rules.model import Behaviour
from netsentinel.settings.model import SID_BASE, Settings
from netsentinel.support import plugins
from netsentinel.support.errors import NetSentinelError, explaining_os_errors


class Configuration(NamedTuple):
    settings: Settings
    behaviours: list[Behaviour]  # those that are on, with the settings applied
    own: dict[str, Path]  # the file of each behaviour that is the user's
    warnings: list[str]


def configure(config: Path | None = None, rules: Path | None = None) -> Configuration:
    """`rules` takes the place of the folder in the settings. Mistakes are raised together, as `Mistakes`."""
    with explaining_os_errors():
        document = None if config is None else Document(config, private="outputs")
        settings, mistakes = Settings(), []
        try:
            settings = validate(document, Settings) if document else settings
        except Mistakes as found:
            mistakes += found.mistakes
        try:
            files = read_rules(rules or _own_folder(document))
        except Mistakes as found:
            raise Mistakes(mistakes + found.mistakes) from None
    behaviours, warnings = [file.behaviour for file in files], []
    if document:
        mistakes += [*_unknown_names(document, settings, behaviours), *_prepare_detectors(document, settings)]
        mistakes += _prepare_outputs(document, settings)
        settings = settings.model_copy(update={"flagged": settings.flagged.placed(partial(_beside, document))})
        warnings = [str(each) for each in _expired(document, settings)]
        settings = settings.model_copy(update={"sensor": settings.sensor.with_paths(partial(_beside, document))})
    if mistakes:
        raise Mistakes(mistakes)
    own = {each.behaviour: file.path for file, each in files if file.path.parent != BUILTIN}
    chosen = [_adjusted(each, settings) for each in behaviours if each.behaviour not in settings.disable]
    return Configuration(settings, chosen, own, warnings)


def _beside(document: Document, path: object) -> Path:
    try:
        return document.path.parent / Path(str(path)).expanduser()
    except RuntimeError:
        raise NetSentinelError(f"{document.path}: the user in {path} has no home folder") from None


def _own_folder(document: Document | None) -> Path | None:
    """Taken from the bare document, so that the rules are checked even if other settings are wrong."""
    if not (document and isinstance(document.data, dict) and isinstance(document.data.get("rules"), str)):
        return None
    if not (folder := _beside(document, document.data["rules"])).is_dir():
        text = f"{folder} is not a folder; the path is relative to this file"
        raise Mistakes([document.mistake(["rules"], text)])
    return folder


def _unknown_names(document: Document, settings: Settings, behaviours: Sequence[Behaviour]) -> Iterator[Mistake]:
    by_name = {each.behaviour: each for each in behaviours}
    owners = {panel: each for each in behaviours for panel in each.panels}
    lists: dict[tuple[str | int, ...], tuple[str, ...]] = {("disable",): settings.disable}
    lists |= {("allow", index, "behaviour"): entry.behaviour for index, entry in enumerate(settings.allow)}
    for location, names in lists.items():
        for index, name in enumerate(names):
            if name in owners and name not in by_name:
                text = f"{name} is a panel; did you mean its behaviour, {owners[name].behaviour}?"
                yield document.mistake((*location, index), text)
            elif name not in by_name:
                yield document.mistake((*location, index), unknown("behaviour", name, by_name))
    if by_name.keys() <= set(settings.disable):
        yield document.mistake(["disable"], "this leaves nothing to look for")
    for name, chosen in settings.panels.items():
        if name in by_name and name not in owners:
            text = f"{name} is a behaviour; name one of its panels: {', '.join(by_name[name].panels)}"
            yield document.mistake(("panels", name), text)
        elif name not in owners:
            yield document.mistake(("panels", name), unknown("panel", name, owners))
        elif not chosen.learned and not owners[name].panels[name].rules:
            text = f"this leaves the panel with no members; to switch it off, write disable: {owners[name].behaviour}"
            yield document.mistake(("panels", name), text)


def _prepare_detectors(document: Document, settings: Settings) -> Iterator[Mistake]:
    """Find each one's encoder, and make it once to see that it can be made."""
    for name, chosen in settings.detectors.items():
        if name not in BUILT_IN:
            continue
        known = settings_of(name)
        if wrong := [key for key in chosen if key not in known]:
            yield from (document.mistake(("detectors", name, key), unknown("setting", key, known)) for key in wrong)
            continue
        if "encoder" in chosen:
            chosen["encoder"] = _beside(document, chosen["encoder"])
        try:
            with explaining_os_errors():
                make_learned(name, chosen)
        except (NetSentinelError, ValueError) as error:  # the latter for what cannot be a path
            yield document.mistake(("detectors", name), str(error).removeprefix(f"{name}: "))


def _prepare_outputs(document: Document, settings: Settings) -> Iterator[Mistake]:
    """Find each one's files. They are not read until something is to be sent."""
    for name, output in settings.outputs.items():
        settings.outputs[name] = output.placed(partial(_beside, document))
        if output.plugin and output.plugin not in (installed := plugins.installed(plugins.OUTPUTS)):
            text = unknown("plugin", output.plugin, installed) if installed else "no output plugin is installed"
            yield document.mistake(("outputs", name, "plugin"), text)


def _expired(document: Document, settings: Settings) -> Iterator[Mistake]:
    """Only a warning, as an entry still covers the traffic of its time."""
    today = datetime.now(UTC).date()
    for index, entry in enumerate(settings.allow):
        if entry.until and entry.until < today:
            text = f"this entry expired on {entry.until} and covers no later traffic; remove it, or move the date"
            yield document.mistake(("allow", index, "until"), text)


def _adjusted(behaviour: Behaviour, settings: Settings) -> Behaviour:
    """Its number carries any shift of the signature ids, so that every output and stored incident agrees on it."""
    panels = behaviour.panels.items()
    changed = {name: panel.model_copy(update=dict(settings.panels.get(name, {}))) for name, panel in panels}
    return behaviour.model_copy(update={"panels": changed, "number": behaviour.number + settings.sid_base - SID_BASE})
