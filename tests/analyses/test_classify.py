"""Readouts, against scikit-learn and on simulated vectors whose answer is known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.preprocessing import StandardScaler

import arcuate
from arcuate import InputError, classify

TINY = "google/bert_uncased_L-2_H-128_A-2"
ITEM = np.arange(120) // 4


def nested_ridge(vectors, values, folds, trained, *, is_class):
    """Each fold's predictions, with the penalty that has the lowest squared error on the other folds."""
    units = StandardScaler().fit_transform(vectors)
    alphas = np.logspace(-3, 4, 15) * vectors.shape[1]
    targets = np.where(pd.get_dummies(values), 1.0, -1.0) if is_class else values
    predicted = np.empty_like(values)

    def loss(alpha, outer, inner):
        train, test = trained & (folds != outer) & (folds != inner), trained & (folds == inner)
        return np.mean(
            (Ridge(alpha).fit(units[train], targets[train]).predict(units[test]) - targets[test]) ** 2
        )

    for outer in set(folds):
        best = min(alphas, key=lambda alpha: sum(loss(alpha, outer, inner) for inner in set(folds) - {outer}))
        train, model = trained & (folds != outer), (RidgeClassifier if is_class else Ridge)(best)
        predicted[folds == outer] = model.fit(units[train], values[train]).predict(units[folds == outer])
    return predicted


@pytest.mark.parametrize(("n_units", "n_classes"), [(6, 2), (40, 3), (200, 2), (8, 0)])
@pytest.mark.parametrize("train", [(), ["half=0"]])
def test_predictions_equal_scikit_learns(n_units, n_classes, train, labelled):
    rng = np.random.default_rng(1)
    vectors = rng.normal(5, 2, size=(120, n_units))
    signal = vectors[:, :3].sum(axis=1) + 2 * rng.normal(size=120)
    values = np.digitize(signal, [13, 16.5][: n_classes - 1]) if n_classes else signal
    half = np.arange(120) % 2
    features = labelled(vectors, item=ITEM, y=values, half=half)

    result = classify(features, label="y", train=train, cv=4)

    folds = classify(features, label="y", cv=4).predictions.fold.to_numpy()
    assert pd.Series(folds).groupby(ITEM).nunique().max() == 1
    tested = half == 1 if train else half < 2
    expected = nested_ridge(vectors, values, folds, ~tested if train else tested, is_class=n_classes > 0)[
        tested
    ]
    np.testing.assert_allclose(result.predictions.predicted.astype(float), expected, atol=1e-7)
    if n_classes:
        assert result.scores.accuracy.item() == pytest.approx(np.mean(expected == values[tested]))
        assert result.scores.chance.item() == np.bincount(values[tested]).max() / tested.sum()
    else:
        by_fold = result.predictions.groupby("fold")[["observed", "predicted"]]
        r = np.average(by_fold.corr().observed[1::2], weights=by_fold.size())
        assert result.scores.low.item() < result.scores.r.item() == pytest.approx(r)


@pytest.mark.parametrize("label", ["of_item", "of_row", "number"])
def test_vectors_that_know_only_the_item_score_chance(label, labelled):
    rng, found = np.random.default_rng(2), []
    for _ in range(12):
        vectors = rng.normal(size=(5, 30, 12))[:, ITEM] + 0.3 * rng.normal(size=(5, 120, 12))
        values = {
            "of_item": rng.permutation(30)[ITEM] % 2,
            "of_row": rng.permutation(120) % 2,
            "number": rng.normal(size=30)[ITEM],
        }
        features = labelled(vectors, dims=["layer"], layer=range(5), item=ITEM, y=values[label])
        found.append(classify(features, label="y", permutations=19).scores)
    scores = pd.concat(found)
    assert (scores.get("accuracy", scores.get("r")) - scores.chance).mean() == pytest.approx(0, abs=0.05)
    assert (scores.p <= 0.05).mean() <= 0.05
    assert (scores.p_permutation <= 0.05).mean() <= 0.12
    assert 0.35 < scores.p_permutation.mean() < 0.7


def test_a_planted_label_is_found_in_its_head_alone(labelled):
    rng = np.random.default_rng(3)
    role, vectors = np.tile(["agent", "patient"], 60), rng.normal(size=(2, 3, 120, 8))
    vectors[1, 2, :, 0] += 4 * (role == "agent")
    features = labelled(vectors, dims=["layer", "head"], layer=[1, 2], head=[0, 1, 2], item=ITEM, role=role)

    result = classify({"a": features, "b": features.roll(head=1)}, label="role", permutations=39)

    clear = result.scores[result.scores.p_permutation_familywise <= 0.05]
    assert clear[["model", "layer", "head"]].to_numpy().tolist() == [["a", 2, 2], ["b", 2, 0]]
    assert clear.p_familywise.max() < 0.001
    assert result.scores.shuffled.mean() == pytest.approx(0.5, abs=0.03)
    assert result.comparisons.query("p_familywise < 0.05")["head"].tolist() == [0, 2]
    assert "layer 2, head 2" in result.page().findings[0]
    assert result.plot("heads").axes[0].get_xlabel() == "Head"


