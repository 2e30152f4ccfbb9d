import re
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.spatial.distance import cosine

from arcuate import InputError, anova, compare_pairs, embed, read_stimuli, save
from arcuate.data.labelled import stimulus_coords
from arcuate.data.stimuli import as_stimuli

ROLES = ["base", "role_swap", "passive", "passive_role_swap"]


def labelled(stimuli, vectors, **coords):
    dims = (*coords, "stimulus", "unit")
    return xr.DataArray(np.asarray(vectors, np.float32), stimulus_coords(stimuli) | coords, dims)


def noise(stimuli, seed=0):
    """Vectors with a large shared part, like a language model's."""
    rng = np.random.default_rng(seed)
    return labelled(stimuli, rng.normal(size=(len(stimuli), 24)) + 3 * rng.normal(size=24))


def bag_of_words(stimuli, weigh=lambda position: 1):
    """Sums in float32, so that the same words in another order agree only up to rounding."""
    sentences = stimuli.text.str.lower().str.findall(r"\w+")
    rng = np.random.default_rng(0)
    vector = {word: rng.normal(size=64).astype(np.float32) for word in sorted(set(sentences.explode()))}
    return labelled(
        stimuli, [sum(weigh(at) * vector[word] for at, word in enumerate(own)) for own in sentences]
    )


def by_position(stimuli):
    return bag_of_words(stimuli, lambda position: 0.6**position)


def with_roles(stimuli):
    """Vectors that hold who did what to whom, and little else."""
    events = pd.factorize(stimuli.item + stimuli.condition.str.endswith("role_swap").astype(str))[0]
    rng = np.random.default_rng(0)
    return labelled(
        stimuli, rng.normal(size=(events.max() + 1, 64))[events] + 0.3 * rng.normal(size=(len(events), 64))
    )


@pytest.fixture(scope="module")
def items():
    return read_stimuli("roles-1").head(20 * 6)


@pytest.mark.parametrize("standardize", [False, True])
def test_similarities_and_their_anova_equal_a_plain_computation(items, standardize):
    features = noise(items)
    vectors = pd.DataFrame(
        (stats.zscore if standardize else np.asarray)(features.values.astype(float)), items.index
    )

    result = compare_pairs(
        features[np.random.default_rng(0).permutation(len(items))], standardize=standardize
    )

    rows = result.similarities
    expected = [
        1 - cosine(vectors.loc[f"{i}-base"], vectors.loc[f"{i}-{c}"])
        for i, c in zip(rows.item, rows.condition, strict=True)
    ]
    assert len(rows) == 20 * 5
    np.testing.assert_allclose(rows.cosine, expected, atol=1e-12)
    np.testing.assert_allclose(rows.z, np.arctanh(expected), atol=1e-10)
    np.testing.assert_allclose(result.anova[["F", "p"]], anova(rows, value="z").anova[["F", "p"]])
    other = compare_pairs(features, standardize=not standardize).other_units
    assert other.anova.F.item() == pytest.approx(result.anova.F.item())


def test_each_layer_of_a_sweep_has_the_result_that_it_has_alone(items):
    layers = [noise(items, 0), bag_of_words(items)[:, :24], noise(items, 1)]

    sweep = compare_pairs({"deep": labelled(items, layers, layer=[0, 1, 2]), "flat": layers[2][::-1]})

    for layer, features in enumerate(layers):
        for name, alone in compare_pairs(features).tables().items():
            own = sweep.tables()[name].query(f"model == 'deep' and layer == {layer}").reset_index(drop=True)
            pd.testing.assert_frame_equal(own[alone.columns[1:]], alone.iloc[:, 1:], check_dtype=False)
    assert sweep.anova.F.iloc[-1] == sweep.anova.F.iloc[-2]


