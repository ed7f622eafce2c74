"""From an incident's id and some captures to a file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from netsentinel.errors import NetSentinelError, explaining_os_errors
from netsentinel.extraction.chosen import Chosen
from netsentinel.extraction.sifting import sift
from netsentinel.extraction.writer import Writer, is_ours
from netsentinel.incidents.incident import Incident
from netsentinel.inputs import Inputs
from netsentinel.outputs.single import replacing
from netsentinel.store import Store
from netsentinel.store.origins import filter_of
from netsentinel.words import date_and_time


class Extracted(NamedTuple):
    incident: Incident
    flows: int
    packets: int
    warnings: list[str]


def extract(state: Path, id: str, captures: Sequence[Path], output: Path, overwrite: bool = False) -> Extracted:
    with Store(state) as store:
        incident = store.incidents.whole(id)
        bpf = filter_of(store, incident.id)
    with explaining_os_errors():
        with Inputs(captures) as inputs:
            _check_inputs(inputs)
            _check_output(output, inputs, overwrite)
        with Inputs(captures, bpf=bpf) as inputs:
            chosen, warnings = Chosen(incident, inputs), inputs.intake.warnings
        if not chosen:
            span = f"{date_and_time(incident.start)} to {date_and_time(incident.end)} UTC"
            raise NetSentinelError(f"{inputs.name} has no packets of incident {incident.id}, which ran from {span}")
        with Inputs(captures, bpf=bpf) as inputs, replacing(output) as scratch, scratch.open("wb") as file:
            writer = Writer(file)
            for data, frames in sift(inputs.frames(), chosen):
                if len(frames):
                    writer.write(data, frames)
    if len(chosen) < incident.flows:
        warnings.append(f"only {len(chosen):,} of the incident's {incident.flows:,} flows were found in {inputs.name}")
    return Extracted(incident, len(chosen), writer.packets, warnings)


def _check_inputs(inputs: Inputs) -> None:
    if not inputs.meters_packets:
        raise NetSentinelError(f"{inputs.name} holds logs, which have no packets; give the captures")
    if any(file.pipe for file in inputs.files):
        raise NetSentinelError("the captures are read twice, and a pipe cannot be; save it to a file first")


def _check_output(output: Path, inputs: Inputs, overwrite: bool) -> None:
    if not os.path.lexists(output):
        return
    if output.is_file() and any(output.samefile(file.path) for file in inputs.files):
        raise NetSentinelError(f"{output} is one of the inputs; choose another name")
    if not output.is_file() or (output.stat().st_size and not is_ours(output)):
        raise NetSentinelError(f"{output} was not written by NetSentinel; choose another name")
    if output.stat().st_size and not overwrite:
        raise NetSentinelError(f"{output} is an earlier extract; choose another name, or pass --overwrite")
