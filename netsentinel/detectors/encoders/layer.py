"""An encoder's one layer, as compiled code runs it."""

from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array, helper, kernel
from netsentinel.detectors.encoders.lanes import in_blocks, sum_products

ACTIVATIONS = ("linear", "tanh", "relu")
LINEAR, TANH, RELU = range(len(ACTIVATIONS))
FARTHEST = 1e9  # in deviations: inputs stop here, so that sums of them fit single precision


class Layer(NamedTuple):
    weights: Array  # [block, input, lane]
    bias: Array  # for each lane of each block
    activation: int
    inputs: Array  # to be filled in before `apply`
    code: Array  # what `apply` made, padded to whole blocks
    code_blocks: Array  # the same memory, as [block, lane]


def new_layer(weights: Array, bias: Array | None = None, activation: str = "linear") -> Layer:
    inputs, outputs = weights.shape
    padded_bias = in_blocks(np.zeros((1, outputs)) if bias is None else bias[None])[:, 0]
    code = np.zeros_like(padded_bias)
    kind = ACTIVATIONS.index(activation)
    return Layer(in_blocks(weights), padded_bias.ravel(), kind, np.zeros(inputs, np.float32), code.ravel(), code)


@helper
def clip(value: float, limit: float) -> float:
    value = value if value < limit else limit
    return value if value > -limit else -limit


@helper
def _tanh(value: float) -> float:
    """To single precision, in arithmetic that vectorises: Lambert's fraction for half the angle, then doubled."""
    half = clip(value, 9.0) / 2
    square = half * half
    above = half * (135135 + square * (17325 + square * (378 + square)))
    below = 135135 + square * (62370 + square * (3150 + square * 28))
    return 2 * above * below / (above * above + below * below)


@helper
def project(layer: Layer) -> None:
    """Multiply the inputs by the weights."""
    for block in range(len(layer.weights)):
        sum_products(layer.code_blocks[block], layer.weights[block], layer.inputs)


@helper
def apply(layer: Layer) -> None:
    project(layer)
    code, bias = layer.code, layer.bias
    if layer.activation == TANH:
        for output in range(len(code)):
            code[output] = _tanh(code[output] + bias[output])
    else:
        floor = np.float32(0 if layer.activation == RELU else -np.inf)
        for output in range(len(code)):
            value = code[output] + bias[output]
            code[output] = value if value > floor else floor


@kernel
def encode_rows(layer: Layer, mean: Array, deviation: Array, rows: Array, codes: Array) -> None:
    for row in range(len(rows)):
        for feature in range(len(mean)):
            layer.inputs[feature] = clip((rows[row, feature] - mean[feature]) / deviation[feature], FARTHEST)
        apply(layer)
        for output in range(codes.shape[1]):
            codes[row, output] = layer.code[output]