def test_the_role_index_follows_its_formula(items):
    features = noise(items)
    a, swap, p, p_swap = (features.values[items.condition == name].astype(float) for name in ROLES)

    def z(first, second):
        return np.arctanh([1 - cosine(*pair) for pair in zip(first, second, strict=True)])

    expected = (z(a, p) + z(swap, p_swap) - z(a, p_swap) - z(swap, p)) / 2
    (row,) = compare_pairs(features, shared_words=False).roles.itertuples()
    assert [row.role_index, row.t] == pytest.approx(
        [expected.mean(), stats.ttest_1samp(expected, 0).statistic]
    )


def test_the_role_index_tells_roles_from_word_order_and_from_neither(items):
    models = {"roles": with_roles(items), "order": by_position(items), "bag": bag_of_words(items)}

    roles = compare_pairs(models).roles.set_index("model")

    assert roles.low["roles"] > 0 > roles.high["order"]
    assert list(roles.p < 0.001) == [True, True, False]
    assert (roles.role_index["bag"], roles.p["bag"]) == (0, 1)


def test_datives_never_enter_the_role_index():
    stimuli = read_stimuli("roles-2").drop(columns="construction")
    datives = stimuli.tail(60 * 7)

    result = compare_pairs(by_position(stimuli))

    assert result.roles.n_items.item() == 60
    assert result.roles.high.item() < 0
    assert "leaves out 60 items" in " ".join(result.page().notes)
    assert compare_pairs(by_position(datives)).roles.empty
    with pytest.raises(InputError, match="active/passive"):
        compare_pairs(
            by_position(datives), roles=["base", "role_swap", "alternation", "alternation_role_swap"]
        )


def test_constructions_get_a_role_index_each(items):
    stimuli = items.assign(construction=np.where(items.item < "item009", "short", "long"))

    assert list(compare_pairs(noise(stimuli)).roles.n_items) == [8, 12]


def test_a_condition_that_is_identical_throughout_leaves_the_anova(items):
    result = compare_pairs(bag_of_words(items))

    for tables in (result, result.other_units):
        swapped = tables.similarities.query("condition == 'role_swap'")
        assert swapped.identical.all()
        assert swapped.z.isna().all()
        assert tables.similarities.z.max() < 3
        assert (tables.anova.df1.item(), tables.anova.n_items.item()) == (3, 20)
        twins = tables.contrasts.set_index("contrast").loc["passive - passive_role_swap"]
        assert (twins.estimate, twins.p) == (0, 1)
    assert "role_swap is identical to the base throughout" in " ".join(result.page().notes)


def test_an_item_with_an_identical_version_leaves_the_anova(items):
    features = noise(items)
    features.loc["item003-passive"] = features.loc["item003-base"].values

    result = compare_pairs(features)

    assert (result.anova.df1.item(), result.anova.n_items.item()) == (4, 19)
    assert '"item003"' in " ".join(result.page().notes)


@pytest.mark.parametrize("vectors", ["one", "by length"])
def test_a_layer_that_knows_no_words_is_reported_without_infinities(items, vectors, tmp_path):
    lengths = items.text.str.count(" ").to_numpy() * (vectors == "by length")
    layers = labelled(items, [noise(items).values[lengths], noise(items)], layer=[0, 1])

    for result in (compare_pairs(layers), compare_pairs(layers[0])):
        for table in [*result.tables().values(), *result.other_units.by_name().values()]:
            assert not np.isinf(table.select_dtypes("float")).any(axis=None)
        assert result.claims.query("layer == 0").t.isna().all()
        assert "identical" in save(result, tmp_path).read_text(encoding="utf-8")


def claims_for(items, **spreads):
    """The verdicts where each condition lies about this far from the base."""
    rng = np.random.default_rng(0)
    bases = rng.normal(size=(items.item.nunique(), 4000))[pd.factorize(items.item)[0]]
    spread = items.condition.map({"base": 0} | spreads).fillna(0.3).to_numpy()[:, None]
    return list(compare_pairs(labelled(items, bases + spread * rng.normal(size=bases.shape))).claims.verdict)


