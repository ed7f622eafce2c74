"""Training the autoencoder and the information bottleneck: the only code that uses torch.

torch is imported inside each function, so that tools which import every module work without it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from netsentinel.compiled import Array

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Linear

LEARNING_RATE = 0.01
BATCH = 256  # rows a step; a larger set is sampled
COMPRESSION = 0.5  # what the bottleneck pays for a bit about the input, in bits about the label


@contextmanager
def reproducibly(seed: int) -> Iterator[None]:
    """Seeded and on one thread, whatever the caller's own use of torch."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def train_autoencoder(standard: Array, width: int, activation: str, noise: float, steps: int) -> tuple[Array, Array]:
    """Learn a code from which a linear layer recovers the row, as it was before noise was added."""
    import torch

    activate = getattr(torch, activation)

    def loss(encode: Linear, decode: Linear, rows: Tensor) -> Tensor:
        code = activate(encode(torch.randn_like(rows).mul_(noise).add_(rows)))
        return torch.nn.functional.mse_loss(decode(code), rows)

    return _minimise(loss, standard, (standard.shape[1], width, standard.shape[1]), steps)


def train_bottleneck(standard: Array, labels: Array, width: int, steps: int) -> tuple[Array, Array]:
    """Learn a code that, under unit noise, says much about the label and little else about the row.

    What it says about the row is bounded from the codes' pairwise distances, as in Kolchinsky, Tracey and Wolpert's
    nonlinear information bottleneck.
    """
    import torch

    def loss(encode: Linear, predict: Linear, labelled: Tensor) -> Tensor:
        code = encode(labelled[:, :-1])
        logits = predict(code + torch.randn_like(code))[:, 0]
        label_unexplained = torch.nn.functional.binary_cross_entropy_with_logits(logits, labelled[:, -1])
        halves = code.square().sum(dim=1) / 2
        closeness = code @ code.T - halves - halves[:, None]  # minus half of each squared distance
        row_retained = math.log(len(code)) - closeness.logsumexp(dim=1).mean()
        return label_unexplained + COMPRESSION * row_retained

    return _minimise(loss, np.column_stack([standard, labels]), (standard.shape[1], width, 1), steps)


def _minimise(
    loss: Callable[[Linear, Linear, Tensor], Tensor], table: Array, widths: tuple[int, int, int], steps: int
) -> tuple[Array, Array]:
    """Train two layers with Adam, and return the weights and bias of the first."""
    import torch

    rows = torch.tensor(table, dtype=torch.float32)
    first, second = torch.nn.Linear(*widths[:2]), torch.nn.Linear(*widths[1:])
    optimiser = torch.optim.Adam([*first.parameters(), *second.parameters()], LEARNING_RATE, fused=True)
    for _ in range(steps):
        optimiser.zero_grad()
        batch = rows if len(rows) <= BATCH else rows.index_select(0, torch.randint(len(rows), (BATCH,)))
        torch.autograd.backward(loss(first, second, batch))
        optimiser.step()
    return first.weight.detach().numpy().T.astype(np.float64), first.bias.detach().numpy().astype(np.float64)
