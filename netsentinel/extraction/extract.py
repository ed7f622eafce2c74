"""From an incident's id and some captures to a file."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, NoReturn

from netsentinel.extraction.chosen import Chosen
from netsentinel.extraction.sifting import sift
from netsentinel.extraction.writer import Writer, is_ours
from netsentinel.flows.source import Intake
from netsentinel.incidents.incident import Incident
from netsentinel.inputs import Inputs
from netsentinel.inputs.finding import find
from netsentinel.store import Store
from netsentinel.store.origins import filter_of
from netsentinel.support.errors import NetSentinelError, explaining_os_errors
from netsentinel.support.replacing import holds_earlier_result, replacing
from netsentinel.support.stream import STDIN
from netsentinel.support.words import date_and_time


class Extracted(NamedTuple):
    incident: Incident
    flows: int
    packets: int
    warnings: list[str]


def extract(state: Path, id: str, captures: Sequence[Path], output: Path, overwrite: bool = False) -> Extracted:
    with Store(state) as store:
        incident = store.incidents.whole(id)
        bpf = filter_of(store, incident.id)
    name, finding = Inputs(captures).name, Intake("")
    with explaining_os_errors():
        files = _captures_among(list(captures), finding) or _refuse(captures)
        _check_output(output, files, overwrite)
        with Inputs(files, bpf=bpf) as inputs:
            chosen = Chosen(incident, inputs)
        warnings = finding.warnings + inputs.intake.warnings
        if not chosen:
            span = f"{date_and_time(incident.start)} to {date_and_time(incident.end)} UTC"
            raise NetSentinelError(f"{name} has no packets of incident {incident.id}, which ran from {span}")
        with Inputs(files, bpf=bpf) as inputs, replacing(output) as scratch, scratch.open("wb") as file:
            writer = Writer(file)
            for data, frames in sift(inputs.frames(), chosen):
                if len(frames):
                    writer.write(data, frames)
            _check_output(output, files, overwrite)  # large captures take minutes
    if len(chosen) < incident.flows:
        warnings.append(f"only {len(chosen):,} of the incident's {incident.flows:,} flows were found in {name}")
    return Extracted(incident, len(chosen), writer.packets, warnings)


def _captures_among(paths: list[Path], intake: Intake) -> list[Path]:
    """A sensor keeps its logs beside its captures. And an earlier extract in a folder would bring its packets twice."""
    with ExitStack() as pipes:
        found = list(find(paths, pipes, intake))
    if any(file.pipe for file in found):
        raise NetSentinelError("the captures are read twice, and a pipe cannot be; save it to a file first")
    unread = (file for file in found if file.refusal and (file.path in paths or file.is_alarming))
    intake.warnings += [f"{file.path}: {file.refusal}" for file in unread]
    return [file.path for file in found if file.is_capture and (file.path in paths or not is_ours(file.path))]


def _refuse(paths: Sequence[Path]) -> NoReturn:
    with Inputs(paths) as inputs:  # which names any other cause
        held = "only earlier extracts" if inputs.meters_packets else "logs, which have no packets"
    raise NetSentinelError(f"{inputs.name} holds {held}; give the captures")


def _check_output(output: Path, captures: list[Path], overwrite: bool) -> None:
    if output == STDIN:
        raise NetSentinelError("the packets go to a file, not to standard output; give -o a name")
    if output.is_file() and any(map(output.samefile, captures)):
        raise NetSentinelError(f"{output} is one of the inputs; choose another name")
    if holds_earlier_result(output, is_ours) and not overwrite:
        raise NetSentinelError(f"{output} is an earlier extract; choose another name, or pass --overwrite")
