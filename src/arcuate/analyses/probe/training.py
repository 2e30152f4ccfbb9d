"""Trains Hewitt and Manning's distance probe for all layers at once.

Distances come from inner products, and the gradient is written out, so nothing of the size of
words × words × rank is ever made.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from arcuate.analyses.probe.options import ProbeOptions
from arcuate.numerics.arrays import FloatArray, IntArray
from arcuate.progress import progress_bar

BATCH_SENTENCES = 40
# A small treebank gets smaller batches, or its few updates would leave the probe untrained.
FEWEST_BATCHES = 25
# For vectors of length 1: divided by √units, it holds for any number of standardised units.
LEARNING_RATE = 0.03
# The squared distance that an untrained probe gives two unrelated words.
START_DISTANCE = 0.1


def distance_loss(points: Tensor, gold: Sequence[IntArray]) -> tuple[Tensor, Tensor]:
    """Σ|squared distance − tree distance| / length², summed over sentences, and its gradient.

    Parameters
    ----------
    points : tensor of shape (n_layers, n_words, rank)
        The projected words of the sentences in turn.
    gold : each sentence's tree distances

    Returns
    -------
    loss : tensor of shape (n_layers,)
    gradient : tensor of the shape of `points`
    """
    n_layers, _, rank = points.shape
    loss, gradients, start = points.new_zeros(n_layers), [], 0
    # Neighbours of like length share a padded block, so sentences sorted by length waste little.
    for _, alike in groupby(gold, key=lambda distances: (max(len(distances), 8) - 1).bit_length()):
        words, real, targets, weights = (torch.from_numpy(a).to(points.device) for a in _padded(list(alike)))
        block = points.index_select(1, start + words).view(-1, targets.shape[-1], rank)
        squares = torch.linalg.vecdot(block, block)
        errors = (squares[:, :, None] + squares[:, None, :]).baddbmm_(block, block.mT, alpha=-2)
        errors = errors.view(n_layers, *targets.shape).sub_(targets)
        pulls = errors.sign().mul_(weights)
        loss += torch.linalg.vecdot(pulls.flatten(1), errors.flatten(1))
        pulls = pulls.flatten(0, 1)
        gradient = (block * pulls.sum(dim=2, keepdim=True)).baddbmm_(pulls, block, beta=4, alpha=-4)
        gradients.append(gradient.view(n_layers, -1, rank).index_select(1, real))
        start += len(real)
    return loss, torch.cat(gradients, dim=1)


def _padded(gold: Sequence[IntArray]) -> tuple[IntArray, IntArray, FloatArray, FloatArray]:
    """The word in each place of a padded block, the places that are real, and each pair's target and weight."""
    lengths = np.array([len(distances) for distances in gold])
    width = lengths.max()
    targets = np.zeros((len(gold), width, width), np.float32)
    for target, distances in zip(targets, gold, strict=True):
        target[: len(distances), : len(distances)] = distances
    real = (np.arange(width) < lengths[:, None]).ravel()
    weights = (targets > 0) / np.square(lengths, dtype=np.float32)[:, None, None]
    return real.cumsum() - 1, np.flatnonzero(real), targets, weights


def train_probes(
    vectors: Tensor, gold: Sequence[IntArray], training: ProbeOptions, device: torch.device | str = "cpu"
) -> tuple[FloatArray, FloatArray]:
    """Adam, with a rate that falls linearly to 0. Every layer gets the same start and the same batches.

    Parameters
    ----------
    vectors : tensor of shape (n_layers, n_words, n_units)
        The standardised words of the sentences in turn. Only a batch at a time goes to `device`.
    gold : each sentence's tree distances

    Returns
    -------
    projections : array of shape (n_layers, rank, n_units)
    loss : array of shape (n_layers,)
        The mean over the sentences in the last epoch.
    """
    n_layers, _, n_units = vectors.shape
    rng = np.random.default_rng(training.seed)
    lengths = np.array([len(distances) for distances in gold])
    words = np.split(np.arange(lengths.sum()), lengths.cumsum()[:-1])
    n_batches = min(len(gold), max(-(-len(gold) // BATCH_SENTENCES), FEWEST_BATCHES))
    start = rng.normal(size=(training.rank, n_units)) * np.sqrt(
        START_DISTANCE / (2 * n_units * training.rank)
    )
    projections = torch.tensor(start, dtype=torch.float32, device=device).repeat(n_layers, 1, 1)
    adam = torch.optim.Adam([projections], fused=True)
    rates = iter(
        np.linspace(LEARNING_RATE / np.sqrt(n_units), 0, training.epochs * n_batches, endpoint=False)
    )
    # One buffer serves every batch: the system takes longer to hand out fresh memory than to fill it.
    workspace = projections.new_empty(0)
    with progress_bar("Training probes", training.epochs * n_batches) as advance:
        for _ in range(training.epochs):
            total = projections.new_zeros(n_layers)
            for batch in np.array_split(rng.permutation(len(gold)), n_batches):
                batch = batch[np.argsort(lengths[batch], kind="stable")]
                rows = torch.from_numpy(np.concatenate([words[at] for at in batch]))
                states = workspace.resize_(n_layers, len(rows), n_units)
                for stored, state in zip(vectors, states, strict=True):
                    state.copy_(stored.index_select(0, rows))
                points = (projections @ states.mT).mT.contiguous()
                loss, gradient = distance_loss(points, [gold[at] for at in batch])
                projections.grad = (gradient / len(batch)).mT @ states
                adam.param_groups[0]["lr"] = float(next(rates))
                adam.step()
                total += loss
                advance(1)
    return projections.cpu().numpy(), total.cpu().numpy() / len(gold)
