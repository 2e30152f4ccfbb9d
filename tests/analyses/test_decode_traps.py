import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

import arcuate
from arcuate import InputError, decode

METRICS = ["pairwise_accuracy", "rank", "mse", "r2"]
PASSAGES = np.arange(64) // 4


@pytest.fixture
def related():
    rng = np.random.default_rng(3)
    vectors = rng.normal(size=(64, 8))
    return vectors @ rng.normal(size=(8, 90)) + 5 * rng.normal(size=(64, 90)), vectors


def metrics(*arguments, **options):
    return decode(*arguments, **options).scores[METRICS].to_numpy()


def test_rows_meet_by_id_whatever_their_order(related, labelled):
    brain, features = labelled(related[0], "voxel"), labelled(related[1], passage=PASSAGES)
    expected, shuffled = (metrics(brain, features, shuffle=shuffle) for shuffle in (False, True))

    np.testing.assert_allclose(metrics(brain.sortby("stimulus"), features), expected)
    np.testing.assert_allclose(metrics(brain, {"a": features, "b": features[::-1]})[1:], expected)
    np.testing.assert_allclose(
        metrics(brain, features.sortby("stimulus", ascending=False), shuffle=True), shuffled
    )


def test_missing_and_doubled_ids_are_named(related, labelled):
    brain, features = labelled(related[0], "voxel"), labelled(related[1])
    with pytest.raises(InputError, match=r'no row for 1 of the 64 stimuli \(the first is "s17"'):
        decode(brain.drop_sel(stimulus="s17"), features)
    with pytest.raises(InputError, match='more than one row for "s5"'):
        decode(brain[[*range(64), 5]], features)
    with pytest.raises(InputError, match="63 rows, but there are 64"):
        decode(related[0][1:], related[1])


def test_passages_that_only_the_brain_knows_still_group_the_folds(related, labelled):
    result = decode({"P": labelled(related[0], "voxel", passage=PASSAGES % 9)}, labelled(related[1]))
    assert result.ranks.groupby(PASSAGES % 9).fold.nunique().max() == 1


def test_knowing_only_passages_scores_chance_unless_folds_are_shuffled(real_data):
    folder = real_data / "brain" / "pereira-sentences"
    stimuli = arcuate.read_stimuli(folder / "labels_384sentences.tsv")
    features = arcuate.read_features(folder / "vectors_384sentences.GV42B300.average.txt", stimuli)
    rng = np.random.default_rng(0)
    brain = {
        name: rng.normal(size=(97, 400))[stimuli.passage_index] + rng.normal(size=(384, 400))
        for name in "ABCD"
    }

    strict, paper = (decode(brain, features, protocol=name) for name in ("strict", "paper"))

    assert strict.summary.pairwise_accuracy_low.item() < 0.5 < strict.summary.pairwise_accuracy_high.item()
    assert 175 < strict.summary["rank"].item() < 205
    assert strict.scores.alpha.min() > 30 * 800  # the inner loop found no signal either
    assert paper.summary["rank"].item() < 70
    assert 'whole groups by "passage_index"' in strict.page().methods
    assert "optimistic" in " ".join(paper.page().notes)


@pytest.mark.parametrize("n_voxels", [6, 90])
@pytest.mark.parametrize("change", [lambda x: x * 1000, lambda x: x + 10_000, lambda x: x * 1e-12])
def test_the_brains_units_change_nothing(related, change, n_voxels):
    brain, vectors = related[0][:, :n_voxels], related[1]
    np.testing.assert_allclose(metrics(change(brain), vectors), metrics(brain, vectors), rtol=1e-7)


def test_raw_values_in_float32_survive(related):
    raw = (related[0] + 10_000).astype(np.float32)
    np.testing.assert_allclose(metrics(raw, related[1]), metrics(raw.astype(float) - 10_000, related[1]))


