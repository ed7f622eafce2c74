"""A fitted encoder, and the file that it is kept in."""

import zipfile
import zlib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from netsentinel.compiled import Array
from netsentinel.detectors.encoders.layer import ACTIVATIONS, FARTHEST, Layer, encode_rows, new_layer
from netsentinel.support.errors import NetSentinelError, explaining_os_errors, printable

KINDS = ("identity", "pca", "bottleneck", "autoencoder")
FORMAT_KEY, FORMAT = "netsentinel_encoder", 1
HEAVIEST = 1e12  # of weights: codes then stay finite in single precision
SLIGHT = 1e-9  # keeps a share defined when a feature is at its mean, or an output has no weights
# Everything that NumPy and zipfile raise for bytes that are not what they expect.
DAMAGE = (OSError, ValueError, TypeError, EOFError, RuntimeError, MemoryError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns a row into `activation((row - mean) / deviation @ weights + bias)`. `fit_encoder` makes one.

    MemStream standardises by its own memory, and so uses neither `mean` nor `deviation`.
    """

    kind: str
    features: tuple[str, ...]
    mean: Array
    deviation: Array
    weights: Array  # [feature, output]
    bias: Array
    activation: str

    def __post_init__(self) -> None:
        if self.kind not in KINDS or self.activation not in ACTIVATIONS:
            raise ValueError(f"unknown kind {self.kind!r} or activation {self.activation!r}")
        arrays = self.mean, self.deviation, self.weights, self.bias
        inputs, outputs = len(self.features), self.bias.size
        if [array.shape for array in arrays] != [(inputs,), (inputs,), (inputs, outputs), (outputs,)] or not outputs:
            raise ValueError("the shapes of its arrays disagree")
        if not all(np.isfinite(array).all() for array in arrays) or (self.deviation <= 0).any():
            raise ValueError("its numbers must be finite, and its deviations positive")
        if max(np.abs(self.weights).max(initial=0), np.abs(self.bias).max()) > HEAVIEST:
            raise ValueError("its weights are too large")

    @property
    def width(self) -> int:
        """How many numbers a code has."""
        return len(self.bias)

    def check_inputs(self, count: int) -> None:
        if count != len(self.features):
            raise ValueError(f"the encoder takes {len(self.features)} features, not {count}")

    def layer(self) -> Layer:
        return new_layer(self.weights, self.bias, self.activation)

    def encode(self, matrix: ArrayLike) -> Array:
        """A code for each row, which does not depend on the other rows."""
        rows = np.require(np.atleast_2d(matrix), np.float64, ["C", "W"])
        self.check_inputs(rows.shape[1])
        if not np.isfinite(rows).all():
            raise ValueError("an encoder takes finite numbers")
        codes = np.empty((len(rows), self.width))
        encode_rows(self.layer(), self.mean, self.deviation, rows, codes)
        return codes

    def share_out(self, rows: Array, amounts: Array) -> Array:
        """Divide an amount for each [row, output] among the features, by how far each moved that output."""
        with np.errstate(over="ignore"):
            offsets = np.abs((rows - self.mean) / self.deviation).clip(SLIGHT, FARTHEST)
        pulls = np.abs(self.weights) + SLIGHT
        return offsets * (amounts / (offsets @ pulls) @ pulls.T)

    def save(self, path: Path | str) -> None:
        """Write an .npz of plain arrays, at exactly this path."""
        arrays: dict[str, Any] = {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}
        arrays[FORMAT_KEY] = FORMAT
        with Path(path).open("wb") as file:
            np.savez(file, **arrays)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        name = printable(str(path))
        with explaining_os_errors(name):
            file = Path(path).open("rb")  # noqa: SIM115
        try:
            with file, np.lib.npyio.NpzFile(file, allow_pickle=False) as saved:
                if FORMAT_KEY not in saved:
                    raise NetSentinelError(f"{name}: not a NetSentinel encoder")
                if (version := int(saved[FORMAT_KEY])) != FORMAT:
                    raise NetSentinelError(f"{name}: an encoder in format {version}; this version reads {FORMAT}")
                mean, deviation, weights, bias = (
                    np.asarray(saved[key]).astype(np.float64, casting="safe")
                    for key in ("mean", "deviation", "weights", "bias")
                )
                features = tuple(map(str, saved["features"]))
                return cls(str(saved["kind"]), features, mean, deviation, weights, bias, str(saved["activation"]))
        except (KeyError, *DAMAGE) as error:
            raise NetSentinelError(f"{name}: damaged, or not an encoder ({printable(str(error))})") from None
