"""Properties that any language model has, over tiny random models of many families."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from safetensors.torch import save_file

from arcuate import InputError, embed, finetune, surprisal
from arcuate.models.opening import open_model
from arcuate.models.tokenizing import tokenize
from arcuate.training.heads import sequence_logits, with_sequence_head
from arcuate.training.task import Example

PACKED = """
    gpt2 gpt_neox llama mistral ministral ministral3 mixtral qwen2 qwen3 qwen3_moe olmo olmo2 olmo3 gemma gemma2
    gemma3_text gemma4_text
"""
PADDED = """
    gpt_neo gptj opt bloom falcon mpt phi phi3 granite cohere starcoder2 smollm3 gpt_oss deepseek_v3 llama4_text lfm2
    qwen2_moe olmoe qwen3_5_text qwen4_text gemma3n_text mamba falcon_mamba mamba2 rwkv
"""
#: By the class that their checkpoints are saved from.
FAMILIES = {
    "AutoModelForCausalLM": PACKED + PADDED,
    "AutoModelForImageTextToText": "gemma3 gemma4 mistral3 llava qwen2_vl qwen3_5 llama4",
    "AutoModelForMaskedLM": "bert roberta xlm-roberta distilbert albert electra deberta-v2 mpnet modernbert convbert",
    "AutoModelForSeq2SeqLM": "t5 mt5 bart m2m_100 t5gemma t5gemma2",
    "AutoModel": "xlnet",
}
HEADS = {family: head for head, names in FAMILIES.items() for family in names.split()}
CAUSAL = [family for family, head in HEADS.items() if head.endswith(("CausalLM", "TextToText"))]

# "chased" is the third word of the first three. The first two differ before it, and the first and third after it.
TEXTS = [
    "the dog chased the cat and then ran up a tall tree",
    "a bird chased the cat and then ran up a tall tree",
    "the dog chased a bird",
    "the dog",
    "a cat saw the dog and then ran up a tree",
]
LABELLED = pd.DataFrame({"text": TEXTS, "label": list("ababa")})


def is_close(actual, expected):
    """For each vector."""
    return np.linalg.norm(np.asarray(actual) - expected, axis=-1) < 1e-4 * np.linalg.norm(expected, axis=-1)


def plain_surprisal(network, tokenizer, text):
    ids = torch.tensor([tokenizer.bos_token_id, *tokenizer(text).input_ids])
    with torch.no_grad():
        logits = network(input_ids=ids[None], use_cache=False).logits[0]
    return torch.nn.functional.cross_entropy(logits[:-1], ids[1:], reduction="none").numpy()


@pytest.mark.parametrize("family", HEADS)
def test_layers_context_and_surprisal(family, saved, vocabulary, monkeypatch):
    folder, network, tokenizer = saved(family, HEADS[family])
    model = open_model(folder, tokenizer=vocabulary)
    words = embed(model, TEXTS, layers="all", level="word")
    first, other_past, other_future = words.values[:, words.position == 3][:, :3].transpose(1, 0, 2)

    assert is_close(other_past, first).tolist() == [True, False, False, False], (
        "only layer 0 knows no context"
    )
    sees_future = family not in CAUSAL
    assert (~is_close(other_future, first)).tolist() == [False, *[sees_future] * 3]
    assert model.causal == (family in CAUSAL)
    assert model.packs or family not in [*PACKED.split(), "gemma3", "gemma4", "mistral3"]

    # The caller's own network is not packed, and here it reads one text, with no padding.
    for row in (0, 3):
        alone = embed((network, tokenizer), [TEXTS[row]], layers="all", level="word")
        assert is_close(words.values[:, words.sentence == f"row-{row + 1}"], alone.values).all()

    ids = torch.tensor([tokenizer(TEXTS[0]).input_ids])
    with torch.no_grad():
        body = network.get_encoder() if network.config.is_encoder_decoder else network.base_model
        output = body(input_ids=ids, use_cache=False, output_hidden_states=True)
    last = output.get("last_hidden_state", output.hidden_states[-1])[0].numpy()
    assert is_close(embed(model, TEXTS, level="word")[: len(last)], last).all()

    if family in CAUSAL:
        monkeypatch.setattr("arcuate.models.token_scores.LOGIT_ROWS", 7)
        expected = np.concatenate([plain_surprisal(network, tokenizer, text) for text in TEXTS])
        np.testing.assert_allclose(surprisal(model, TEXTS).words.surprisal, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("family", ["mamba", "mamba2", "falcon_mamba", "rwkv"])
def test_a_recurrent_models_layer_is_the_output_of_that_block(family, saved):
    folder, network, tokenizer = saved(family, "AutoModelForCausalLM")
    blocks = next(module for module in network.modules() if isinstance(module, torch.nn.ModuleList))
    outputs = []
    for module in [network.get_input_embeddings(), *blocks[:2]]:
        module.register_forward_hook(lambda _, __, out: outputs.append(out[0] if type(out) is tuple else out))
    with torch.no_grad():
        network(torch.tensor([tokenizer(TEXTS[2]).input_ids]))
    assert is_close(
        embed(folder, TEXTS[2:3], layers=[0, 1, 2], level="word"), torch.cat(outputs).numpy()
    ).all()


def test_xlnets_cls_is_its_last_token(saved):
    folder, network, tokenizer = saved("xlnet", frame="$A </s> <cls>")
    with torch.no_grad():
        expected = [network(torch.tensor([tokenizer(text).input_ids]))[0][0, -1] for text in TEXTS]
    assert is_close(embed(folder, TEXTS, pooling="cls"), np.stack(expected)).all()


def test_a_narrow_last_layer_keeps_its_correlations_beside_the_others(saved):
    folder, *_ = saved("opt", "AutoModelForCausalLM")
    alone, every = embed(folder, TEXTS), embed(folder, TEXTS, layers="all")
    assert (alone.sizes["unit"], every.sizes["unit"]) == (16, 32)
    np.testing.assert_allclose(np.corrcoef(every[-1]), np.corrcoef(alone), atol=1e-6)
    assert "repeated" in every.attrs["note"]
    with pytest.raises(InputError, match="24 to 32 units"):
        embed(saved("opt", word_embed_proj_dim=24)[0], TEXTS, layers="all")


@pytest.mark.parametrize(
    ("family", "window"),
    [
        ("qwen2_moe", {"use_sliding_window": False}),
        ("olmoe", {"sliding_window": None}),
        *[(family, {"sliding_window": 4}) for family in ("llama", "olmo2", "gemma")],
    ],
)
def test_a_window_is_followed_only_where_transformers_follows_it(family, window, saved):
    folder, network, tokenizer = saved(family, **window)
    assert open_model(folder).packs
    with torch.no_grad():
        expected = network(torch.tensor([tokenizer(TEXTS[0]).input_ids]))[0][0].numpy()
    assert is_close(embed(folder, TEXTS, level="word")[: len(expected)], expected).all()


@pytest.mark.parametrize("family", ["gemma3_text", "gemma4_text"])
def test_a_gemma_that_looks_both_ways_is_not_causal(family, saved):
    folder, *_ = saved(family, use_bidirectional_attention=True if family == "gemma3_text" else "all")
    together = embed(folder, TEXTS, level="word")
    assert not is_close(together[2], together[26].values)
    assert is_close(embed(folder, TEXTS[2:3], level="word")[2], together[26].values)
    with pytest.raises(InputError, match="gives no surprisal"):
        surprisal(folder, TEXTS)


def test_the_whole_gemma_3n_is_read_as_its_model_of_text(saved, tmp_path):
    folder, network, tokenizer = saved("gemma3n_text", "AutoModelForCausalLM")
    weights = {f"model.language_model.{name}": one for name, one in network.model.state_dict().items()}
    save_file(weights | {"model.vision_tower.unused": torch.zeros(1)}, tmp_path / "model.safetensors")
    transformers.Gemma3nConfig(text_config=network.config.to_dict()).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    np.testing.assert_array_equal(embed(tmp_path, TEXTS, layers="all"), embed(folder, TEXTS, layers="all"))
    pd.testing.assert_frame_equal(surprisal(tmp_path, TEXTS).words, surprisal(folder, TEXTS).words)


def test_a_model_that_pools_its_tokens_is_refused_at_those_layers(saved):
    folder, *_ = saved("funnel", block_sizes=[1, 1], architectures=["FunnelModel"])
    with pytest.raises(InputError, match="does not give a state for each token"):
        embed(folder, TEXTS, layers="all")


@pytest.mark.parametrize(
    "family",
    ["gemma3", "gemma4", "mistral3", "llava", "llama4", "qwen3_5", "gemma2", "opt", "rwkv", "t5gemma"],
)
def test_fine_tuning_starts_from_the_same_vectors_and_learns(family, saved, vocabulary, tmp_path):
    model = open_model(saved(family, HEADS[family])[0], tokenizer=vocabulary)
    (tmp_path / "corpus.txt").write_text(" . ".join(TEXTS * 200))
    tasks = {"classify": LABELLED} | ({"lm": tmp_path / "corpus.txt"} if family in CAUSAL else {})
    for task, train in tasks.items():
        options = {
            "steps": 3,
            "batch_size": 5,
            "max_length": 16,
            "learning_rate": 1e-3,
            "warmup": 0,
            "max_dev": 2,
        }
        result = finetune(model, task, train, stimuli=TEXTS, precision="float32", **options)
        assert is_close(result.features[0], embed(model, TEXTS).values).all()
        assert result.curves.loss.iloc[-1] < result.curves.loss.iloc[0]


def test_xlnets_classifier_never_reads_padding(saved):
    model = with_sequence_head(open_model(saved("xlnet", frame="$A </s> <cls>")[0]), ["a", "b"])
    examples = [Example(one.tokens, 0) for one in tokenize(model, TEXTS)]
    alone = [model.network(torch.tensor([example.tokens.ids])).logits for example in examples]
    torch.testing.assert_close(sequence_logits(model, examples), torch.cat(alone))
