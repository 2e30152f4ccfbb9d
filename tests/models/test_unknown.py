import pandas as pd
import pytest
import transformers

from arcuate import InputError, control_features, embed, finetune, probe, surprisal

THAI = "ฉันชอบกินข้าวผัด"
TRAINING = pd.DataFrame({"text": ["good food", "bad food"], "label": ["yes", "no"]})


@pytest.fixture(scope="module")
def causal(tiny, tmp_path_factory):
    """A causal model with BERT's tokenizer, which has an unknown token."""
    folder = tmp_path_factory.mktemp("causal")
    transformers.AutoModelForCausalLM.from_pretrained(tiny("gpt2", "AutoModelForCausalLM")).save_pretrained(
        folder
    )
    transformers.AutoTokenizer.from_pretrained(tiny("bert")).save_pretrained(folder)
    return folder


def tuned(model, texts, train=TRAINING):
    return finetune(model, "classify", train, stimuli=texts, steps=1, batch_size=2)


ROUTES = {
    "embed": embed,
    "words": lambda model, texts: embed(model, texts, level="word"),
    "surprisal": surprisal,
    "static": lambda model, texts: control_features(texts, "static", model),
    "untrained": lambda model, texts: control_features(texts, "untrained", model),
    "finetune": tuned,
}


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_refuses_a_stimulus_that_is_mostly_unknown(route, causal):
    with pytest.raises(InputError, match=r'most of "row-2" as the unknown token'):
        ROUTES[route](causal, ["It rains.", THAI])


@pytest.mark.parametrize("architecture", ["bert", "t5"])
@pytest.mark.parametrize("text", [f'"{THAI}!"', f"I am {THAI} ok", "🙂🙂."])
def test_known_punctuation_and_short_words_do_not_hide_it(architecture, text, tiny):
    with pytest.raises(InputError, match="unknown token"):
        embed(tiny(architecture), [text])


def test_a_smaller_share_is_reported(tiny, causal):
    texts = ["The dog ran home 🙂", "It rains today"]
    features = embed(tiny("bert"), texts)
    assert features.attrs["unknown_share"] == 1 / 8
    for note in (
        features.note,
        surprisal(causal, texts).page().notes[0],
        *tuned(causal, texts).page().notes[-2:-1],
    ):
        assert '1 of the 8 tokens (12.50%) as unknown, [UNK], in "row-1"' in note


@pytest.mark.parametrize(("architecture", "text"), [("gpt2", f"<|endoftext|>{THAI}"), ("bert", "[UNK]")])
def test_bytes_and_a_token_typed_on_purpose_are_known(architecture, text, tiny):
    assert "note" not in embed(tiny(architecture), [text]).attrs


def test_a_corpus_that_is_mostly_unknown_is_refused(tiny, tmp_path):
    with pytest.raises(InputError, match="most of the training texts"):
        tuned(tiny("bert"), None, TRAINING.assign(text=[THAI, THAI[3:]]))
    trees = [f"1\t{THAI}\t_\tX\t_\t_\t0\troot\t_\t_\n2\t{n}\t_\tX\t_\t_\t1\tdep\t_\t_\n" for n in range(5)]
    (tmp_path / "thai.conllu").write_text("\n".join(trees), encoding="utf-8")
    with pytest.raises(InputError, match="most of the test sentences"):
        probe(tiny("bert"), tmp_path / "thai.conllu")
