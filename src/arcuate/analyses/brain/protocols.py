"""The named sets of choices by which a decoder is fitted and scored."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """The defaults are those of the strict protocol.

    Attributes
    ----------
    components
        Reduce responses and features to so many principal components over all stimuli, and scale each row to
        length 1, in place of standardising units.
    intercept
        Fit one in each training fold.
    alphas
        Absolute penalties, in place of those that scale with the data.
    chooses_by_r2
        Choose the penalty by the inner folds' mean R², not their mean squared error.
    centres_predictions
        Centre the pooled predictions before they are ranked.
    shuffles_stimuli
        Deal single stimuli into folds at random, and again within each training set, unless groups are named.
    pools_runs
        Also give tests and intervals that take each participant and run as an independent sample.
    """

    components: int | None = None
    intercept: bool = True
    alphas: tuple[float, ...] | None = None
    chooses_by_r2: bool = False
    centres_predictions: bool = False
    shuffles_stimuli: bool = False
    pools_runs: bool = False


PROTOCOLS = {
    "strict": Protocol(),
    # Gauthier and Levy (2019)
    "paper": Protocol(
        components=256,
        intercept=False,
        alphas=tuple(10.0**power for power in range(-6, 2)),
        chooses_by_r2=True,
        centres_predictions=True,
        shuffles_stimuli=True,
        pools_runs=True,
    ),
}
