"""Which of the files that were found are read, and in what order."""

from pathlib import Path

from netsentinel.flows.source import Intake, itemise
from netsentinel.inputs.finding import Found
from netsentinel.logs.file import LogFile
from netsentinel.support.errors import NetSentinelError


def choose(found: list[Found], named: list[Path], intake: Intake, filtered: bool) -> list[Found]:
    """Captures in time order, or else logs. Of two copies the shorter comes first, so that the other continues it."""
    if [file.path for file in found] == named[:1] and found[0].refusal:
        raise NetSentinelError(found[0].refusal)
    for file in found:
        if file.refusal:
            intake.skipped_files["of another format" if file.mark.length else "empty"] += 1
            if file.path in named or file.is_alarming:
                intake.warnings.append(f"{file.path}: {file.refusal}")
    captures = [file for file in found if file.is_capture]
    logs = [file for file in found if not file.is_capture and not file.refusal]
    if captures and logs:
        captures, logs = _one_or_the_other(captures, logs, intake, filtered)
    if logs and filtered:
        raise NetSentinelError("--filter is for captures, and there are only logs")
    if not captures and not logs:
        skipped = itemise(intake.skipped_files)
        cause = "".join(f"; {warning}" for warning in intake.warnings[:1])
        raise NetSentinelError(
            f"no captures or logs among the files ({skipped}){cause}" if skipped else "there are no files"
        )
    return sorted(captures or logs, key=lambda file: (file.first_time, file.mark.length, file.mark, file.size))


def may_overlap(logs: list[Found]) -> bool:
    """Whether there is a sign that two logs report the same flow: another tool, both of Zeek's formats, or a copy."""
    alike = len({file.opening for file in logs}) < len(logs)
    return alike or len({file.is_json for file in logs}) > 1 or not all(file.is_zeeks for file in logs)


def _one_or_the_other(
    captures: list[Found], logs: list[Found], intake: Intake, filtered: bool
) -> tuple[list[Found], list[Found]]:
    """Both may show the same traffic. Logs are kept for longer, and a capture among them is often an extract."""
    if not filtered and any(map(_has_flows, logs)):
        intake.skipped_files["captures beside logs"] += len(captures)
        intake.warnings.append(
            f"the logs were read and not the captures, such as {captures[0].path}; analyse those by themselves"
        )
        return [], logs
    intake.skipped_files["logs beside captures"] += len(logs)
    return captures, []


def _has_flows(file: Found) -> bool:
    if file.pipe:
        return True
    with file.open() as stream:
        return any(kind.gives_flows for kind, _ in LogFile(stream).read(Intake("log")))
