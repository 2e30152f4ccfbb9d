import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from arcuate.numerics.intervals import crossed_noise, estimate, group_deviations, sampling_noise


def test_one_source_of_noise_gives_students_test():
    samples = np.random.default_rng(0).normal(0.5, size=12)
    expected = stats.ttest_1samp(samples, 0)

    found = estimate(samples.mean(), [sampling_noise(samples)])

    assert (found.t, found.p, found.low, found.high) == pytest.approx(
        (*expected, *expected.confidence_interval())
    )


def test_crossed_noise_is_the_two_way_anovas():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(6, 1)) + rng.normal(size=10) + rng.normal(size=(6, 10))
    table = pd.DataFrame(
        {"y": values.ravel(), "person": np.repeat(range(6), 10), "group": np.tile(range(10), 6)}
    )
    people, groups, residual = anova_lm(ols("y ~ C(person) + C(group)", table).fit()).mean_sq

    noises = crossed_noise(values.mean(axis=1), group_deviations(values, np.arange(10)))

    assert sum(noise.variance for noise in noises) == pytest.approx((people + groups - residual) / 60)


@pytest.mark.parametrize("spreads", [(1, 0.1, 0.1), (0.1, 1, 0.1), (0.1, 0.1, 1), (1, 2, 1)])
def test_eight_participants_by_eight_runs_are_not_64_samples(spreads):
    rng, groups, rejected = np.random.default_rng(2), np.arange(48) // 4, []
    for _ in range(600):
        people, passages, runs = (
            spread * rng.normal(size=size) for spread, size in zip(spreads, (8, 12, 8), strict=True)
        )
        values = people[:, None, None] + runs[:, None] + passages[groups] + rng.normal(size=(8, 8, 48))
        over_runs = values.mean(axis=1)
        noises = crossed_noise(over_runs.mean(axis=1), group_deviations(over_runs, groups))
        rejected.append(estimate(values.mean(), [*noises, sampling_noise(values.mean(axis=(0, 2)))]).p < 0.05)
    assert 0.025 < np.mean(rejected) < 0.075
