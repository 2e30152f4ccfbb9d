import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

from arcuate import InputError, embed, finetune, read_words, surprisal

SHORT = "“Well,” the two-week guest said, nobody's café is open. Then he left."
# The tiny models read 64 tokens.
LONG = " ".join([SHORT] * 8)


def words_of(text, **options):
    return read_words(pd.DataFrame({"word": text.split()}), **options)


def plain(folder, text, bare, *, causal, head="AutoModel"):
    """The model's output for a text, its ids, and which tokens overlap the last occurrence of `bare`."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    encoded = tokenizer(text, return_offsets_mapping=True)
    ids, offsets = (
        [tokenizer.eos_token_id] * causal + encoded.input_ids,
        [(0, 0)] * causal + encoded.offset_mapping,
    )
    with torch.no_grad():
        output = getattr(transformers, head).from_pretrained(folder).eval()(torch.tensor([ids]))[0][0]
    start = text.rindex(bare)
    return output, ids, [at for at, (a, b) in enumerate(offsets) if a < start + len(bare) and b > start]


@pytest.mark.parametrize("context", [None, 0, 3])
@pytest.mark.parametrize("architecture", ["gpt2", "bert", "roberta"])
def test_a_word_equals_plain_transformers_on_the_text_up_to_it(architecture, context, tiny):
    forms = SHORT.split()
    features = embed(tiny(architecture), words_of(SHORT), context=context)

    for at in (0, 2, 4, 6, 11):
        text = " ".join(forms[0 if context is None else max(at - context, 0) : at + 1])
        states, _, own = plain(
            tiny(architecture), text, forms[at].strip("“”,."), causal=architecture == "gpt2"
        )
        np.testing.assert_allclose(features[at], states[own].mean(0), atol=2e-5)


@pytest.mark.parametrize("architecture", ["gpt2", "bert", "t5", "mamba"])
def test_later_words_change_no_earlier_vector(architecture, tiny):
    forms = LONG.split()
    first, second = (
        embed(tiny(architecture), words_of(" ".join(own)))
        for own in (forms, [*forms[:70], *["elephants"] * 40])
    )

    np.testing.assert_allclose(first[:70], second[:70], atol=2e-5)


def test_a_masked_model_looks_ahead_only_when_asked(tiny):
    features = embed(tiny("bert"), words_of(SHORT), lookahead=True)
    states, _, own = plain(tiny("bert"), SHORT, "guest", causal=False)

    np.testing.assert_allclose(features[3], states[own].mean(0), atol=2e-5)
    assert np.isfinite(embed(tiny("bert"), words_of(LONG), lookahead=True)).all()
    with pytest.raises(InputError, match="lookahead"):
        embed(tiny("gpt2"), words_of(SHORT), lookahead=True)


def test_past_the_window_a_word_has_at_least_half_a_window_of_context(tiny):
    folder = tiny("gpt2")
    features = embed(folder, words_of(LONG))
    ids = transformers.AutoTokenizer.from_pretrained(folder)(LONG).input_ids[:-1]
    network = transformers.AutoModel.from_pretrained(folder).eval()

    with torch.no_grad():
        candidates = {kept: network(torch.tensor([[50256, *ids[-kept:]]]))[0][0, -1] for kept in range(1, 64)}
    (kept,) = [kept for kept, state in candidates.items() if np.allclose(state, features[-1], atol=2e-5)]
    assert kept > 31
    assert "at least half" in features.attrs["note"]


def test_stories_do_not_run_into_each_other_and_rows_keep_their_order(tiny):
    table = pd.concat(pd.DataFrame({"story": name, "word": SHORT.split()}) for name in "ab")
    words = read_words(table)
    features, shuffled = embed(tiny("gpt2"), words), embed(tiny("gpt2"), words.sample(frac=1, random_state=0))

    np.testing.assert_allclose(features[:12], features[12:])
    np.testing.assert_allclose(shuffled.sel(stimulus=words.index.to_numpy()), features)


def test_selected_words_keep_their_context_and_dropped_rows_are_refused(tiny):
    words = words_of(SHORT)
    chosen = embed(tiny("gpt2"), words_of(SHORT, where=["text!=guest"]), context=4)

    np.testing.assert_allclose(chosen, embed(tiny("gpt2"), words, context=4).drop_isel(stimulus=3), atol=1e-5)
    with pytest.raises(InputError, match="missing or doubled"):
        embed(tiny("gpt2"), words[words.text != "guest"])


@pytest.mark.parametrize("context", [None, 2])
def test_surprisal_equals_plain_transformers(context, tiny):
    folder, forms = tiny("gpt2", "AutoModelForCausalLM"), SHORT.split()
    found = surprisal(folder, words_of(SHORT), context=context).words

    assert list(found.word) == forms
    for at in (0, 2, 8):
        text = " ".join(forms[0 if context is None else max(at - context, 0) : at + 1])
        logits, ids, own = plain(folder, text, forms[at], causal=True, head="AutoModelForCausalLM")
        expected = -sum(logits[token - 1].log_softmax(0)[ids[token]] for token in own)
        assert found.surprisal[at] == pytest.approx(float(expected), abs=1e-3)


def test_a_word_that_static_vectors_lack_is_counted(tmp_path):
    (tmp_path / "vectors.txt").write_text("the 1 0 2\nguest 3 2 0\n")
    features = embed(tmp_path / "vectors.txt", words_of("The zzz guest."))

    assert features.values.tolist() == [[1, 0, 2], [2, 1, 1], [3, 2, 0]]
    assert "2 of the 3 words" in features.attrs["note"]


def test_a_fine_tuning_is_followed_on_words(tiny, tmp_path):
    pd.DataFrame({"sentence": ["a good day", "a bad day"] * 4, "label": [1, 0] * 4}).to_csv(
        tmp_path / "train.csv", index=False
    )
    words = words_of(SHORT)

    result = finetune(
        tiny("bert"),
        "classify",
        train=tmp_path / "train.csv",
        stimuli=words,
        steps=2,
        every=1,
        batch_size=2,
        pooling="mean",
    )

    np.testing.assert_allclose(result.features.sel(step=0).squeeze(), embed(tiny("bert"), words), atol=1e-5)


def test_running_text_at_each_checkpoint(tiny, tmp_path):
    folders = [tiny("gpt2", "AutoModelForCausalLM", initializer_range=width) for width in (0.1, 0.3)]
    for step, folder in enumerate(folders):
        shutil.copytree(folder, tmp_path / f"checkpoint-{step}")
    words = words_of(SHORT)
    vectors, surprisals = embed(tmp_path, words, start_token=True), surprisal(tmp_path, words)
    for step, folder in enumerate(folders):
        np.testing.assert_allclose(vectors.sel(step=step), embed(folder, words), atol=1e-5)
        own = surprisals.words[surprisals.words.step == step]
        np.testing.assert_allclose(own.surprisal, surprisal(folder, words).words.surprisal, rtol=1e-5)
    assert "step 1" in surprisals.page().title


@pytest.mark.parametrize("function", [embed, surprisal])
def test_running_text_is_no_message(function, tiny):
    with pytest.raises(InputError, match="read as running text"):
        function(tiny("gpt2"), words_of(SHORT), chat_template=True)
