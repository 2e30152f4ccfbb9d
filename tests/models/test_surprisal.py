import numpy as np
import pandas as pd
import pytest
import torch
import transformers

from arcuate import InputError, embed, surprisal
from arcuate.models import controls

TEXTS = ["The tugboat  sank.", "Go", "The tugboat isn't a café 🙂.", "The dog", "Go"]
CAUSAL = "AutoModelForCausalLM"


def plain_pieces(folder, text, start):
    """The surprisal of each token after the first, from plain transformers."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = torch.tensor([tokenizer.bos_token_id] * start + tokenizer(text).input_ids)
    with torch.no_grad():
        logits = transformers.AutoModelForCausalLM.from_pretrained(folder)(ids[None]).logits[0]
    return torch.nn.functional.cross_entropy(logits[:-1], ids[1:], reduction="none").numpy()


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "phi"])
def test_a_word_is_the_sum_of_its_pieces_after_the_start_token(architecture, tiny, monkeypatch):
    monkeypatch.setattr("arcuate.models.token_scores.LOGIT_ROWS", 5)
    folder = tiny(architecture, CAUSAL)
    result = surprisal(folder, TEXTS)
    assert list(result.sentences.text) == TEXTS
    assert result.sentences.surprisal[2] == pytest.approx(
        plain_pieces(folder, TEXTS[2], True).sum(), rel=1e-5
    )
    the, tug, boat, space, sank, stop = plain_pieces(folder, TEXTS[0], True)
    first = result.words[result.words.stimulus == "row-1"]
    assert list(first.word) == ["The", "tugboat", "sank."]
    np.testing.assert_allclose(first.surprisal, [the, tug + boat, space + sank + stop], rtol=1e-5)
    np.testing.assert_allclose(result.words.groupby("stimulus").surprisal.sum(), result.sentences.surprisal)


def test_without_a_start_token_the_first_word_is_missing_not_zero(tiny):
    result = surprisal(tiny("gpt2", CAUSAL), ["Tugboats sank", "Go"], start_token=False, unit="bits")
    pieces = plain_pieces(tiny("gpt2", CAUSAL), "Tugboats sank", False) / np.log(2)
    np.testing.assert_allclose(result.words.surprisal, [np.nan, pieces[-1], np.nan], rtol=1e-5)
    np.testing.assert_allclose(result.sentences.surprisal, [pieces.sum(), np.nan], rtol=1e-5)


def test_a_start_token_that_the_tokenizer_adds_is_not_doubled(tiny, tmp_path):
    folder = tiny("llama", CAUSAL)
    transformers.AutoModelForCausalLM.from_pretrained(folder).save_pretrained(tmp_path)
    adding = transformers.AutoTokenizer.from_pretrained(folder, add_bos_token=True, add_eos_token=True)
    adding.save_pretrained(tmp_path)
    assert embed(tmp_path, ["Go"]).tokens == 3
    pd.testing.assert_frame_equal(surprisal(tmp_path, TEXTS).words, surprisal(folder, TEXTS).words)


def test_context_conditions_a_sentence_but_is_not_counted(tiny):
    passage = pd.DataFrame({"text": ["Rain fell.", "It was cold."], "passage": "a"})
    found = surprisal(tiny("gpt2", CAUSAL), passage, context="all").sentences.surprisal
    pieces = plain_pieces(tiny("gpt2", CAUSAL), "Rain fell. It was cold.", True)
    np.testing.assert_allclose(found, [pieces[:3].sum(), pieces[3:].sum()], rtol=1e-5)


def test_gpt2_agrees_with_the_published_values(real_data):
    (path,) = (real_data / "brain" / "frank-erp").glob("*.csv")
    published = pd.read_csv(path, keep_default_na=False).query("sent_id <= 20")
    texts = published.drop_duplicates("sent_id").set_index("sent_id").sentence.rename(str)
    words = surprisal("openai-community/gpt2", texts, start_token=False).words.set_index(
        ["stimulus", "position"]
    )
    ours = words.loc[list(zip(published.sent_id.astype(str), published.context_length + 1, strict=True))]
    bare = ours.word.str.isalpha().to_numpy()  # Theirs leave out a word's punctuation.
    assert bare.sum() > 50
    np.testing.assert_allclose(ours.surprisal[bare], published.s_GPT2[bare].astype(float), atol=1e-3)


def test_the_command_saves_both_tables_and_states_its_rules(tiny, command, tmp_path):
    (tmp_path / "stimuli.txt").write_text("=A1 and <b>x</b>\nRain fell.\n")
    arguments = ["surprisal", "--stimuli", tmp_path / "stimuli.txt", "--out", tmp_path / "out", "--model"]
    shown = " ".join(command(*arguments, tiny("gpt2", CAUSAL)).out.split())
    assert "nats" in shown
    assert "start token, <|endoftext|>" in shown
    assert [len(pd.read_csv(tmp_path / "out" / f"{name}.csv")) for name in ("words", "sentences")] == [5, 2]
    refused = command(*arguments, tiny("t5"))
    assert refused.status == 2
    assert "gives no surprisal" in refused.err


@pytest.mark.parametrize("architecture", ["bert", "gpt2", "t5"])
def test_the_untrained_control_follows_its_seed_and_reads_no_weights(architecture, tiny, monkeypatch):
    monkeypatch.delattr("arcuate.models.transformer.Transformer.loaded")
    folder = tiny(architecture)
    state = torch.get_rng_state()
    first, again, other = (
        controls.untrained_features(folder, TEXTS, layer=2, seed=seed) for seed in (1, 1, 2)
    )
    assert first.dims == ("stimulus", "unit")
    assert first.identical(again)
    assert np.abs(first - other).max() > 0.01
    assert torch.equal(torch.get_rng_state(), state)


def test_the_token_table_control_knows_words_but_not_their_order(tiny, tmp_path):
    features = controls.token_table_features(tiny("bert"), ["dog bites man", "man bites dog"])
    table = (
        transformers.AutoModel.from_pretrained(tiny("bert"))
        .embeddings.word_embeddings.weight.detach()
        .numpy()
    )
    ids = transformers.AutoTokenizer.from_pretrained(tiny("bert")).convert_tokens_to_ids(
        ["dog", "bites", "man"]
    )
    np.testing.assert_allclose(features, [table[ids].mean(0)] * 2, atol=1e-6)
    (tmp_path / "glove.txt").write_text("dog 1 2")
    with pytest.raises(InputError, match="needs a transformer"):
        controls.token_table_features(tmp_path / "glove.txt", ["dog"])


def test_the_surprisal_control_borrows_a_causal_model_where_it_must(tiny, monkeypatch):
    monkeypatch.setattr(controls, "SURPRISAL_MODEL", tiny("gpt2", CAUSAL))
    total = plain_pieces(tiny("gpt2", CAUSAL), "The dog", True).sum()
    np.testing.assert_allclose(
        controls.surprisal_features(tiny("bert"), ["The dog"]), [[total, total / 2]], rtol=1e-5
    )
    assert "llama" in controls.surprisal_features(tiny("llama", CAUSAL), ["The dog"]).model.item()


def test_a_model_with_berts_tokenizer_starts_from_cls(tiny, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny("bert"))
    network = transformers.AutoModelForCausalLM.from_pretrained(tiny("gpt2", CAUSAL))
    network.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    ids = torch.tensor(tokenizer("我 的 大 学").input_ids[:-1])
    with torch.no_grad():
        expected = torch.nn.functional.cross_entropy(
            network(ids[None]).logits[0, :-1], ids[1:], reduction="none"
        )

    for text in ("我 的 大 学", "我的大学。"):
        result = surprisal(tmp_path, [text])
        np.testing.assert_allclose(result.words.surprisal[:3], expected[:3], rtol=1e-4)
        assert result.provenance["start_token"] == "[CLS]"


def test_a_start_token_without_an_embedding_is_refused_with_a_way_out(tiny):
    folder, texts = tiny("gpt2", CAUSAL, vocab_size=50256), ["Die Katze schläft.", "Es regnet."]
    with pytest.raises(InputError, match=r"no embedding for its tokenizer's start token.*start_token=False"):
        surprisal(folder, texts)
    expected = [plain_pieces(folder, text, False).sum() for text in texts]
    np.testing.assert_allclose(
        surprisal(folder, texts, start_token=False).sentences.surprisal, expected, 1e-5
    )
    np.testing.assert_allclose(controls.surprisal_features(folder, texts)[:, 0], expected, rtol=1e-5)


@pytest.mark.parametrize(("text", "n_words"), [("小猫在院子里追蝴蝶。", 9), ("これはわたしのねこです。", 11)])
def test_an_unspaced_sentence_is_scored_by_character(text, n_words, tiny):
    result = surprisal(tiny("gpt2", CAUSAL), [text])
    total = plain_pieces(tiny("gpt2", CAUSAL), text, True).sum()
    assert (len(result.words), result.sentences.words.item()) == (n_words, n_words)
    assert result.words.surprisal.sum() == pytest.approx(total, rel=1e-5)
    assert result.sentences.mean_surprisal.item() == pytest.approx(total / n_words, rel=1e-5)
    assert "no spaces" in result.page().notes[0]
