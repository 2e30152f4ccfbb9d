"""The permutation ANOVA beside SciPy's vectorised permutation test, and a whole sweep of minimal pairs."""

import numpy as np
import pandas as pd
from measuring import measure, print_comparison

N_ITEMS, N_CONDITIONS = 113, 6


def simulated_values():
    """A weak effect, so that p lies where two Monte Carlo estimates can be compared."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(N_ITEMS, N_CONDITIONS)) + rng.normal(size=(N_ITEMS, 1)) + np.linspace(0, 0.15, 6)


def with_arcuate(permutations, scheme="within"):
    from arcuate import anova

    table = pd.DataFrame(simulated_values()).reset_index(names="item").melt("item", var_name="condition")
    anova(table, permutations=1)
    return lambda: (
        anova(table, permutations=permutations, scheme=scheme).anova.loc[0, ["F", "p"]].to_numpy(float)
    )


def with_scipy(permutations):
    from scipy.stats import permutation_test

    values = simulated_values()

    def f(*conditions, axis):
        table = np.stack(conditions)
        table -= table.mean(axis=0)
        effect = N_ITEMS * np.square(table.mean(axis=axis)).sum(axis=0)
        return (N_ITEMS - 1) * effect / (np.square(table).sum(axis=(0, axis)) - effect)

    def job():
        test = permutation_test(
            values.T,
            f,
            permutation_type="samples",
            vectorized=True,
            n_resamples=permutations,
            batch=250,
            alternative="greater",
            axis=-1,
            rng=0,
        )
        return np.array([test.statistic, test.pvalue])

    return job


def sweep():
    import xarray as xr

    from arcuate import compare_pairs, read_stimuli
    from arcuate.data.labelled import stimulus_coords

    stimuli = read_stimuli("roles-2").head(N_ITEMS * (N_CONDITIONS + 1))
    vectors = np.random.default_rng(0).standard_normal((13, 2, len(stimuli), 768), dtype=np.float32)
    coords = {"layer": range(13), "pooling": ["last", "mean"], **stimulus_coords(stimuli)}
    features = xr.DataArray(vectors, coords, ("layer", "pooling", "stimulus", "unit"))
    return lambda: len(compare_pairs(features).anova)


if __name__ == "__main__":
    for permutations in (5_000, 100_000):
        ours, theirs = measure(with_arcuate, permutations), measure(with_scipy, permutations)
        np.testing.assert_allclose(ours.answer[0], theirs.answer[0], rtol=1e-10)
        np.testing.assert_allclose(ours.answer[1], theirs.answer[1], atol=3 / np.sqrt(permutations))
        job = f"One simulated table, {permutations:,} permutations (arcuate also tests all 15 contrasts)"
        print_comparison(job, ours, {"scipy.stats.permutation_test, F alone": theirs})
    for scheme in ("within", "rd"):
        print_comparison(f"A million permutations, {scheme}", measure(with_arcuate, 10**6, scheme, repeats=1))
    print_comparison("13 layers by 2 poolings of simulated vectors, raw and standardised", measure(sweep))
