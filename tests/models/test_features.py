import numpy as np
import pandas as pd
import pytest

from arcuate import InputError
from arcuate.api.embedding import check_model, embed
from arcuate.data.treebank import read_treebank
from arcuate.models.opening import open_model
from arcuate.models.words import too_long, word_vectors

PASSAGES = pd.DataFrame(
    {
        "stimulus": ["a1", "b1", "a2", "a3"],
        "text": ["Bees make honey.", "Rain fell.", "They live in hives.", "A queen rules each one."],
        "Passage": ["a", "b", "a", "a"],
    }
)
TOKENIZER_KINDS = ["bert", "gpt2", "roberta", "t5"]


def mean_of_characters(plain, start, stop):
    states, offsets = plain
    return states[-1, (offsets[:, 1] > start) & (offsets[:, 0] < stop)].mean(0)


def test_features_are_labelled(tiny):
    one = embed(tiny("bert"), PASSAGES)
    assert (one.dims, one.dtype) == (("stimulus", "unit"), np.float32)
    assert [one[name].item() for name in ("model", "layer", "depth", "pooling")] == [
        tiny("bert").name,
        3,
        1,
        "mean",
    ]
    assert list(one.stimulus) == list(PASSAGES.stimulus)
    assert list(one.Passage) == list(PASSAGES.Passage)
    assert list(one.tokens.values) == [6, 5, 8, 8]  # "hives" is two pieces.

    several = embed(tiny("bert"), PASSAGES, layers=[-1, 0, 3], pooling=["cls"])
    assert several.dims == ("layer", "pooling", "stimulus", "unit")
    assert list(several.layer) == [3, 0]


@pytest.mark.parametrize("architecture", TOKENIZER_KINDS)
def test_context_is_the_earlier_sentences_of_the_passage(architecture, tiny, plain_states):
    first, _, second, third = PASSAGES.text
    for context, read in [(1, f"{second} {third}"), ("all", f"{first} {second} {third}")]:
        features = embed(tiny(architecture), PASSAGES, context=context, pooling=["mean", "last"])
        whole, alone = plain_states(tiny(architecture), [read, "Rain fell."])
        own = mean_of_characters(whole, len(read) - len(third), len(read))
        np.testing.assert_allclose(features.sel(stimulus="a3"), [own, whole[0][-1, -1]], atol=1e-4)
        np.testing.assert_allclose(
            features.sel(stimulus="b1")[0], mean_of_characters(alone, 0, 10), atol=1e-4
        )


@pytest.mark.parametrize(("architecture", "room"), [("bert", 62), ("gpt2", 64)])
def test_only_the_start_of_the_context_is_cut_and_that_is_reported(architecture, room, tiny, plain_states):
    story = pd.DataFrame({"text": ["b " * 30 + "c", "d " * 29 + "e", "f g h i j k"], "story": 1})
    features = embed(tiny(architecture), story, context="all")
    kept = " " + " ".join(" ".join(story.text).split()[-room:])
    (plain,) = plain_states(tiny(architecture), [kept])
    np.testing.assert_allclose(features[2], mean_of_characters(plain, len(kept) - 11, len(kept)), atol=1e-4)
    assert features.attrs["note"].startswith("For 1 of the 3 stimuli")


@pytest.mark.parametrize("architecture", TOKENIZER_KINDS)
def test_each_word_is_the_mean_of_its_pieces(architecture, tiny, plain_states):
    text = "A two-week  trip isn't U.S. café 🙂 life."
    features = embed(tiny(architecture), ["Go.", text], level="word")
    assert list(features.word) == ["Go.", *text.split()]
    assert list(features.position) == [1, *range(1, 9)]
    (plain,) = plain_states(tiny(architecture), [text])
    bare = text.removesuffix(".").split()
    expected = [mean_of_characters(plain, text.index(w), text.index(w) + len(w)) for w in bare]
    np.testing.assert_allclose(features[1:], expected, atol=1e-4)


@pytest.mark.parametrize("architecture", ["bert", "gpt2"])
def test_a_word_leaves_out_the_punctuation_around_it(architecture, tiny, plain_states):
    text = 'He said, "Stop!" - (twice).'
    features = embed(tiny(architecture), [text], level="word")
    (plain,) = plain_states(tiny(architecture), [text])
    bare = ["He", "said", "Stop", "-", "twice"]
    expected = [mean_of_characters(plain, text.index(w), text.index(w) + len(w)) for w in bare]
    np.testing.assert_allclose(features, expected, atol=1e-4)
    assert list(features.word) == text.split()


