from functools import partial
from itertools import product
from string import ascii_lowercase

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch
from scipy.stats import ortho_group

from arcuate import InputError, parse, probe, save
from arcuate.analyses.probe.charts import trajectory_chart
from arcuate.analyses.probe.corpus import read_corpus
from arcuate.analyses.probe.fit import live_scores
from arcuate.analyses.probe.options import ProbeOptions
from arcuate.models.opening import open_model
from arcuate.results.style import render

TINY = "google/bert_uncased_L-2_H-128_A-2"
LONGEST = 12


def conllu(sentences):
    lines = []
    for forms, heads in sentences:
        for at, (form, head) in enumerate(zip(forms, heads, strict=True), start=1):
            lines.append(f"{at}\t{form}\t_\tX\t_\t_\t{head}\t{'dep' if head else 'root'}\t_\t_\n")
        lines.append("\n")
    return "".join(lines)


class Encoded:
    """Random trees, and static vectors in which each edge is a step along an axis of its own."""

    def __init__(self, folder):
        rng, names = np.random.default_rng(0), map("".join, product(ascii_lowercase, repeat=3))
        rotation = ortho_group.rvs(LONGEST, random_state=rng)
        self.folder, self.sentences, self.vectors = folder, [], {}
        for length in rng.integers(5, LONGEST + 1, size=160):
            forms, heads, paths = (
                [next(names) for _ in range(length)],
                [0] * length,
                np.zeros((length, LONGEST)),
            )
            order, axes = rng.permutation(length), rng.permutation(LONGEST)
            for at in range(1, length):
                head = order[rng.integers(at)]
                heads[order[at]], paths[order[at]] = head + 1, paths[head] + rotation[axes[at]]
            self.sentences.append((forms, heads))
            self.vectors.update(zip(forms, paths, strict=True))
        self.train, self.test = (
            self.bank("train", self.sentences[:120]),
            self.bank("test", self.sentences[120:]),
        )
        self.exact = self.model("exact", lambda vector: vector)

    def bank(self, name, sentences):
        (path := self.folder / f"{name}.conllu").write_text(conllu(sentences), encoding="utf-8")
        return path

    def model(self, name, change):
        lines = [" ".join([word, *map(str, change(vector))]) for word, vector in self.vectors.items()]
        (path := self.folder / f"{name}.txt").write_text("\n".join(lines))
        return path


@pytest.fixture(scope="module")
def encoded(tmp_path_factory):
    return Encoded(tmp_path_factory.mktemp("trees"))


@pytest.fixture(scope="module")
def exact(encoded):
    return probe(encoded.exact, encoded.train, encoded.test)


@pytest.fixture(scope="module")
def english(real_data):
    return real_data / "text" / "ud" / "en_ewt-ud-dev.conllu"


def test_vectors_that_encode_the_trees_give_uuas_1(exact):
    assert exact.scores.uuas.item() == 1
    assert exact.scores.spearman.item() > 0.9
    assert exact.parses.correct.all()


@pytest.mark.parametrize(
    "change",
    [
        lambda v: 100 * v,
        lambda v: 1e6 * v,
        lambda v: v / 1e6,
        lambda v: v * np.geomspace(0.1, 1000, LONGEST) + 50,
    ],
)
def test_the_vectors_scale_changes_nothing(encoded, exact, change):
    scaled = probe(encoded.model("scaled", change), encoded.train, encoded.test)

    assert scaled.scores.uuas.item() == 1
    assert scaled.scores.train_loss.item() == pytest.approx(exact.scores.train_loss.item(), abs=0.005)


def test_noise_scores_as_a_random_tree_does(encoded):
    rng = np.random.default_rng(1)
    lengths = np.array([len(forms) for forms, _ in encoded.sentences[120:]])

    scores = probe(
        encoded.model("noise", lambda _: [*rng.normal(size=40), 7]), encoded.train, encoded.test
    ).scores

    chance = np.average(2 / lengths, weights=lengths - 1)
    assert scores.uuas.item() == pytest.approx(chance, abs=0.07)


def test_an_unknown_word_does_not_become_the_hub_of_its_tree(encoded):
    rng = np.random.default_rng(2)
    renamed = [(["unheard", *forms[1:]], heads) for forms, heads in encoded.sentences]

    result = probe(encoded.model("random", lambda _: rng.normal(size=40)), encoded.bank("unknown", renamed))

    assert 0.8 < result.provenance["inputs"]["models"]["random.txt"]["coverage"] < 0.95
    assert (result.parses.first_word == "unheard").groupby(result.parses.sentence).sum().mean() < 3


def test_the_test_set_has_no_part_in_training(encoded, exact):
    other = probe(encoded.exact, encoded.train, encoded.bank("few", encoded.sentences[120:125]))

    np.testing.assert_array_equal(other.probes[0].projections, exact.probes[0].projections)


def test_texts_of_the_test_set_are_never_trained_on(encoded, exact):
    both = encoded.bank("both", encoded.sentences)

    overlapping = probe(encoded.exact, both, encoded.test)

    np.testing.assert_array_equal(overlapping.probes[0].projections, exact.probes[0].projections)
    for test in (None, both):
        inputs = probe(encoded.exact, both, test, epochs=1).provenance["inputs"]
        assert (inputs["train"]["sentences"], inputs["test"]["sentences"]) == (128, 32)


