"""Nested ridge by himalaya and scikit-learn, with a penalty for each column: whole, or timed from a part.

A fold is a training set, a test set, and the inner folds as places in that training set.
"""

import warnings
from contextlib import suppress
from functools import partial

import numpy as np
from measuring import clock
from sklearn.linear_model import Ridge

# himalaya's kernel solver is left out where a kernel has more rows than this, and than five times the features.
MOST_KERNEL_ROWS = 2000
# A peer that is expected to take less than this, and less than twice the fastest, is run whole.
WHOLE_SECONDS = 4


def folds_like(codes, barred=None):
    """From each row's fold, with the other folds as inner ones. `barred` marks what each fold keeps from training."""
    numbers = np.unique(codes)
    barred = [codes == number for number in numbers] if barred is None else barred
    folds = []
    for number, bars in zip(numbers, barred, strict=True):
        train = np.flatnonzero(~bars)
        inner = [
            (np.flatnonzero(~own[train]), np.flatnonzero(codes[train] == other))
            for other, own in zip(numbers, barred, strict=True)
            if other != number
        ]
        folds.append((train, np.flatnonzero(codes == number), inner))
    return folds


class ScikitLearn:
    def predicted(self, predictors, targets, alphas, fold):
        train, test, inner = fold
        losses = sum(self._losses(predictors[train], targets[train], alphas, one) for one in inner)
        chosen, predicted = losses.argmin(axis=0), np.empty_like(targets[test])
        # With a penalty for each column, Ridge would factorise once for each.
        for place in np.unique(chosen):
            model = Ridge(alphas[place]).fit(predictors[train], targets[train][:, chosen == place])
            predicted[:, chosen == place] = model.predict(predictors[test]).reshape(len(test), -1)
        return predicted

    def _losses(self, predictors, targets, alphas, inner):
        trained, tested = ((predictors[rows], targets[rows]) for rows in inner)
        guesses = (Ridge(alpha).fit(*trained).predict(tested[0]).reshape(tested[1].shape) for alpha in alphas)
        return np.array([np.mean((guess - tested[1]) ** 2, axis=0) for guess in guesses])

    def seconds_of_inner(self, predictors, targets, alphas, inner):
        """From one penalty."""
        start = clock()
        self._losses(predictors, targets, [np.median(alphas)], inner)
        return (clock() - start) * len(alphas)


class _Enough(Exception):
    pass


class Himalaya:
    def __init__(self, kernel, backend, **settings):
        self.kernel, self.backend, self.settings = kernel, backend, settings

    def _model(self, alphas, cv, **settings):
        from himalaya.backend import set_backend
        from himalaya.kernel_ridge import KernelRidgeCV
        from himalaya.ridge import RidgeCV

        warnings.simplefilter("ignore")  # its advice on which solver to take: both are timed
        set_backend(self.backend)
        kind = KernelRidgeCV if self.kernel else RidgeCV
        return kind(alphas, cv=cv, fit_intercept=True, solver_params=self.settings | settings)

    def predicted(self, predictors, targets, alphas, fold):
        train, test, inner = fold
        model = self._model(alphas, inner, n_targets_batch=2048).fit(predictors[train], targets[train])
        return np.asarray(model.predict(predictors[test]))

    def seconds_of_inner(self, predictors, targets, alphas, inner):
        """From its decomposition and two penalties. What it does once for an outer fold is not counted."""
        from himalaya.scoring import l2_neg_loss

        starts, ends = [], []

        class Splitter:
            def get_n_splits(self, *_):
                return 1

            def split(self, *_):
                starts.append(clock())
                yield inner

        def score(*arrays):
            scores = l2_neg_loss(*arrays)
            ends.append(clock())
            if len(ends) == 2:
                raise _Enough
            return scores

        with suppress(_Enough):
            self._model(alphas, Splitter(), n_alphas_batch=1, score_func=score).fit(predictors, targets)
        return ends[0] - starts[-1] + (len(alphas) - 1) * (ends[1] - ends[0])


def peers_for(n_rows, n_predictors, **settings):
    kernels = [False] if n_rows > max(MOST_KERNEL_ROWS, 5 * n_predictors) else [False, True]
    return {"scikit-learn": ScikitLearn()} | {
        f"himalaya {'Kernel' * kernel}RidgeCV, {backend}": Himalaya(kernel, backend, **settings)
        for kernel in kernels
        for backend in ("numpy", "torch")
    }


def scaled_seconds(peer, predictors, targets, alphas, folds):
    """One inner fold's time, times their number. The outer fits are not counted, which favours the peer."""
    train, _, inner = folds[0]
    time = partial(peer.seconds_of_inner, predictors[train], targets[train], alphas, inner[0])
    seconds = time()
    # A short time is mostly that of first calls.
    return (min(seconds, time()) if seconds < 1 else seconds) * sum(len(fold[2]) for fold in folds)


def correlations(peer, predictors, targets, alphas, folds):
    """Each column's mean r within the test folds."""
    from scipy.stats import zscore

    products = (
        zscore(peer.predicted(predictors, targets, alphas, fold)) * zscore(targets[fold[1]]) for fold in folds
    )
    return sum(one.sum(axis=0) for one in products) / sum(len(fold[1]) for fold in folds)


def check_alike(ours, theirs):
    # For a few columns, two penalties tie within float32.
    assert np.isclose(ours, theirs, atol=2e-3).mean() > 0.97, np.abs(ours - theirs).mean()


def timed_peers(peers, job, expected):
    """Each peer's seconds, and whether it was run whole, in which case its correlations must be those `expected`."""
    found = {name: (scaled_seconds(peer, *job), False) for name, peer in peers.items()}
    longest = min(WHOLE_SECONDS, 2 * min(found.values())[0])
    for name in [name for name, (seconds, _) in found.items() if seconds < longest]:
        start = clock()
        answer = correlations(peers[name], *job)
        found[name] = clock() - start, True
        check_alike(expected, answer)
    return found