def test_duplicate_columns_in_float32_equal_float64(related):
    doubled = np.tile(related[0][:, :20], 5)
    np.testing.assert_allclose(
        metrics(doubled.astype(np.float32), related[1]), metrics(doubled, related[1]), rtol=1e-4
    )


def test_the_highest_default_penalty_means_no_signal(related):
    noise = np.random.default_rng(0).normal(size=(64, 300))
    result = decode({"noise": noise, "signal": related[0]}, related[1], cv=KFold(8))

    assert result.scores.share_highest_alpha.tolist() == [pytest.approx(0.75, abs=0.3), 0]
    assert result.scores.mse[0] == pytest.approx(result.scores.chance_mse[0], rel=0.01)
    assert "grid's highest" not in " ".join(result.page().notes)  # A wider grid would change nothing.


def test_unusable_voxels_are_left_out_and_counted(related):
    brain, vectors = related
    spoilt = np.column_stack([np.full(64, np.nan), brain, np.full(64, 0.1), brain[:, :2]])
    spoilt[5, -1], spoilt[6, -2] = np.nan, np.inf

    result = decode(spoilt, vectors)

    np.testing.assert_allclose(result.scores[METRICS], metrics(brain, vectors))
    assert result.participants[["n_voxels", "n_voxels_missing", "n_voxels_constant"]].values.tolist() == [
        [90, 3, 1]
    ]


def test_unseen_stimuli_go_before_voxels_are_screened(related):
    brain, vectors = related
    partial = np.where(np.arange(64)[:, None] < 24, np.nan, brain)

    result = decode({"whole": 2 * brain, "partial": partial}, vectors, permutations=9)

    np.testing.assert_allclose(result.scores[METRICS][1:], metrics(brain[24:], vectors[24:]))
    assert result.scores.chance_rank.tolist() == [31.5, 19.5]
    assert result.scores.p.tolist() == [0.1, 0.1]
    assert result.ranks.groupby("participant", observed=True).size().tolist() == [64, 40]


@pytest.mark.parametrize("protocol", ["strict", "paper"])
def test_without_groups_identical_texts_share_a_fold(related, labelled, protocol):
    texts = [f"Sentence {row if row < 58 else 7 * (row - 58)}." for row in range(64)]
    ranks = decode(related[0], labelled(related[1], text=texts), protocol=protocol).ranks
    assert ranks.groupby(np.array(texts)).fold.nunique().max() == 1


@pytest.mark.parametrize("protocol", ["strict", "paper"])
def test_a_constant_scores_exactly_chance(related, protocol):
    scores = decode(related[0], np.full((64, 5), 0.1), protocol=protocol).scores
    assert (scores["rank"].item(), scores.pairwise_accuracy.item()) == (31.5, 0.5)


def test_equal_vectors_take_the_middle_rank():
    vectors = np.tile(np.random.default_rng(0).normal(size=(16, 6)), (3, 1))
    assert decode(2 * vectors, vectors, alphas=[1e-6], cv=3).ranks["rank"].tolist() == [1] * 48


def test_extra_dimensions_and_scalar_coordinates_become_columns(related, labelled):
    brain, vectors = related
    stack = np.stack([[vectors, vectors**2], [np.tanh(vectors), np.abs(vectors)]])
    sweep = labelled(stack, dims=("layer", "pooling"), layer=[0, 6], pooling=["cls", "mean"], lab="ours")

    scores = decode(brain, {"big": sweep, "static": vectors[:, :3]}).scores

    assert scores.layer.tolist() == [0, 0, 6, 6, pd.NA]
    assert scores.lab[:4].tolist() == ["ours"] * 4
    chosen = scores[(scores.layer == 6) & (scores.pooling == "cls")]
    np.testing.assert_allclose(chosen[METRICS], metrics(brain, np.tanh(vectors)))