def test_one_word_and_overlong_sentences_are_counted_and_left_out(encoded):
    awkward = [(["alone"], [0]), (["word"] * 511, [0] + [1] * 510)]
    train = encoded.bank("awkward", encoded.sentences[:20] + awkward)

    result = probe(TINY, train, encoded.test, layers=1, epochs=1)

    assert result.provenance["inputs"]["train"]["sentences"] == 20
    assert "1 of one word and 1 too long for the model" in " ".join(result.page().notes)
    assert list(result.scores.layer) == [1]
    assert list(result.baselines.uuas) == [
        result.scores.chain_uuas.item(),
        result.scores.embedding_uuas.item(),
    ]


@pytest.mark.parametrize(
    ("sentences", "options", "message"),
    [
        ([(["aaa"], [0])], {}, "No training sentence"),
        ([(["aaa", "aab"], [0, 1])] * 3, {}, "only one sentence"),
        ([(["qqqq", "rrrr"], [0, 1]), (["ssss", "tttt"], [0, 1])], {}, "no vector for any training word"),
        (None, {"rank": 0}, "rank cannot be"),
        (None, {"max_train": 0}, "max_train cannot be"),
        (None, {"example": "nope"}, 'id "nope"'),
    ],
)
def test_unusable_treebanks_and_options_are_refused(encoded, sentences, options, message):
    with pytest.raises(InputError, match=message):
        probe(encoded.exact, encoded.bank("bad", sentences) if sentences else encoded.train, **options)


def test_a_saved_probe_parses_a_typed_sentence(encoded, exact, tmp_path, command):
    forms, heads = encoded.sentences[-1]
    save(exact, tmp_path / "probe")

    run = command("parse", tmp_path / "probe", " ".join(forms) + ".", "--out", tmp_path / "parse")

    arcs = pd.read_csv(tmp_path / "parse" / "parses.csv")[["first", "second"]]
    assert run.status == 0
    assert arcs.to_numpy().tolist() == sorted(sorted(edge) for edge in enumerate(heads, 1) if edge[1])
    assert command("parse", tmp_path / "probe", " ".join(forms), "--out", tmp_path / "probe").status == 2


def test_a_typed_sentence_stays_text_and_unknown_words_are_named(exact, tmp_path):
    report = save(parse(exact, "aaa <b>x</b> $5 and $6"), tmp_path).read_text(encoding="utf-8")

    assert "&lt;b&gt;x&lt;/b&gt; $5 and $6" in report
    assert "has no vector for" in report
    with pytest.raises(InputError, match="fewer than two words"):
        parse(exact, "aaa !")


def test_files_that_are_no_probe_are_refused(exact, tmp_path):
    save(exact, tmp_path)
    path = tmp_path / "probe.safetensors"
    whole = path.read_bytes()
    newer = whole.replace(b'"format_version":"1"', b'"format_version":"2"')

    for contents, message in [
        (whole[:-9], "damaged"),
        (safetensors.numpy.save({"weight": np.ones(2)}), "not a probe"),
        (newer, "format version 2"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(InputError, match=message):
            parse(path, "aaa aab")


def test_models_with_one_layer_each_are_drawn_as_rows(encoded):
    result = probe([TINY, encoded.exact], encoded.train, test=encoded.test, layers=-1)
    (chart,) = result.page().sections[0].blocks
    axes = chart.draw().axes[0]
    assert chart.name == "models"
    assert [label.get_text().endswith("layer 2") for label in axes.get_yticklabels()] == [True, False]
    np.testing.assert_allclose(axes.collections[1].get_offsets()[:, 0], result.scores.uuas)


def test_the_command_probes_a_real_model_whose_probe_then_parses_as_it_did(english, tmp_path, command):
    run = command("probe", "--model", TINY, "--train", english, "--max-train", 600, "--out", tmp_path)

    scores, parses, words = (
        pd.read_csv(tmp_path / f"{name}.csv", keep_default_na=False) for name in ("scores", "parses", "words")
    )
    assert run.status == 0
    assert list(scores.layer) == [0, 1, 2]
    assert (scores.uuas_low > scores.chain_uuas).all()
    assert list(parses.groupby("layer").correct.mean()) == pytest.approx(list(scores.uuas))
    assert {path.stem for path in (tmp_path / "figures").iterdir()} == {"layers", "recall", "parse"}
    texts = words.groupby("sentence").word.agg(" ".join)
    name = texts[texts.str.fullmatch(r"([A-Za-z]+ ){9,}\.")].index[0]
    again = parse(tmp_path, texts[name], layers=[1]).parses
    earlier = parses[(parses.sentence == name) & (parses.layer == 1)]
    np.testing.assert_array_equal(again[["first", "second"]], earlier[["first", "second"]])

    changed = open_model(TINY).loaded()
    changed.network.encoder.layer[1].output.dense.weight.data *= 2
    with pytest.raises(InputError, match="does not give the vectors"):
        parse(tmp_path, texts[name], model=[changed])


def test_a_live_model_is_probed_as_it_is_now_and_left_as_it_was(encoded):
    live = open_model(TINY).loaded()
    options = ProbeOptions(train=encoded.train, test=encoded.test, layers=-1, epochs=1)
    read = partial(live_scores, read_corpus([open_model(TINY)], options), options)
    live.network.train()
    generator = torch.get_rng_state()

    before = read(live)
    live.network.encoder.layer[1].output.dense.weight.data *= -3
    after = read(live)

    assert live.network.training
    assert torch.equal(torch.get_rng_state(), generator)
    saved = probe(TINY, encoded.train, encoded.test, layers=-1, epochs=1).scores
    pd.testing.assert_frame_equal(before, saved[before.columns])
    assert after.train_loss.item() != before.train_loss.item()
    assert after.embedding_uuas.item() == before.embedding_uuas.item()
    steps = pd.concat([before.assign(run=1, step=0), after.assign(run=1, step=5)])
    assert b"next-word chain" in render(trajectory_chart(steps), ["svg"])["svg"]
