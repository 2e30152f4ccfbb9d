"""RSA among simulated feature sets, beside rsatoolbox."""

import numpy as np
from bench_decode import N_UNITS, simulated
from measuring import measure, print_comparison

import arcuate

N_SETS = 50


def feature_sets():
    return {f"set{number}": simulated(N_UNITS, 100 + number, noise=4) for number in range(N_SETS)}


def with_arcuate():
    features = feature_sets()
    return lambda: arcuate.rsa(features, distance="correlation", standardize=False).scores.rho.to_numpy()


def with_rsatoolbox():
    from rsatoolbox import data, rdm

    features = feature_sets()

    def job():
        distances = rdm.calc_rdm([data.Dataset(values) for values in features.values()], method="correlation")
        return rdm.compare(distances, distances, method="spearman")[np.triu_indices(N_SETS, 1)]

    return job


def with_many_stimuli():
    features = {f"set{number}": simulated(N_UNITS, 100 + number, 4, 10_000) for number in range(3)}
    return lambda: arcuate.rsa(features).scores.rho.to_numpy()


if __name__ == "__main__":
    ours, peer = measure(with_arcuate, repeats=5), measure(with_rsatoolbox, repeats=5)
    np.testing.assert_allclose(ours.answer, peer.answer, atol=1e-6)
    print_comparison(f"RSA among {N_SETS} feature sets", ours, {"rsatoolbox": peer})
    print_comparison("RSA among 3 feature sets of 10,000 stimuli", measure(with_many_stimuli, repeats=1))
