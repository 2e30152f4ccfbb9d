import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from arcuate import InputError, decode, rsa

UNEQUAL_PASSAGES = np.repeat(np.arange(16), [3, 4] * 8)


def clustered(rng, n_columns, groups=UNEQUAL_PASSAGES):
    return (
        rng.normal(size=(len(groups), n_columns))
        + 1.5 * rng.normal(size=(groups.max() + 1, n_columns))[groups]
    )


def quick_decode(features, brain, **options):
    return decode(brain, features, cv=4, alphas=[100.0], **options)


@pytest.mark.parametrize("analysis", [quick_decode, rsa])
def test_a_huge_effect_has_the_smallest_p_and_never_zero(analysis):
    vectors = clustered(np.random.default_rng(0), 10)
    result = analysis(vectors, 2 * vectors, groups=UNEQUAL_PASSAGES, permutations=99)
    assert result.scores.p.item() == result.summary.p.item() == result.summary.p_familywise.item() == 0.01


def test_permutations_that_tie_the_observed_score_count():
    brain = np.random.default_rng(0).normal(size=(40, 5))
    assert decode(brain, np.ones((40, 3)), permutations=19).scores.p.item() == 1


@pytest.mark.parametrize("analysis", [quick_decode, rsa])
def test_null_data_in_unequal_passages_is_rejected_one_time_in_twenty(analysis):
    rng, p = np.random.default_rng(1), []
    for seed in range(4):
        brain = {str(number): clustered(rng, 12) for number in range(12)}
        features = {str(number): clustered(rng, 6) for number in range(12)}
        p += analysis(features, brain, groups=UNEQUAL_PASSAGES, permutations=19, seed=seed).scores.p.tolist()
    assert 0.025 < np.mean(np.array(p) <= 0.05) < 0.075


def test_one_permutation_serves_all_participants():
    rng = np.random.default_rng(2)
    brain, vectors = clustered(rng, 12), clustered(rng, 6)
    people = {name: np.roll(brain, number, axis=1) for number, name in enumerate("ABCDEF")}
    result = quick_decode(vectors, people, groups=UNEQUAL_PASSAGES, permutations=50)
    assert set(result.scores.p) == {result.summary.p.item()}


def test_too_few_exchanges_give_no_p():
    groups, rng = np.repeat(np.arange(8), np.arange(2, 10)), np.random.default_rng(0)
    result = quick_decode(
        clustered(rng, 4, groups), clustered(rng, 4, groups), groups=groups, permutations=99
    )
    assert result.scores.p.isna().all()
    assert "no permutation p" in " ".join(result.page().notes)


def test_equally_good_models_are_seldom_told_apart_and_a_worse_one_is():
    """All participants saw the same stimuli, so a paired t over participants alone is fooled."""
    rng, ours, paired, worse = np.random.default_rng(3), [], [], []
    for _ in range(30):
        causes = clustered(rng, 4)
        brain = {
            str(number): causes @ rng.normal(size=(4, 12)) + 4 * rng.normal(size=(56, 12))
            for number in range(8)
        }
        features = {str(number): np.tile(causes, 2) + clustered(rng, 8) for number in range(6)}
        result = quick_decode(features | {"worse": clustered(rng, 8)}, brain, groups=UNEQUAL_PASSAGES)
        *equal, last = result.comparisons.query("metric == 'pairwise_accuracy'").p
        accuracy = result.scores.pairwise_accuracy.to_numpy().reshape(8, 7)
        ours, worse = ours + equal, [*worse, last]
        paired += stats.ttest_rel(accuracy[:, 1:6], accuracy[:, :1]).pvalue.tolist()
    assert np.mean(np.array(ours) < 0.05) < 0.07 < 0.15 < np.mean(np.array(paired) < 0.05)
    assert np.mean(np.array(worse) < 0.05) > 0.8