def test_claims_are_judged_by_direction_and_the_null_claim_by_its_bound(items):
    assert claims_for(items, role_swap=0.1) == ["held", "held", "held"]
    assert claims_for(items, role_swap=0.5, passive_role_swap=0.5) == ["reversed", "reversed", "contradicted"]
    assert claims_for(items, passive_role_swap=0.309) == [
        "not found",
        "not found",
        "less similar, but within the bound",
    ]
    assert compare_pairs(noise(items)).claims.verdict.iloc[2] == "inconclusive"


def test_opposite_effects_in_two_constructions_are_not_hidden_by_pooling():
    result = compare_pairs(by_position(read_stimuli("roles-2")))

    verdicts = result.claims.query("null").set_index("construction").verdict

    assert list(verdicts[["active/passive", "dative"]]) == ["held", "contradicted"]
    assert "held in active/passive items" in result.page().details[0]


def test_factors_and_planned_contrasts_equal_those_of_anova():
    stimuli = read_stimuli("roles-2").head(15 * 7)

    result = compare_pairs(
        noise(stimuli), within=["change", "meaning"], contrasts=["word - syntax"], shared_words=False
    )

    crossed = result.similarities.merge(stimuli[stimuli.change != ""], on=["item", "condition"])
    expected = anova(crossed, value="z", within=["change", "meaning"], contrasts=["word - syntax"])
    pd.testing.assert_frame_equal(result.anova[expected.anova.columns], expected.anova)
    assert result.contrasts.t.item() == pytest.approx(expected.contrasts.t.item())
    pd.testing.assert_frame_equal(result.claims, compare_pairs(noise(stimuli), shared_words=False).claims)


def test_equal_length_uses_each_models_own_token_counts(items):
    words = items.text.str.count(" ") + 2
    longer = items.index.isin(["item001-synonyms", "item002-all_different", "item005-role_swap"])
    models = {
        "even": noise(items.assign(tokens=words)),
        "uneven": noise(items.assign(tokens=words + longer))[::-1],
    }

    result = compare_pairs(models, equal_length=True)

    assert list(result.anova.n_items) == list(result.roles.n_items) == [20, 17]
    assert set(result.similarities.query("not analysed").item) == {"item001", "item002", "item005"}


def test_incomplete_items_can_be_left_out_and_are_listed(items):
    result = compare_pairs(noise(items.drop(index=["item002-base", "item007-passive"])), missing="drop")

    assert result.anova.n_items.item() == 18
    assert '"item002", "item007"' in " ".join(result.page().notes)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.drop(index="item002-base"), {}, '"item002" lacks the condition "base"'),
        (lambda t: t.drop(index="item004-passive"), {}, '"item004" lacks the condition "passive"'),
        (
            lambda t: t.replace("item002", "item001"),
            {},
            '"item001" has more than one row for the condition "base"',
        ),
        (lambda t: t.head(6), {}, 'Only item "item001"'),
        (lambda t: t[["text"]], {}, 'columns "item" and "condition"'),
        (lambda t: t, {"base": "original"}, "`base`"),
        (lambda t: t, {"roles": ["base", "passive"]}, "four different conditions"),
        (lambda t: t, {"within": "text"}, "not a factor"),
        (lambda t: t.assign(voice=t.condition.str[0]), {"within": "voice"}, "exactly one condition"),
        (lambda t: t, {"equal_length": True}, "token counts"),
        (lambda t: t, {"bound": 0}, "positive"),
    ],
)
def test_bad_items_and_options_are_refused_with_their_cause(items, change, options, message):
    with pytest.raises(InputError, match=message):
        compare_pairs(noise(change(items)), **options)


def retyped(items, **texts):
    return items.assign(text=[texts.get(name.replace("-", "_"), text) for name, text in items.text.items()])


@pytest.mark.parametrize("ending", ["", "!", "..", " .", ". "])
def test_stray_endings_are_refused_at_the_last_token_and_noted_otherwise(items, ending):
    stimuli = retyped(items, item002_passive=f"It was seen{ending}", item005_base=f"He left{ending}")
    named = r'2 sentences end unlike their counterparts: item "item002", passive .*; item "item005", base'

    with pytest.raises(InputError, match=named):
        compare_pairs(noise(stimuli).assign_coords(pooling="last"))
    assert re.search(
        named, " ".join(compare_pairs(noise(stimuli).assign_coords(pooling="mean")).page().notes)
    )