def test_copies_of_a_text_are_never_trained_on(labelled):
    rng, text = np.random.default_rng(4), np.tile(np.arange(40), 3)
    columns = {"text": [f"a text {n}" for n in text], "y": rng.permutation(40)[text] % 2, "item": ITEM}
    features = labelled(rng.normal(size=(40, 60))[text], **columns)
    for groups in ("auto", "none"):
        assert classify(features, label="y", groups=groups, controls="none").scores.accuracy.item() < 0.75


@pytest.fixture(scope="module")
def nouns():
    return arcuate.embed(TINY, arcuate.read_stimuli("roles-3")[:120], at=["agent", "patient"], layers=[0, 2])


def test_the_baselines_stand_beside_a_transformer(nouns, tmp_path):
    result = classify(nouns, label="at", draws=2)

    levels = result.controls.groupby("control").accuracy
    assert levels.size().to_dict() == {"position": 1, "static": 1, "untrained": 4}
    # The first noun is the agent in half of the sentences, and the second's place tells its role.
    assert (levels.max().position, levels.max().static) == (0.75, 0.5)
    against = result.control_comparisons.query("control == 'untrained'")
    assert against.control_score.tolist() == pytest.approx(
        [result.controls.groupby("run").accuracy.max().mean()] * 2
    )
    assert 'region in "agent", "patient"' in result.page().methods
    arcuate.save(result, tmp_path)
    assert arcuate.load(tmp_path).page().findings == result.page().findings
    assert result.plot(layer=2, names={TINY: "mine"}).axes


def test_a_readout_trained_on_one_voice_can_learn_word_order(nouns):
    result = classify(nouns, label="at", train={"voice": "active"}, controls="length")
    assert result.scores.n_stimuli.tolist() == [120, 120]
    assert result.scores.accuracy.iloc[-1] < 0.25
    assert classify(nouns, label="at", controls="length").controls.accuracy.item() == 1


def test_a_row_for_each_word_has_the_words_own_baselines():
    words = arcuate.embed(TINY, arcuate.read_stimuli("roles-3")[:40], level="word")
    words = words.assign_coords(
        is_article=("stimulus", [word.lower() == "the" for word in words.word.values])
    )
    controls = classify(words, label="is_article", draws=1).controls.set_index("control").accuracy
    assert min(controls.static, controls.untrained) > 0.95 > controls.position


def test_the_command_and_the_function_agree(nouns, command, tmp_path):
    arcuate.read_stimuli("roles-3")[:120].to_csv(tmp_path / "items.csv")
    line = (
        f"--model {TINY} --at agent patient --label at --layers 0 2 --test voice=passive --controls position"
    )
    done = command("classify", "--stimuli", tmp_path / "items.csv", *line.split(), "--out", tmp_path / "out")
    assert done.status == 0, done.err
    expected = classify(nouns, label="at", test=["voice=passive"], controls="position")
    assert pd.read_csv(tmp_path / "out/scores.csv").accuracy.tolist() == pytest.approx(
        expected.scores.accuracy.tolist()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "absent"}, 'names "absent"'),
        ({"label": "item", "kind": "class"}, "single group"),
        ({"label": "y", "train": ["y=1"]}, "two values"),
        ({"label": "y", "groups": "half"}, "too few"),
        ({"label": "typo"}, '"1,5x" among its numbers'),
        ({"label": "cased"}, "Spell them alike"),
        ({"label": "y", "reference": "features"}, "nothing to compare"),
        ({"label": "y", "draws": 2}, "only for a transformer"),
        ({"label": "y", "controls": "untrained"}, "needs a transformer"),
        ({"label": "y", "controls": "position"}, "needs the texts"),
        ({"label": np.arange(120)}, "name of a column"),
    ],
)
def test_what_cannot_be_read_out_is_refused(options, message, labelled):
    rows = np.arange(120)
    columns = {
        "typo": ["1,5x", *map(str, rows[1:] / 7)],
        "cased": ["Yes", "yes", "no"] * 40,
        "half": rows // 60,
    }
    with pytest.raises(InputError, match=message):
        classify(labelled(np.eye(120)[:, :4], item=ITEM, y=rows % 2, **columns), **options)


def test_rows_without_a_label_are_left_out_and_counted(labelled):
    values = np.where(np.arange(120) < 7, np.nan, np.arange(120) % 2)
    result = classify(labelled(np.random.default_rng(0).normal(size=(120, 3)), y=values), label="y")
    assert result.scores.n_stimuli.item() == 113
    assert "7 rows had no" in " ".join(result.page().notes)


def test_the_report_says_where_accuracy_hides_what_was_learnt(labelled):
    vectors = np.random.default_rng(2).normal(size=(120, 4))
    rating, is_rare = np.digitize(vectors[:, 0], [-1, -0.5, 0, 0.5, 1]), vectors[:, 0] > 1.2
    features = labelled(vectors, rating=rating, rare=is_rare, half=np.arange(120) % 2)

    rated, rare, half = (
        classify(features, label=name, controls="none") for name in ("rating", "rare", "half")
    )

    assert "near miss" in str(rated.page().notes)
    assert not classify(features, label="rating", kind="class", controls="none").page().notes
    assert f"{rare.scores.balanced_accuracy.item():.3f}" in str(rare)
    assert "Balanced" not in str(half)
