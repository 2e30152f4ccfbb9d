"""Linear readouts: ridge regression from vectors to a few targets, with the penalty chosen inside each fold."""

from dataclasses import replace

import numpy as np

from arcuate.numerics.arrays import BoolArray, FloatArray, IntArray
from arcuate.numerics.folds import Fold, Partition
from arcuate.numerics.ridge.choice import ridge_for_columns


def class_targets(classes: IntArray, n_classes: int) -> FloatArray:
    """From (..., n_rows) to (..., n_rows, n_columns) of ±1: a column for each class, or for two classes one."""
    return np.where(classes[..., None] == np.arange(n_classes == 2, n_classes), 1.0, -1.0)


def chosen_classes(predictions: FloatArray) -> IntArray:
    """The inverse of `class_targets`."""
    return predictions.argmax(axis=-1) if predictions.shape[-1] > 1 else (predictions[..., 0] > 0).astype(int)


def read_out(
    centred: FloatArray, targets: FloatArray, folds: list[Fold], penalties: FloatArray
) -> FloatArray:
    """Held-out predictions, with NaN in the rows that no fold tests.

    Parameters
    ----------
    centred : array of shape (n_rows, n_units), in float64
    targets : array of shape (n_sets, n_rows, n_columns)
        A set's columns share the penalty that has the lowest squared error in the inner folds.
    penalties : array of shape (n_penalties,)
        As multiples of the mean of the Gram matrix's diagonal.
    """
    n_sets, n_rows, n_columns = targets.shape
    alphas = penalties * (float(np.vdot(centred, centred)) / n_rows or 1.0)
    columns = np.ascontiguousarray(targets.transpose(1, 0, 2)).reshape(n_rows, -1)
    ridge = ridge_for_columns(centred, folds, alphas, n_columns=columns.shape[1])
    losses = ridge.column_losses(columns).reshape(len(alphas), len(folds), n_sets, n_columns)
    chosen = losses.sum(axis=-1).argmin(axis=0).repeat(n_columns, axis=1)
    predictions = ridge.predictions(columns, chosen[None])[0]
    for fold in folds:
        predictions[fold.test] += columns[fold.train].mean(axis=0)
    return predictions.reshape(n_rows, n_sets, n_columns).transpose(1, 0, 2)


def balanced_split(groups: IntArray, classes: IntArray, n_folds: int, seed: int) -> Partition:
    """Whole groups dealt at random, with each class spread evenly. Uneven folds would score below chance."""
    counts = np.zeros((groups.max() + 1, classes.max() + 1))
    np.add.at(counts, (groups, classes), 1)
    turns = np.random.default_rng(seed).permutation(len(counts))
    order = np.lexsort([turns, counts.max(axis=1) / counts.sum(axis=1), counts.argmax(axis=1)])
    folds = (np.argsort(order) % n_folds)[groups]
    return lambda rows: [rows[folds[rows] == fold] for fold in np.unique(folds[rows])]


def restricted(folds: list[Fold], trained: BoolArray, tested: BoolArray) -> list[Fold]:
    """The folds, training and validating on some rows alone, and testing on others. Empty ones are left out."""

    def within(fold: Fold, among: IntArray, may_test: BoolArray) -> Fold:
        test, train = fold.test[may_test[fold.test]], fold.train[trained[fold.train]]
        return Fold(test, train, np.setdiff1d(among, np.concatenate([test, train])))

    kept = []
    for fold in folds:
        outer = within(fold, np.arange(len(trained)), tested)
        inner = [within(validation, outer.train, trained) for validation in fold.inner]
        if len(outer.test):
            kept.append(
                replace(
                    outer,
                    inner=tuple(
                        validation for validation in inner if len(validation.test) and len(validation.train)
                    ),
                )
            )
    return kept
