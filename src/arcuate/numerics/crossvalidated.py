"""Inner products of patterns from different runs, whose distances have no bias from noise (Walther et al., 2016)."""

import numpy as np

from arcuate.numerics.arrays import FloatArray, IntArray

# Without any shrinkage, the covariance of more voxels than trials has no inverse.
LEAST_SHRINKAGE = 1e-6


class Repetitions:
    """Trials of stimuli in runs. Both have codes from 0, and every stimulus is in at least two runs."""

    def __init__(self, stimulus: IntArray, run: IntArray) -> None:
        self.stimulus, self.counts = stimulus, np.bincount(stimulus)
        self.runs = [np.flatnonzero(run == code) for code in np.unique(run)]
        shown = np.stack([np.bincount(stimulus[trials], minlength=len(self.counts)) for trials in self.runs])
        self.n_pairs = np.outer(self.counts, self.counts) - shown.T @ shown

    def _sums(self, values: FloatArray, trials: IntArray) -> tuple[IntArray, FloatArray]:
        """The stimuli of some trials, and each one's sum along the second axis from the end."""
        trials = trials[np.argsort(self.stimulus[trials], kind="stable")]
        stimuli, firsts = np.unique(self.stimulus[trials], return_index=True)
        taken = values[..., trials, :]
        return stimuli, taken if len(stimuli) == len(trials) else np.add.reduceat(taken, firsts, axis=-2)

    def residuals(self, values: FloatArray) -> FloatArray:
        means = self._sums(values, np.arange(len(self.stimulus)))[1] / self.counts[:, None]
        return values - means[..., self.stimulus, :]

    def normalised(self, values: FloatArray, *, jointly: bool) -> FloatArray:
        """Trials of shape (..., n_trials, n_voxels), with noise of variance 1, and `jointly` without correlations.

        Those are shrunk towards 0 as far as their own noise asks (Schäfer & Strimmer, 2005). Only inner products
        of the result have a meaning. A voxel without noise cannot be weighed, and counts for nothing.
        """
        n_trials, noise = len(self.stimulus), self.residuals(values)
        freedom = n_trials - len(self.counts)
        variances = np.einsum("...tv,...tv->...v", noise, noise) / freedom
        is_noisy = variances > 1e-12 * np.mean(values**2, axis=-2)
        scales = 1 / np.sqrt(np.where(is_noisy, variances, np.inf))[..., None, :]
        values = values * scales
        if not jointly:
            return values
        squares = np.square(noise * scales, out=noise)
        fourth = np.sum(squares.sum(axis=-1) ** 2, axis=-1) - np.einsum("...tv,...tv->...", squares, squares)
        if values.shape[-1] > n_trials:
            lengths, axes = np.linalg.eigh(values @ values.mT)
            values = axes * np.sqrt(lengths.clip(min=0))[..., None, :]
        noise = self.residuals(values)
        sums = noise.mT @ noise
        second = np.einsum("...ij,...ij->...", sums, sums) - is_noisy.sum(axis=-1) * freedom**2
        spread = n_trials / freedom**2 * (fourth * (n_trials - 1) / np.maximum(second, 1e-12) - 1)
        shrinkage = np.clip(spread, LEAST_SHRINKAGE, 1)[..., None, None]
        covariance = (1 - shrinkage) * sums / freedom + shrinkage * np.eye(sums.shape[-1])
        return values @ np.linalg.inv(np.linalg.cholesky(covariance)).mT

    def gram(self, values: FloatArray) -> FloatArray:
        """Shape (..., n_stimuli, n_stimuli): the mean inner product of two stimuli's trials in different runs."""
        sums = self._sums(values, np.arange(len(self.stimulus)))[1]
        total = sums @ sums.mT
        for trials in self.runs:
            stimuli, sums = self._sums(values, trials)
            within = (...,) if len(stimuli) == len(self.counts) else (..., stimuli[:, None], stimuli)
            total[within] -= sums @ sums.mT
        return total / self.n_pairs
