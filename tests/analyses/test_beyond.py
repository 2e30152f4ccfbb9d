"""Controls, and what models explain beyond them. All responses are simulated."""

import numpy as np
import pandas as pd
import pytest
import wordfreq
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold

import arcuate
from arcuate import InputError, decode, encode
from arcuate.analyses.brain.encode.banded import Banded
from arcuate.numerics.folds import nested_folds, stretch_split

QUICK = {"cv": 4, "alphas": [30.0, 3000.0]}


@pytest.fixture
def study(labelled):
    """The responses follow two columns of the stimuli, and the model knows those and nothing else of them."""
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(160, 2))
    vectors = columns @ rng.normal(size=(2, 100)) + rng.normal(size=(160, 100))
    brain = {name: columns @ rng.normal(size=(2, 12)) + rng.normal(size=(160, 12)) for name in "ABC"}
    return brain, labelled(vectors, rating=columns[:, 0], surprisal=columns[:, 1]), columns


def test_columns_are_controls_and_pose_as_no_model(study):
    brain, features, columns = study

    result = encode(brain, features, controls=["rating", "surprisal"], **QUICK)

    assert result.summary.model.tolist() == ["features"]
    as_model = encode(brain, columns[:, :1], **QUICK).summary.r.item()
    assert result.controls.set_index("model").r["rating (control)"] == pytest.approx(as_model)
    assert 'surprisal (from the column "surprisal")' in result.page().methods


def test_several_names_in_beyond_mean_all_of_them_together(study):
    brain, features, columns = study
    models = {"model": features, "first": columns[:, :1], "second": columns[:, 1:]}

    def unique(features, beyond):
        return encode(brain, features, beyond=beyond, **QUICK).summary.unique_r2

    assert unique(features, "surprisal").item() > 0.2
    both = unique(features, ["rating", "surprisal"]).item()
    assert abs(both) < 0.02
    np.testing.assert_allclose(unique(models, ["first", "second"]), [both, np.nan, np.nan], atol=1e-5)


def test_decoding_beyond_equals_scikit_learn_on_what_the_columns_leave(study):
    brain, features, columns = study
    responses, vectors = brain["A"], features.values
    remainders, errors = vectors - LinearRegression().fit(columns, vectors).predict(columns), []
    for train, test in KFold(4).split(vectors):
        targets = vectors[train] - LinearRegression().fit(columns[train], vectors[train]).predict(
            columns[train]
        )
        predicted = Ridge(30).fit(responses[train], targets).predict(responses[test]) + remainders[
            train
        ].mean(axis=0)
        errors.append(predicted - remainders[test])

    result = decode(responses, features, beyond=["rating", "surprisal"], cv=4, alphas=[30], standardize=False)

    assert result.scores.mse.item() == pytest.approx(np.mean(np.square(errors)))
    assert result.page().title.endswith("beyond rating and surprisal")


def test_decodes_verdict_rests_on_what_the_controls_leave_and_its_scores_do_not(study):
    brain, features, _ = study
    private = np.random.default_rng(4).normal(size=(160, 1))
    brain = {name: responses + private * np.linspace(-1, 1, 12) for name, responses in brain.items()}
    models = {"shallow": features, "deep": features + private * np.linspace(-1, 1, 100)}

    result = decode(brain, models, controls=["rating", "surprisal"], **QUICK)

    pd.testing.assert_frame_equal(result.scores, decode(brain, models, controls="none", **QUICK).scores)
    shallow, deep = result.beyond_controls.pairwise_accuracy
    assert result.summary.pairwise_accuracy.min() > 0.8
    assert abs(shallow - 0.5) < 0.04 < deep - 0.55
    assert "shallow is not clearly decoded beyond them" in result.page().details[-1]
    assert "deep is decoded beyond them" in result.page().details[-1]
    permuted = decode(brain, models, beyond=["rating", "surprisal"], permutations=19, **QUICK).summary
    assert permuted.pairwise_accuracy.tolist() == pytest.approx([shallow, deep])
    assert permuted.p[1] == 0.05 < permuted.p[0]


def test_a_model_that_the_columns_explain_wholly_scores_exactly_chance(study, labelled):
    brain, _, columns = study
    features = labelled(columns[:, :1] * [2, -3], rating=columns[:, 0])
    assert decode(brain, features, beyond="rating", **QUICK).summary.pairwise_accuracy.item() == 0.5


def test_a_wide_model_is_regressed_out_by_its_leading_components(study):
    brain, features, columns = study
    rng = np.random.default_rng(2)
    wide = columns @ rng.normal(size=(2, 400)) + rng.normal(size=(160, 400))

    result = decode(brain, {"model": features, "wide": wide}, beyond="wide", **QUICK)

    assert abs(result.summary.pairwise_accuracy[0] - 0.5) < 0.05
    assert "leading principal components" in " ".join(result.page().notes)


def test_frequency_is_the_mean_and_the_lowest_of_wordfreqs():
    controls = arcuate.control_features(["The otter slept.", "Der Hund", "zzqx"], "frequency", language="en")
    zipfs = [wordfreq.zipf_frequency(word, "en") for word in ("the", "otter", "slept")]
    np.testing.assert_allclose(controls["frequency"][[0, 2]], [[np.mean(zipfs), min(zipfs)], [0, 0]])
    german = arcuate.control_features(["The otter slept.", "Der Hund"], "frequency", language="de")
    assert german["frequency"][1, 0] > controls["frequency"][1, 0] + 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"controls": "ratng"}, 'Did you mean "rating"'),
        ({"beyond": ["rating", "gpt"]}, 'beyond cannot be "gpt". Choose from "controls", "features"'),
        ({"controls": "gappy"}, r'no number for 1 of the stimuli \(the first is "s3"\)'),
        ({"controls": "text"}, '"text" cannot be a control'),
        ({"controls": "same"}, "the same for all stimuli"),
        ({"beyond": "position"}, 'nothing to go beyond in "position"'),
        ({"beyond": "features"}, "names every model"),
        ({"controls": "frequency"}, 'language="en"'),
        ({"controls": "frequency", "language": "english"}, 'language cannot be "english"'),
        ({"language": "en"}, "language is only for the control frequency"),
        ({"reference": ["features", "other"]}, "name several"),
    ],
)
@pytest.mark.parametrize("analysis", [decode, encode])
def test_names_that_cannot_be_used_are_refused(labelled, analysis, options, message):
    rng, rows = np.random.default_rng(3), np.arange(40)
    columns = {"rating": rows, "gappy": np.where(rows == 3, np.nan, rows), "same": 0 * rows}
    features = labelled(rng.normal(size=(40, 3)), text=[f"Sentence {row}." for row in rows], **columns)
    with pytest.raises(InputError, match=message):
        analysis(rng.normal(size=(40, 4)), features, **options)


@pytest.mark.parametrize(("n_columns", "expected"), [(3, True), (150, False), (1500, False)])
@pytest.mark.parametrize(("n_voxels", "n_units"), [(6, 384), (5000, 768)])
def test_only_a_narrow_base_is_a_change_to_the_plain_fit(n_columns, n_voxels, n_units, expected):
    rows = np.arange(1000)
    folds = nested_folds(1000, stretch_split(rows, rows, 8), resplit=False)
    banded = Banded([np.ones((1000, n_columns))], np.empty((1000, n_voxels)), folds, None)
    assert banded._is_low_rank(np.empty((1000, n_units))) == expected
