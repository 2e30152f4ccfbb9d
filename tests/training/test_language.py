from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcuate import InputError
from arcuate.analyses.finetune import finetune, preview_task
from arcuate.data.text.corpus import Excerpt, Line
from arcuate.models.opening import open_model
from arcuate.training import language
from arcuate.training.segments import make_pairs, mask


@pytest.fixture(scope="module")
def bert(tiny):
    return open_model(tiny("bert", "AutoModelForPreTraining", max_position_embeddings=256))


def segments_of(model, example):
    """The pieces of A and of B, with the masking undone."""
    ids = np.array(example.tokens.ids)
    ids[example.target.positions] = example.target.labels
    text = " ".join(model.tokenizer.convert_ids_to_tokens(ids.tolist()))
    assert text.startswith("[CLS] ")
    first, second, rest = text.removeprefix("[CLS] ").split("[SEP]")
    assert rest == ""
    return first.split(), second.split()


def words_of(pieces):
    return " ".join(pieces).replace(" ##", "").split()


@pytest.mark.parametrize("unit", ["words", "pieces"])
@pytest.mark.parametrize("name", ["lm-scrambled", "lm-scrambled-para"])
def test_scrambling_keeps_the_pieces_and_changes_their_order(name, unit, bert, examples_of):
    _, plain = examples_of(bert, "lm", 128)
    _, scrambled = examples_of(bert, name, 128, scramble=unit)
    changed, kept_words, kept_sentences = [], [], []
    for before, after in zip(plain, scrambled, strict=True):
        for original, shuffled in zip(segments_of(bert, before), segments_of(bert, after), strict=True):
            assert Counter(original) == Counter(shuffled)
            changed.append(original != shuffled)
            if not original[0].startswith("##"):  # A cut may leave half a word, which joins another.
                kept_words.append(Counter(words_of(original)) == Counter(words_of(shuffled)))
            ends = [index + 1 for index, piece in enumerate(original) if piece == "."]
            sentences = zip(np.split(original, ends), np.split(shuffled, ends), strict=True)
            kept_sentences.append(all(sorted(a) == sorted(b) for a, b in sentences))
    assert np.mean(changed) > 0.95
    assert all(kept_words) == (unit == "words")
    assert all(kept_sentences) == (name == "lm-scrambled")


def test_masking_has_its_stated_rates():
    rng, ids, vocabulary = np.random.default_rng(0), np.arange(100), np.arange(1000, 2000)
    draws = [mask(ids, -1, vocabulary, rng) for _ in range(2000)]
    assert {len(positions) for _, positions in draws} == {15}
    chosen = np.concatenate([masked[positions] for masked, positions in draws])
    shares = [np.mean(chosen == -1), np.mean(chosen >= 1000), np.mean((chosen >= 0) & (chosen < 100))]
    assert shares == pytest.approx([0.8, 0.1, 0.1], abs=0.01)
    assert np.bincount(np.concatenate([positions for _, positions in draws])) / 2000 == pytest.approx(
        0.15, abs=0.03
    )


@given(st.integers(1, 400))
def test_masking_takes_one_to_twenty_pieces_and_leaves_the_rest(length):
    ids = np.arange(length)
    masked, positions = mask(ids, -1, np.arange(1000, 2000), np.random.default_rng(length))
    assert len(set(positions)) == np.clip(round(0.15 * length), 1, 20)
    np.testing.assert_array_equal(np.delete(masked, positions), np.delete(ids, positions))


def test_half_of_the_second_segments_follow_and_half_are_from_another_document(bert):
    sections = [Excerpt((0, d), [Line(f"{d} {n} is here.") for n in range(100)]) for d in range(40)]
    pairs = make_pairs(bert, sections, 30, np.random.default_rng(0))
    for pair in pairs:
        (document, last), (other, first) = (
            one.line.text.split()[:2] for one in (pair.first[-1], pair.second[0])
        )
        assert (document == other) == pair.is_next
        assert not pair.is_next or int(first) == int(last) + 1
    assert np.mean([pair.is_next for pair in pairs]) == pytest.approx(0.5, abs=0.05)
    short = [sum(len(one.ids) for one in pair.first + pair.second) < 30 for pair in pairs if not pair.is_next]
    assert 0.05 < np.mean(short) < 0.25  # One in ten, and those at the end of a section.


@pytest.mark.parametrize("architecture", ["bert", "roberta"])
def test_pos_labels_are_the_masked_words_tags(architecture, tiny, examples_of, lexicon, data):
    model = open_model(tiny(architecture, "AutoModelForMaskedLM"))
    pieces = {word: model.tokenizer(f" {word}", add_special_tokens=False).input_ids for word in lexicon}
    tag_of = {piece: lexicon[word][0] for word in lexicon for piece in pieces[word]}
    assert max(map(len, pieces.values())) > 1
    task, tagged = examples_of(model, "lm-pos")
    # The same seed and corpus, as a plain language task, tell which pieces were masked.
    plain = language.LanguageModelling("lm", 40)
    corpus = language.open_corpus(data["lm-pos"], "train")
    for tags, words in zip(tagged, plain.examples(model, corpus, np.random.default_rng(0)), strict=True):
        assert tags.tokens == words.tokens
        assert [task.tags[n] for n in tags.target.labels] == [tag_of[n] for n in words.target.labels]


def test_only_the_text_that_is_used_is_tagged(bert, data, lexicon, monkeypatch):
    tagged = []

    class LexiconTagger:
        def __init__(self, pipeline):
            self.tags = {tag for tag, _ in lexicon.values()}

        def tag(self, texts):
            tagged.extend(texts)
            return [Line(text, [(0, len(text))], ["NN"]) for text in texts]

    monkeypatch.setattr(language, "Tagger", LexiconTagger)
    assert preview_task(bert, "lm-pos", data["lm"], 2, max_length=40).target.str.startswith("NN").all()
    assert 4 <= len(tagged) < 20


def test_plain_text_gets_the_tags_of_spacys_whole_pipeline():
    whole, text = pytest.importorskip("en_core_web_sm").load(), "She didn't see the old house."
    (line,) = language.Tagger("en_core_web_sm").tag([text])
    words = [(line.text[slice(*span)], tag) for span, tag in zip(line.spans, line.tags, strict=True)]
    assert words == [(word.text, word.tag_) for word in whole(text)]


def test_a_corpus_too_small_for_the_run_is_refused(bert, data):
    with pytest.raises(InputError, match=r"too small: it gives about 1\d\d training examples.*needs 8,000"):
        finetune(bert, "lm", data["lm"])


def test_the_held_out_end_of_a_corpus_is_not_trained_on(bert, data):
    train, held_out = language.LanguageModelling("lm", 40).read(bert, data["lm"], None, 1)
    assert [*train.numbers, *held_out.numbers] == list(range(sum(train.sizes)))
    assert len(held_out.numbers) > 0


def test_an_ablation_rewrites_what_the_model_reads_and_is_named_in_the_methods(bert, data):
    class OneWord(language.LanguageModelling):
        def rewrite(self, sentence, rng):
            return "the " * len(sentence.split()) if rng.random() < 0.8 else ""

    task = OneWord("one-word")
    examples = preview_task(bert, task, data["lm"], max_length=24)
    assert set(" ".join(examples.target.str.partition("(")[0]).split()) == {"the"}
    assert examples.input.str.split().str.len().max() == 24
    assert task.max_length == 128
    result = finetune(bert, task, data["lm"], steps=1, batch_size=2, max_dev=2, max_length=24)
    assert "at most 24 tokens" in result.page().methods
    assert "rewritten by OneWord" in result.page().methods
