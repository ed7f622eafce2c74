"""Doing a job for every sensor, and writing each one's files as it goes."""

from collections.abc import Callable
from contextlib import closing
from typing import TypeAlias

from netsentinel.analysis.job import Job, Outcome, Step, Steps
from netsentinel.inputs.sensors import Sensors
from netsentinel.outputs.files import Files
from netsentinel.pipeline.stages import Pipeline

Progress: TypeAlias = Callable[[float], object]
Follow: TypeAlias = Callable[[str, Steps], Outcome]
Runner: TypeAlias = Callable[[Job, Sensors, Follow], dict[str, Outcome]]


def in_turn(job: Job, sensors: Sensors, follow: Follow, pipeline: Pipeline | None = None) -> dict[str, Outcome]:
    """The runner for one machine, which holds one pipeline at a time. A lone sensor's may be given."""
    return {name: follow(name, job.steps(source, pipeline or job.pipeline(name))) for name, source in sensors.items()}


def run(runner: Runner, job: Job, sensors: Sensors, files: Files, progress: Progress) -> dict[str, Outcome]:
    sizes = {name: max(source.size, 1) for name, source in sensors.items()}
    done, total = dict.fromkeys(sensors, 0.0), sum(sizes.values())

    def follow(sensor: str, steps: Steps) -> Outcome:
        with closing(steps), files.of(sensor) as own:
            while isinstance(step := next(steps), Step):
                own.add(step.connections, step.scores)
                done[sensor] = step.progress * sizes[sensor]
                progress(sum(done.values()) / total)
            own.finish(step.result)
        return step

    outcomes = runner(job, sensors, follow)
    return {name: outcomes[name] for name in sensors}