@pytest.fixture(scope="module")
def trajectories(labelled):
    """Two tasks of three runs from one start, a static model, and five participants."""
    rng = np.random.default_rng(4)
    start = clustered(rng, 6)
    brain = {
        f"P{number}": start @ rng.normal(size=(6, 20)) + 4 * rng.normal(size=(56, 20)) for number in range(5)
    }
    features = {}
    for task, drift in [("sst2", 3.0), ("qqp", 0.1)]:
        values = start + drift * np.array([0, 0.5, 1])[:, None, None] * rng.normal(size=(3, 1, 56, 6))
        features[task] = labelled(values, dims=("run", "step"), step=[0, 5, 10], passage=UNEQUAL_PASSAGES)
    return brain, features | {"static": labelled(start[:, :2])}


def test_steps_are_compared_with_their_own_start_and_corrected_by_holm(trajectories):
    result = decode(*trajectories, cv=4)

    ranks = result.comparisons.query("metric == 'rank'")
    assert list(zip(ranks.model, ranks.reference, ranks.reference_step, strict=True)) == [
        *[("sst2", "sst2", 0)] * 2,
        *[("qqp", "qqp", 0)] * 2,
        ("static", "sst2", 0),
    ]
    means = result.scores.query("model == 'sst2'").groupby("step")["rank"].mean()
    assert ranks.difference.iloc[1] == pytest.approx(means[10] - means[0])
    np.testing.assert_allclose(ranks.p_holm, multipletests(ranks.p, method="holm")[1])
    assert ranks.df.max() < 15 + 4 + 2


def test_tasks_meet_the_start_the_static_model_and_each_other_pooled(trajectories):
    result = decode(*trajectories, cv=4, protocol="paper", pool_tasks=["sst2", "qqp"], significance=0.01)

    tasks = result.tasks.query("metric == 'rank'")
    assert tasks.reference.tolist() == ["sst2", "qqp", "static", "static", "sst2"]
    assert tasks.model.iloc[-1] == "sst2 + qqp, pooled"
    assert "α = 0.01" in " ".join(result.page().findings)
    after, before = (result.scores[result.scores.step == step]["rank"] for step in (10, 0))
    expected = stats.ttest_rel(after, before)
    assert tasks.iloc[-1][["paper_t", "paper_df", "paper_p"]].tolist() == pytest.approx(
        [expected.statistic, 29, expected.pvalue]
    )
    assert (result.summary.rank_paper_low < result.summary["rank"]).all()


def test_tasks_are_pooled_only_on_request(trajectories):
    assert decode(*trajectories, cv=4).tasks.model.unique().tolist() == ["sst2", "qqp"]
    with pytest.raises(InputError, match='pool_tasks cannot be "static"'):
        decode(*trajectories, pool_tasks=["sst2", "static"])


def test_the_reference_can_be_a_model_or_a_layer(labelled):
    rng = np.random.default_rng(5)
    deep, shallow = (
        labelled(rng.normal(size=(count, 30, 4)), dims=("layer",), layer=np.arange(count)) for count in (5, 3)
    )
    brain, features = rng.normal(size=(30, 5)), {"deep": deep, "shallow": shallow}

    def references(reference):
        table = decode(brain, features, cv=3, reference=reference).comparisons.query("metric == 'rank'")
        return list(zip(table.reference, table.reference_layer, strict=True))

    assert references(None) == [("deep", 0), ("deep", 2), ("deep", 4)]
    assert references("layer=0") == [("deep", 0)] * 4 + [("shallow", 0)] * 2
    assert references({"model": "shallow", "layer": 2}) == [("shallow", 2)] * 7


def test_one_run_is_said_to_support_no_claim(trajectories):
    brain, features = trajectories
    assert "One run supports no claim" in " ".join(decode(brain, features["sst2"][:1], cv=4).page().notes)


def test_a_trajectory_gets_the_papers_figures(trajectories, tmp_path):
    from arcuate import save

    save(decode(*trajectories, cv=4), tmp_path)
    drawn = {path.stem for path in tmp_path.glob("figures/*.png")}
    assert drawn == {"scores", "checkpoints", "steps", "changes-by-participant", "changes-by-model"}