def test_an_unspaced_sentence_gives_a_row_for_each_character_and_says_so(tiny):
    features = embed(tiny("gpt2"), ["小猫在院子里。", "他笑"], level="word")
    assert list(features.word) == ["小", "猫", "在", "院", "子", "里。", "他", "笑"]
    assert "each character counts as a word" in features.attrs["note"]
    assert "note" not in embed(tiny("gpt2"), ["小猫在院子里。"]).attrs
    assert list(embed(tiny("gpt2"), ["小猫 在 院子 里"], level="word").word) == ["小猫", "在", "院子", "里"]


def test_a_treebank_gives_its_own_words_in_the_text_as_written(tiny, plain_states, tmp_path):
    words = [("I", 2, "_"), ("do", 0, "SpaceAfter=No"), ("n't", 2, "SpaceAfter=No"), (".", 2, "_")]
    lines = [
        f"{n}\t{form}\t_\tX\tX\t_\t{head}\tdep\t_\t{misc}" for n, (form, head, misc) in enumerate(words, 1)
    ]
    (tmp_path / "one.conllu").write_text("\n".join(lines))
    features = embed(tiny("gpt2"), read_treebank(tmp_path / "one.conllu"), level="word")
    ((states, _),) = plain_states(tiny("gpt2"), ["I don't."])
    _, _, apostrophe_t, _ = states[-1]
    assert list(features.word) == ["I", "do", "n't", "."]
    np.testing.assert_allclose(features[1], states[-1, 1], atol=1e-4)  # " don" straddles two words.
    np.testing.assert_allclose(features[2], (states[-1, 1] + apostrophe_t) / 2, atol=1e-4)


def test_word_vectors_come_once_for_each_text(tiny):
    model = open_model(tiny("roberta"))
    texts = ["a b", "c", "a b", "d e f"]
    spans = [[(2 * n, 2 * n + 1) for n in range(len(text.split()))] for text in texts]
    ((indices, vectors),) = word_vectors(model, texts, spans, [0, 2])
    assert sorted(indices) == [0, 1, 2, 3]
    np.testing.assert_allclose(
        vectors, embed(model, [texts[i] for i in indices], level="word", layers=[0, 2]), atol=1e-5
    )
    assert too_long(model, ["a" + " a" * 61, "a" + " a" * 62]).tolist() == [False, True]
    assert embed(model, ["a" + " a" * 61]).tokens == 64


@pytest.mark.parametrize(
    ("architecture", "texts", "options", "message"),
    [
        ("bert", ["a"], {"layers": 4}, r"no layer 4.*0 \(the embeddings\) to 3"),
        ("bert", ["a"], {"layers": [0, -5]}, "no layer -5"),
        ("bert", ["a"], {"pooling": "men"}, 'Did you mean "mean"'),
        ("gpt2", ["a"], {"pooling": ["mean", "cls"]}, "first token has seen nothing"),
        ("mamba", ["a"], {"pooling": "cls"}, "first token has seen nothing"),
        ("bert", ["a", "a " * 63], {}, r'at most 64 tokens.*"row-2" \(65 tokens\)'),
        ("bert", ["a", " "], {}, 'empty text for "row-2"'),
        ("bert", ["a", "\u200b"], {}, 'nothing to read in "row-2"'),
        ("bert", ["a"], {"context": 1}, 'no "passage"'),
        ("bert", ["a"], {"context": -1}, "context cannot be"),
        ("bert", ["a"], {"level": "word", "pooling": "last"}, "no other pooling"),
        ("bert", ["a"], {"device": "cuda:99"}, "CUDA device"),
        ("bert", ["a"], {"device": "gpu"}, 'device cannot be "gpu"'),
    ],
)
def test_refusals_come_before_any_weights(architecture, texts, options, message, tiny, monkeypatch):
    monkeypatch.delattr("arcuate.models.transformer.Transformer.loaded")
    for function in (check_model, embed):
        with pytest.raises(InputError, match=message):
            function(tiny(architecture), texts, **options)