def test_small_memory_budgets_change_nothing(related, monkeypatch):
    brain = {name: related[0][:, start:] for start, name in enumerate("ABC")}
    features = {str(power): np.abs(related[1]) ** power for power in (1, 2, 3)}
    expected = decode(brain, features, permutations=5).scores
    for budget in (
        "analyses.brain.decode.fit.TARGETS_BYTES",
        "analyses.brain.decode.fit.SOLVERS_BYTES",
        "numerics.ridge.kernels.FORMS_BYTES",
    ):
        monkeypatch.setattr(f"arcuate.{budget}", 1)
    monkeypatch.setattr("arcuate.numerics.gram.CHUNK_VALUES", 1)

    pd.testing.assert_frame_equal(decode(brain, features, permutations=5).scores, expected)


def test_regions_are_scored_apart(related):
    brain, vectors = related
    names = np.repeat(["lang_a", "lang_b", "visual"], 30)
    responses = xr.DataArray(brain, dims=("stimulus", "voxel"), coords={"region": ("voxel", names)})

    scores = decode({"P": responses, "Q": 2 * responses[:, :30]}, vectors, region="lang*").scores

    assert scores[["participant", "region"]].values.tolist() == [
        ["P", "lang_a"],
        ["P", "lang_b"],
        ["Q", "lang_a"],
    ]
    np.testing.assert_allclose(scores[METRICS][1:2], metrics(brain[:, 30:60], vectors))
    with pytest.raises(InputError, match=r'"motor". There are "lang_a", "lang_b", "visual"'):
        decode(responses, vectors, region=["visual", "motor"])


def test_each_participants_own_runs_are_held_out_whole(related, labelled):
    runs = {"P": (np.arange(64) % 8).astype(str), "Q": (np.arange(64) // 7).astype(str).astype(object)}
    runs["Q"][0] = "0+3"
    brain = {name: labelled(related[0] + at, "voxel", run=runs[name]) for at, name in enumerate(runs)}

    ranks = decode(brain, labelled(related[1]), groups="run").ranks

    for name, own in ranks.groupby("participant", observed=True):
        assert own.groupby(runs[name]).fold.nunique().max() == 1
    assert own.fold.iloc[[0, 1, 21]].nunique() == 1
    with pytest.raises(InputError, match="has none"):
        decode(*related, groups="run")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": np.arange(64) % 5}, "Too few groups .* there are 5, and 8 are needed. Pass cv=5"),
        ({"groups": "topic"}, "no such column"),
        ({"groups": [1, 2]}, "2 labels"),
        ({"groups": ["a", ""] * 32}, '"row-2".* has no group'),
        ({"cv": ShuffleSplit(4)}, "exactly once"),
        ({"cv": TimeSeriesSplit(4)}, "exactly once"),
        ({"cv": KFold(70)}, "cannot split 64"),
        ({"cv": 1}, "2 or more"),
        ({"alphas": [0, 1]}, "positive"),
        ({"protocol": "papr"}, 'Did you mean "paper"'),
        ({"permutations": -1}, "whole number"),
        ({"reference": "other"}, 'Choose from "features"'),
    ],
)
def test_bad_options_are_refused_by_name(related, options, message):
    with pytest.raises(InputError, match=message):
        decode(*related, **options)


def test_features_with_a_gap_are_refused(related, labelled):
    related[1][9, 2] = np.nan
    with pytest.raises(InputError, match='NaN or infinity, first for the stimulus "s9"'):
        decode(related[0], labelled(related[1]))


@pytest.mark.parametrize(("standardize", "rank"), [(True, 74.4), (False, 70.6)])
def test_glove_on_real_words_scores_as_an_independent_prototype_did(real_data, standardize, rank):
    folder = real_data / "brain" / "pereira-words"
    stimuli = arcuate.read_stimuli(folder / "stimuli_180concepts.txt")
    glove = arcuate.read_features(folder / "vectors_180concepts.GV42B300.txt", stimuli)

    result = decode(
        arcuate.read_brain(folder / "responses", stimuli), glove, standardize=standardize, cv=KFold(8)
    )

    assert result.summary["rank"].item() == pytest.approx(rank, abs=0.1)
