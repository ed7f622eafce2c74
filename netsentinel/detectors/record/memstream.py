"""MemStream, from Bhatia, Jain, Srivastava, Kawaguchi and Hooi, "MemStream: Memory-Based Streaming Anomaly
Detection" (WWW 2022)."""

import math

import numpy as np

from netsentinel.compiled import Array, record
from netsentinel.detectors.base import Detector, Records
from netsentinel.detectors.encoders.encoder import Encoder
from netsentinel.detectors.encoders.fitting import activation_of, check_width, code_width, fit_encoder, require_torch
from netsentinel.detectors.encoders.layer import Layer, new_layer
from netsentinel.detectors.record.features import LEVELS, Levels, check_widths, levels_of, one_hot, runs
from netsentinel.detectors.record.memory import BETA_STEP, POLICIES, PROGRESS, SETTINGS, new_memory, rebuild, score_rows

REPEAT = 0.01  # for each number of the code: rows nearer than this are as good as equal
FADE_IN = 16  # records: deviations from fewer are so unsure that their scores would top any stream


class MemStream(Detector[Records]):
    """Finds records that are unlike any in a memory of recent, ordinary ones.

    The score is the L1 distance from a record's code to the nearest in `memory`, or to the nearest `neighbours`,
    each weighing `gamma` times the one before. A record that scores at most beta takes the place that `replacement`
    chooses: `fifo`, `lru`, `random` or `none`. It sees lone oddities and follows drift. It misses an attack made of
    ordinary records, and gets used to one that lasts, which low `weights` for its records slow down.

    Give it the logarithms of heavy-tailed numbers. If the first records are far wider than the rest, everything looks
    like a repeat: ranks still hold, but the memory takes up to twice its size in ticks to recover. A record's time
    goes with `memory` times the code's width, and with the square of the number of features.

    `encoder` is a fitted `Encoder`, or a kind to fit once the memory is full: `identity`, `pca`, or with torch
    `autoencoder`, making codes of `width` numbers. It is fitted to the memory again every `retrain_every` records.

    Given a `beta`, this is the paper's detector, and `warm_up` completes its protocol. Without, it departs from
    the paper to suit a sensor that has no labels:

    - beta moves so as to `admit` a share of the records, so a memory filled during an attack is replaced after it;
    - a feature that is constant in memory counts when it changes, where the paper zeroes it;
    - near repeats are seldom stored, so a flood does not flush the memory;
    - the mean and deviation move only when every code is made afresh.

    Either way the first records fill the memory and are scored against those before them, and the first 16 scores
    are scaled down. Categories get at most `levels` one-hot columns each, and the default encoder is not the
    autoencoder, which needs torch.

    >>> rng = np.random.default_rng(1)
    >>> numbers = rng.uniform(-2, 2, (1000, 1)) * [1, 2] + rng.normal(0, 0.1, (1000, 2))
    >>> numbers[900] = 1.5, -3  # each is usual, but not beside the other
    >>> scores = MemStream(numbers=2, categories=0).score(Records(numbers, None, np.arange(1000)))
    >>> int(scores[50:].argmax()) + 50
    900
    """

    def __init__(
        self,
        numbers: int,
        categories: int,
        *,
        memory: int = 256,
        beta: float | None = None,
        admit: float = 0.5,
        neighbours: int = 3,
        gamma: float = 0.0,
        replacement: str = "fifo",
        encoder: Encoder | str = "pca",
        width: int | None = None,
        retrain_every: int | None = None,
        levels: Levels = LEVELS,
        seed: int = 0,
    ) -> None:
        if memory < 2 or not 0 <= gamma <= 1 or neighbours < 1:
            raise ValueError("memory must be at least 2, gamma between 0 and 1, and neighbours at least 1")
        if (beta is not None and not beta >= 0) or (
            retrain_every is not None and (retrain_every < 1 or retrain_every % 1)
        ):
            raise ValueError("beta must not be negative, and retrain_every must be a whole number from 1")
        if not 0 < admit <= 0.99:
            raise ValueError("admit must be above 0 and at most 0.99")
        if replacement not in POLICIES:
            raise ValueError(f"replacement must be one of {', '.join(POLICIES)}")
        self._widths, self._levels = (numbers, categories), levels_of(categories, levels)
        self._slots, self._retrain_every, self._seed = memory, retrain_every, seed
        self._inputs = numbers + sum(self._levels)
        self._given = isinstance(encoder, Encoder)
        self._kind, self._width, self._layer = _first_layer(encoder, self._inputs, width)
        if retrain_every or not self._given:
            _check_can_fit(self._kind)
        self._settings = record(
            SETTINGS,
            sensor=beta is None,
            rise=BETA_STEP ** (admit / (1 - admit)),
            policy=POLICIES.index(replacement),
            neighbours=min(neighbours, memory) if gamma else 1,
            gamma=gamma,
            repeat=REPEAT * min(self._width, numbers + categories),
            surprise=math.sqrt(memory) if beta is None else 0,  # about what one exception in the memory would get
            seed=seed,
        )
        self._progress = np.zeros(1, PROGRESS)
        self._progress["beta"] = 1 if beta is None else beta
        self._memory = new_memory(self._progress[0], memory, self._inputs, self._width)

    @property
    def beta(self) -> float:
        """The highest score with which a record enters the memory now."""
        return float(self._memory.progress["beta"])

    def warm_up(self, normal: Records) -> None:
        """Fill the memory from the first of these records, which are known to be normal."""
        first = slice(max(self._slots - self._seen, 0))
        self.score(Records(normal.numbers[first], normal.categories[first], normal.tick[first]))

    def score(self, batch: Records) -> Array:
        check_widths(batch, self._widths)
        scores = np.empty(len(batch.tick))
        start, seen = 0, self._seen
        while start < len(scores):
            fit_at = start + self._until_fit()
            stop = int(min(fit_at, len(scores)))
            for run in runs(start, stop, self._inputs):
                rows = one_hot(batch, self._levels, run)
                score_rows(
                    self._memory, self._settings, self._layer, rows, batch.tick[run], batch.weights[run], scores[run]
                )
            if stop == fit_at:
                self._fit()
            start = stop
        if seen < (unsure := min(FADE_IN, self._slots)):
            scores[: unsure - seen] *= (np.arange(seen, unsure)[: len(scores)] / unsure) ** 2
        return scores

    def state(self) -> dict[str, Array]:
        learned = {name: getattr(self._memory, name) for name in ("values", "moments", "codes", "last_used")}
        return {"progress": self._progress, "weights": self._layer.weights, "bias": self._layer.bias, **learned}

    @property
    def _seen(self) -> int:
        return int(self._memory.progress["seen"])

    def _until_fit(self) -> float:
        """How many records come before the next fit. Their count alone fixes it, so batch size cannot."""
        since_full = self._seen - self._slots
        if since_full < 0:
            return -since_full
        return self._retrain_every - since_full % self._retrain_every if self._retrain_every else math.inf

    def _fit(self) -> None:
        if not self._given or self._seen > self._slots:
            fitted = fit_encoder(self._kind, self._memory.values.T, width=self._width, seed=self._seed).layer()
            self._layer.weights[...], self._layer.bias[...] = fitted.weights, fitted.bias
        rebuild(self._memory, self._layer)


def _first_layer(encoder: Encoder | str, inputs: int, width: int | None) -> tuple[str, int, Layer]:
    """The kind, the width, and the layer that serves until a fit: with no encoder given, it passes features on."""
    if isinstance(encoder, Encoder):
        encoder.check_inputs(inputs)
        if width not in (None, encoder.width):
            raise ValueError(f"the encoder makes codes of {encoder.width} numbers, not {width}")
        return encoder.kind, encoder.width, encoder.layer()
    usual_width = code_width(encoder, inputs)
    width = usual_width if width is None else width
    check_width(encoder, inputs, width)
    return encoder, width, new_layer(np.eye(width)[np.arange(inputs) % width], activation=activation_of(encoder))


def _check_can_fit(kind: str) -> None:
    """Fail now, and not in the middle of a stream."""
    if kind == "bottleneck":
        raise ValueError("the bottleneck needs labels, which the memory lacks: fit it with fit_encoder, once")
    if kind == "autoencoder":
        require_torch(kind)
