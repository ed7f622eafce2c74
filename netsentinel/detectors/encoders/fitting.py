"""Fitting an encoder to rows of numbers."""

from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from netsentinel.compiled import Array
from netsentinel.detectors.encoders.encoder import KINDS, Encoder
from netsentinel.support.errors import NetSentinelError

REDUCED_WIDTH = 12
MAX_FEATURES = 4096  # an encoder's memory, and its time for a row, go with their square
LARGEST = 1e100  # numbers stop here, so that their squares can be summed


class Recipe(NamedTuple):
    """How a paper trains its networks."""

    activation: str  # of the autoencoder; the other kinds are linear
    noise: float  # added to the autoencoder's inputs
    steps: int


RECIPES = {"memstream": Recipe("tanh", 0.001, 5000), "mstream": Recipe("relu", 0.0, 100)}


def code_width(kind: str, inputs: int, detector: str = "memstream") -> int:
    """The papers' widths, except that MemStream's PCA keeps every axis: what is new shows along the quiet ones."""
    if kind not in KINDS or detector not in RECIPES:
        raise ValueError(f"the kind must be one of {', '.join(KINDS)}, and the detector {' or '.join(RECIPES)}")
    if detector == "memstream" and kind == "autoencoder":
        return 2 * inputs
    if kind == "identity" or (detector == "memstream" and kind == "pca"):
        return inputs
    return min(inputs, REDUCED_WIDTH)


def activation_of(kind: str, detector: str = "memstream") -> str:
    return RECIPES[detector].activation if kind == "autoencoder" else "linear"


def fit_encoder(
    kind: str,
    matrix: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    detector: str = "memstream",
    features: Sequence[str] | None = None,
    width: int | None = None,
    steps: int | None = None,
    seed: int = 0,
) -> Encoder:
    """Fit an `identity`, `pca`, `bottleneck` or `autoencoder` to rows, as the paper of `detector` does.

    The last two need torch, and the bottleneck needs `labels`, true for an anomalous row. For MemStream on records
    with categories, fit to `one_hot(records)`. For MStream, fit to the numbers alone. Unlike the papers, a training
    step sees at most 256 rows, drawn at random, so a large set takes no longer than a small one. A fit can differ in
    its last digits between machines.

    >>> line = np.outer(np.arange(5), [1, 10])
    >>> fit_encoder("pca", line, width=1).encode([[2, 20], [4, 40]]).round(2).tolist()
    [[0.0], [1.79]]
    """
    rows = np.asarray(matrix, np.float64)
    if rows.ndim != 2 or not rows.size or not np.isfinite(rows).all():
        raise ValueError("an encoder is fitted to a matrix of finite numbers, with at least one row and one column")
    inputs = rows.shape[1]
    usual_width = code_width(kind, inputs, detector)
    width = usual_width if width is None else width
    check_width(kind, inputs, width)
    mean, deviation, standard = _standardise(rows.clip(-LARGEST, LARGEST))
    if kind == "identity":
        weights, bias = np.eye(inputs), np.zeros(width)
    elif kind == "pca":
        weights, bias = _principal_axes(standard)[:, :width], np.zeros(width)
    else:
        recipe = RECIPES[detector] if steps is None else RECIPES[detector]._replace(steps=steps)
        weights, bias = _train(kind, standard, labels, width, recipe, seed)
    names = tuple(f"f{index}" for index in range(inputs)) if features is None else tuple(features)
    return Encoder(kind, names, mean, deviation, weights, bias, activation_of(kind, detector))


def check_width(kind: str, inputs: int, width: int) -> None:
    if inputs > MAX_FEATURES or width > 2 * MAX_FEATURES:
        raise ValueError(
            f"the limit is {MAX_FEATURES:,} features, counting each level of a category, and codes twice as wide; "
            f"this is {inputs:,} and {width:,}"
        )
    if width < 1 or (kind == "pca" and width > inputs) or (kind == "identity" and width != inputs):
        raise ValueError(f"{kind} cannot make codes of {width} numbers from {inputs} features")


def _standardise(rows: Array) -> tuple[Array, Array, Array]:
    """The mean, the deviation (1 for a constant feature) and the standardised rows."""
    mean = rows[0] + (rows - rows[0]).mean(axis=0)  # exact for a constant
    centred = rows - mean
    deviation = np.sqrt(np.square(centred).sum(axis=0) / max(len(rows) - 1, 1))
    deviation[deviation == 0] = 1
    return mean, deviation, centred / deviation


def _principal_axes(standard: Array) -> Array:
    """In columns, the widest first, each with its largest entry positive."""
    axes = np.linalg.eigh(np.einsum("ri,rj->ij", standard, standard)).eigenvectors[:, ::-1]
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])


def require_torch(kind: str) -> None:
    try:
        import_module("torch")
    except ImportError:
        raise NetSentinelError(
            f"fitting the {kind} needs torch: in NetSentinel's clone, pip install '.[train]'"
        ) from None


def _train(
    kind: str, standard: Array, labels: ArrayLike | None, width: int, recipe: Recipe, seed: int
) -> tuple[Array, Array]:
    if kind == "bottleneck" and np.asarray(labels).shape != (len(standard),):
        raise ValueError("the bottleneck needs a label for each row")
    require_torch(kind)
    from netsentinel.detectors.encoders import networks

    with networks.reproducibly(seed):
        if kind == "bottleneck":
            return networks.train_bottleneck(standard, np.asarray(labels, bool), width, recipe.steps)
        return networks.train_autoencoder(standard, width, recipe.activation, recipe.noise, recipe.steps)
