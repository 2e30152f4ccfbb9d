import json
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.anova import AnovaRM

from arcuate.numerics.anova import (
    effect_basis,
    effect_p,
    effects,
    exchangeable_part,
    f_test,
    permuted_f,
    random_orders,
)

R_RESULTS = Path(__file__).parent / "r_results"
SCHEMES = ["within", "rd", "rde"]


@pytest.mark.parametrize("scheme", ["rd", "rde"])
@pytest.mark.parametrize(("name", "levels"), [("oneway_4", [4]), ("twoway_2x2", [2, 2])])
def test_f_after_fixed_permutations_equals_permuco(name, levels, scheme):
    values = pd.read_csv(R_RESULTS / f"{name}.csv").value.to_numpy().reshape(-1, 4, 1)
    orders = np.loadtxt(R_RESULTS / f"{name}.perms.csv", delimiter=",", dtype=int).reshape(50, -1, 4)
    fixed = json.loads((R_RESULTS / f"{name}.json").read_text())["fixed_permutation_F"]
    by_effect = fixed[f"{scheme.capitalize()}_kheradPajouh_renaud"].values()

    for effect, expected in zip(effects(len(levels)), by_effect, strict=True):
        residuals = exchangeable_part(values, levels, effect, scheme)
        f = permuted_f(residuals, effect_basis(levels, effect), orders)
        np.testing.assert_allclose(f.ravel(), expected, rtol=1e-9, atol=1e-11)


def test_three_factors_equal_statsmodels():
    levels = [2, 3, 2]
    values = np.random.default_rng(0).normal(10_000, size=(7, 12, 1))
    table = pd.DataFrame(product(range(7), *map(range, levels)), columns=["item", "a", "b", "c"])
    expected = (
        AnovaRM(table.assign(y=values.ravel() - 10_000), "y", "item", ["a", "b", "c"]).fit().anova_table
    )

    tests = [f_test(values, effect_basis(levels, effect)) for effect in effects(3)]

    np.testing.assert_allclose([[t.f.item(), t.df1, t.df2] for t in tests], expected.iloc[:, :3], rtol=1e-8)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(("levels", "effect"), [([4], (0,)), ([2, 2], (1,)), ([2, 2], (0, 1))])
def test_skewed_null_data_is_rejected_about_5_percent_of_the_time(scheme, levels, effect):
    rng = np.random.default_rng(1)
    values = rng.exponential(size=(20, 4, 1500)) + 2 * rng.lognormal(size=(20, 1, 1500))
    if len(levels) == 2:
        values[:, :2] += 3  # the other factor has a real effect

    p = np.concatenate(
        [
            effect_p(part, levels, effect, scheme, 199, seed)
            for seed, part in enumerate(np.split(values, 15, 2))
        ]
    )

    assert 0.03 < np.mean(p <= 0.05) < 0.07


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_huge_effect_has_the_smallest_p_and_never_zero(scheme):
    values = np.random.default_rng(2).normal(size=(30, 3, 1)) + 100 * np.arange(3)[:, None]

    assert effect_p(values, [3], (0,), scheme, 99, 0).item() == 0.01


def test_ties_up_to_rounding_count_as_in_a_full_enumeration():
    values = np.array([[0.1, 0.7, 1.3], [0.2, 0.5, 1.7], [0.3, 0.8, 0.9]])
    # Of the 6³ orders, the 6 that relabel every item alike tie the observed F, and none beats it.
    ties = len(list(permutations(range(3))))

    p = effect_p(values[..., None], [3], (0,), "within", 100_000, 0).item()

    assert p == pytest.approx(ties / 6**3, abs=0.002)


@given(st.integers(2, 9), st.lists(st.integers(2, 9), min_size=1, max_size=2), st.sampled_from(SCHEMES))
def test_every_order_is_a_permutation_and_within_keeps_items_apart(n_items, levels, scheme):
    orders = np.concatenate(list(random_orders(n_items, levels, (len(levels) - 1,), scheme, 40, 0)))

    assert (np.sort(orders.reshape(40, -1)) == np.arange(n_items * np.prod(levels))).all()
    assert (orders // np.prod(levels) == np.arange(n_items)[:, None]).all() == (scheme == "within")


@pytest.mark.parametrize("effect", effects(2))
def test_the_default_scheme_holds_its_level_when_the_effects_errors_differ(effect):
    scores = np.random.default_rng(4).normal(size=(14, 3, 6000)) * np.array([[3.0], [0.3], [0.3]])
    values = np.vstack([effect_basis([2, 2], own) for own in effects(2)]).T @ scores

    p = [
        effect_p(part, [2, 2], effect, "within", 199, seed)
        for seed, part in enumerate(np.split(values, 60, 2))
    ]

    assert 0.04 < np.mean(np.array(p) <= 0.05) < 0.06


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_table_has_the_same_p_alone_and_among_others(scheme):
    values = np.random.default_rng(3).normal(size=(12, 4, 9))

    together = effect_p(values, [4], (0,), scheme, 3000, 5)

    assert together[4] == effect_p(values[..., 4:5], [4], (0,), scheme, 3000, 5).item()