def test_a_condition_or_an_item_may_have_its_own_ending(items):
    text = items.text.mask(items.item == "item003", items.text.str.replace(".", "!"))
    stimuli = items.assign(text=text.mask(items.condition == "passive", text.str[:-1] + "?"))

    result = compare_pairs(noise(stimuli).assign_coords(pooling="last"))

    assert "The final punctuation of passive is not the base's" in " ".join(result.page().notes)
    with pytest.raises(InputError, match=r'One sentence .*: item "item003", synonyms \("He left."\)\.'):
        compare_pairs(noise(retyped(stimuli, item003_synonyms="He left.")).assign_coords(pooling="last"))


@pytest.mark.parametrize(
    ("nouns", "active", "keeping", "reversing"),
    [
        (["老师", "律师", "猫", "医生"], "{0}表扬了{1}。", "{0}把{1}表扬了。", "{1}被{0}表扬了。"),
        (["医者", "先生", "ねこ"], "{0}が{1}を褒めた。", "{0}は{1}を褒めました。", "{1}が{0}に褒められた。"),
        (["หมอ", "ครู", "ตำรวจ"], "{0}ชมเชย{1}", "{0}ได้ชมเชย{1}", "{1}ถูก{0}ชมเชย"),
    ],
    ids=["Chinese", "Japanese", "Thai"],
)
def test_the_order_of_nouns_is_seen_without_spaces(nouns, active, keeping, reversing):
    def features(alternation):
        rows = [
            (str(item), condition, frame.format(*order))
            for item, pair in enumerate(permutations(nouns, 2))
            for condition, (frame, order) in zip(
                ROLES, product([active, alternation], [pair, pair[::-1]]), strict=True
            )
        ]
        table = pd.DataFrame(rows, columns=["item", "condition", "text"])
        return noise(as_stimuli(table.assign(tokens=table.text.str.len())))

    with pytest.raises(InputError, match="keeps the two swapped nouns"):
        compare_pairs(features(keeping), roles=ROLES)
    result = compare_pairs(features(reversing), roles=ROLES, equal_length=True)
    assert result.roles.n_items.item() == len(nouns) * (len(nouns) - 1)
    assert result.provenance["items"]["equally_long"] == [ROLES[:2], ROLES[2:]]


def test_a_vector_of_zeros_is_named(items):
    features = noise(items)
    features.loc["item003-passive"] = 0

    with pytest.raises(InputError, match='"item003" has no cosine in the condition "passive"'):
        compare_pairs(features)


def test_unrelated_vectors_give_no_effects(items):
    vectors = np.random.default_rng(0).normal(size=(600, len(items), 8))

    result = compare_pairs(labelled(items, vectors, run=range(600)), permutations=499)

    for p in (result.anova.p, result.roles.p, result.contrasts.groupby("run").p.min()):
        assert 0.025 < np.mean(p <= 0.05) < 0.08


@pytest.mark.parametrize(
    ("model", "medians", "t"),
    [
        ("google-bert/bert-base-uncased", [1.6672, 1.5529, 2.6918, 1.5417, 1.2751], -1.33),
        ("openai-community/gpt2", [3.6879, 3.9205, 4.3640, 4.1659, 3.4686], -4.86),
    ],
)
def test_real_items_give_the_values_of_an_independent_implementation(real_data, model, medians, t):
    stimuli = read_stimuli(real_data / "roles" / "events-adapt.csv", where=["reversible=True"])

    result = compare_pairs(embed(model, stimuli, pooling="last"), shared_words=False)

    np.testing.assert_allclose(result.medians.median_z, medians, atol=2e-4)
    assert (result.roles.n_items.item(), round(result.roles.t.item(), 2)) == (42, t)
