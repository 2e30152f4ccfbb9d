from collections import defaultdict

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.sparse import csgraph
from scipy.spatial.distance import pdist, squareform

from arcuate import InputError, embed
from arcuate.analyses.probe import vectors as probe_vectors
from arcuate.analyses.probe.corpus import SentenceSet
from arcuate.analyses.probe.options import ProbeOptions
from arcuate.analyses.probe.parsing import word_spans
from arcuate.analyses.probe.scores import chain_points, predict, recall_tables, score_table, word_table
from arcuate.analyses.probe.training import distance_loss, train_probes
from arcuate.data.treebank import read_treebank
from arcuate.models.opening import open_model

TINY = "google/bert_uncased_L-2_H-128_A-2"


@pytest.fixture(scope="module")
def split(real_data):
    sentences = read_treebank(real_data / "text" / "ud" / "en_ewt-ud-dev.conllu")
    return SentenceSet([sentence for sentence in sentences[::12] if len(sentence.forms) > 1], {})


def test_the_loss_and_its_gradient_equal_autograd_on_expanded_differences(split):
    gold = split.distances[:30]
    points = torch.randn(
        2, split.bounds[30], 5, generator=torch.Generator().manual_seed(0), requires_grad=True
    )
    expected = sum(
        ((own[:, :, None] - own[:, None]).square().sum(-1) - torch.tensor(tree)).abs().sum((1, 2))
        / len(tree) ** 2
        for own, tree in zip(points.split([len(tree) for tree in gold], dim=1), gold, strict=True)
    )
    expected.sum().backward()

    loss, gradient = distance_loss(points.detach(), gold)

    torch.testing.assert_close(loss, expected.detach())
    torch.testing.assert_close(gradient, points.grad)


def test_a_layer_learns_the_same_alone_and_among_others(split):
    vectors = torch.randn(3, split.bounds[-1], 16, generator=torch.Generator().manual_seed(0)).half()

    options = ProbeOptions(train=(), rank=4, epochs=1)
    together, alone = (train_probes(own, split.distances, options)[0] for own in (vectors, vectors[1:2]))

    np.testing.assert_allclose(together[1], alone[0], atol=1e-3)


def test_scores_equal_a_loop_over_sentences_with_scipy(split):
    points = np.random.default_rng(0).normal(size=(1, split.bounds[-1], 3)) + chain_points(split) / 2
    right, by_relation, by_length = [], defaultdict(list), defaultdict(list)
    for sentence, gold, own in zip(
        split.sentences, split.distances, np.split(points[0], split.bounds[1:-1]), strict=True
    ):
        predicted, kept = (
            squareform(pdist(own, "sqeuclidean")),
            np.flatnonzero(np.array(sentence.upos) != "PUNCT"),
        )
        tree = csgraph.minimum_spanning_tree(predicted[np.ix_(kept, kept)]).toarray()
        edges = {frozenset(kept[edge]) for edge in np.argwhere(tree)}
        for word in kept[np.array(sentence.heads)[kept] > 0]:
            right.append({word, sentence.heads[word] - 1} in edges)
            by_relation[sentence.relations[word].split(":")[0]].append(right[-1])
        if 5 <= len(own) <= 50:
            by_length[len(own)] += list(stats.spearmanr(predicted, gold).statistic.diagonal(len(own)))

    prediction = predict(points, split)

    scores = score_table(prediction, split, 0).iloc[0]
    assert scores.uuas == pytest.approx(np.mean(right))
    assert scores.spearman == pytest.approx(np.mean([np.mean(own) for own in by_length.values()]))
    assert scores.uuas_low < scores.uuas < scores.uuas_high < scores.uuas_low + 0.1
    assert scores.spearman_low < scores.spearman < scores.spearman_high
    recall = recall_tables(prediction, word_table(split))["relations"].set_index("relation").recall
    assert dict(recall) == pytest.approx({name: np.mean(own) for name, own in by_relation.items()})


def test_the_chain_finds_every_arc_between_neighbours(split):
    lengths = recall_tables(predict(chain_points(split), split), word_table(split))["arc_lengths"]

    assert lengths.recall[lengths.arc_length == 1].item() == 1
    assert lengths.recall[lengths.arc_length > 3].max() < 0.05


def test_stored_vectors_are_the_models_words_standardised_in_16_bits(split):
    expected = embed(TINY, split.sentences, layers=[0, 2], level="word").values

    words = probe_vectors.standardised_words(open_model(TINY), split, [0, 2])

    assert words.vectors.dtype == torch.float16
    np.testing.assert_allclose(words.vectors.float(), stats.zscore(expected, axis=1), atol=0.01)
    np.testing.assert_allclose(words.scale, expected.std(axis=1, keepdims=True), rtol=1e-3)


def test_vectors_beyond_the_machines_memory_are_refused(split, monkeypatch):
    monkeypatch.setattr("arcuate.memory.ALWAYS_FITS", 0)
    monkeypatch.setattr("arcuate.memory.memory_left", lambda: 10_000)

    with pytest.raises(InputError, match="max_train"):
        probe_vectors.standardised_words(open_model(TINY), split, [0])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("She didn't pay the U.S. $3.50, did she?", "She did n't pay the U.S. $ 3.50 , did she ?"),
        ("Anna’s two-week [trip]", "Anna ’s two - week [ trip ]"),
        ("L'été qu'il aime", "L' été qu' il aime"),
        ("मैं किताब पढ़ता हूँ।", "मैं किताब पढ़ता हूँ ।"),
    ],
)
def test_typed_sentences_are_cut_as_treebanks_cut_them(text, words):
    assert [text[start:stop] for start, stop in word_spans(text)] == words.split()
