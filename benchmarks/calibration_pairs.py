"""How often the tests of `compare_pairs` find an effect in simulated vectors: with none, and with one planted.

Every noun has a random vector of its own in each condition, so items that share a noun have similar scores.
No condition differs from another in expectation, so each "effect" of the null data is a false alarm.
"""

import sys

import numpy as np
import pandas as pd
import xarray as xr

from arcuate import compare_pairs, read_stimuli
from arcuate.data.labelled import stimulus_coords
from arcuate.data.stimuli import as_stimuli

SIMULATIONS = 300
N_ITEMS, N_UNITS, N_LAYERS, N_RUNS, PERMUTATIONS, ALPHA = 96, 8, 13, 3, 499, 0.05
# Beside the nouns' vectors, which have a spread of 1.
ITEM_NOISE, RUN_NOISE, SHARED_PART, LAYER_CORRELATION, PLANTED = 0.7, 0.4, 2.0, 0.8, 0.09
FRAMES = {
    "base": "The {0} saw the {1}.",
    "role_swap": "The {1} saw the {0}.",
    "passive": "The {1} was seen by the {0}.",
    "passive_role_swap": "The {0} was seen by the {1}.",
}
POOLS = {"no shared noun": None, "the nouns of `roles-1-v2`": "roles-1-v2", "24 nouns": 24, "12 nouns": 12}


def nouns_of_items(pool, rng):
    """The numbers of each item's two nouns, of shape (n_items, 2)."""
    if pool is None:
        return np.arange(2 * N_ITEMS).reshape(-1, 2)
    if isinstance(pool, str):
        bases = read_stimuli(pool).query("condition == 'base'")
        return pd.factorize(bases[["agent", "patient"]].to_numpy().ravel())[0].reshape(-1, 2)
    return np.array([rng.choice(pool, 2, replace=False) for _ in range(N_ITEMS)])


def stimuli_with(nouns):
    rows = [
        (str(item), condition, frame.format(f"noun{first}", f"noun{second}"))
        for item, (first, second) in enumerate(nouns)
        for condition, frame in FRAMES.items()
    ]
    return as_stimuli(pd.DataFrame(rows, columns=["item", "condition", "text"]))


def null_vectors(nouns, rng):
    """Of shape (n_items, n_conditions, n_units), around 0."""
    by_noun = rng.normal(size=(nouns.max() + 1, len(FRAMES), N_UNITS))
    return by_noun[nouns].sum(axis=1) + ITEM_NOISE * rng.normal(size=(len(nouns), len(FRAMES), N_UNITS))


def layered(nouns, rng, n_layers):
    layers = [null_vectors(nouns, rng)]
    while len(layers) < n_layers:
        layers.append(
            LAYER_CORRELATION * layers[-1] + (1 - LAYER_CORRELATION**2) ** 0.5 * null_vectors(nouns, rng)
        )
    return np.array(layers)


def fine_tuned(nouns, rng):
    """Of shape (n_runs, 2 steps, ...). Each run moves each condition in a random direction of its own."""
    start = null_vectors(nouns, rng)
    moves = RUN_NOISE * rng.normal(size=(N_RUNS, 1, len(FRAMES), N_UNITS))
    return np.array([[start, 0.8 * start + 0.6 * null_vectors(nouns, rng) + move] for move in moves])


def as_features(vectors, stimuli, **dims):
    values = SHARED_PART + vectors.reshape(*vectors.shape[:-3], -1, N_UNITS)
    coords = {name: range(size) for name, size in dims.items()} | stimulus_coords(stimuli)
    return xr.DataArray(values, coords, (*dims, "stimulus", "unit"))


def finds(p):
    return bool((p <= ALPHA).any())


def model_alarms(nouns, rng, n_layers=N_LAYERS, **options):
    """For two models of equal merit, whether each test finds an effect."""
    stimuli = stimuli_with(nouns)
    models = {name: as_features(layered(nouns, rng, n_layers), stimuli, layer=n_layers) for name in "ab"}
    result = compare_pairs(models, permutations=PERMUTATIONS, **options)
    last = f"model == 'b' and layer == {n_layers - 1}"
    role, sweep = result.roles.query(last), result.roles.query("model == 'b'")
    role_differences = result.comparisons.query("family == 'role index'")
    return {
        "any contrast": finds(result.contrasts.query(last).p),
        "ANOVA, `p_shared_words`": finds(result.anova.query(last).p_shared_words),
        "role index": finds(role.p),
        "role index, interval excludes 0": not role.low.item() <= 0 <= role.high.item(),
        "role index in any layer, `p_familywise`": finds(sweep.p_familywise),
        "role index in any layer, uncorrected `p`": finds(sweep.p),
        "two models, role index": finds(role_differences.query(last).p),
        "two models, any contrast": finds(result.comparisons.query(f"{last} and family == 'condition'").p),
        "two models, role index in any layer": finds(role_differences.p_familywise),
    }


def step_alarms(nouns, rng, **options):
    features = as_features(fine_tuned(nouns, rng), stimuli_with(nouns), run=N_RUNS, step=2)
    compared = compare_pairs(features, permutations=PERMUTATIONS, **options).comparisons
    return {
        "two steps, role index": finds(compared.query("family == 'role index'").p),
        "two steps, any contrast": finds(compared.query("family == 'condition'").p),
    }


def planted_role_index(nouns, rng, **options):
    """The texts share nouns but the vectors are independent, which is where the correction costs most."""
    vectors = null_vectors(np.arange(nouns.size).reshape(nouns.shape), rng)
    vectors[:, 2:] += PLANTED * (vectors[:, :2] - vectors[:, 2:])
    result = compare_pairs(as_features(vectors, stimuli_with(nouns)), permutations=PERMUTATIONS, **options)
    return {"power: a planted role index, where the nouns have no effects": finds(result.roles.p)}


def rates(simulate, pool, simulations, **options):
    """The share of the simulations in which each test finds an effect."""
    generators = [np.random.default_rng(seed) for seed in range(simulations)]
    return pd.DataFrame([simulate(nouns_of_items(pool, rng), rng, **options) for rng in generators]).mean()


if __name__ == "__main__":
    simulations, columns = int(sys.argv[1]) if len(sys.argv) > 1 else SIMULATIONS, {}
    for name, pool in POOLS.items():
        default, independent = (
            pd.concat(
                rates(simulate, pool, simulations, shared_words=shared_words)
                for simulate in (model_alarms, step_alarms, planted_role_index)
            )
            for shared_words in (True, False)
        )
        columns[name] = default.map("{:.1%}".format) + independent.map(" ({:.1%})".format)
    print(f"{simulations} simulations each; in brackets, with shared_words=False.\n")
    print(f"| Test | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for test, row in pd.DataFrame(columns).iterrows():
        print(f"| {test} | {' | '.join(row)} |")
