import runpy
from pathlib import Path

import pytest
import torch
import transformers

FAMILIES = runpy.run_path(str(Path(__file__).parent / "families.py"))
SIZES = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 24}
WORDPIECE, BYTES, SENTENCEPIECE = (
    "google/bert_uncased_L-2_H-128_A-2",
    "openai-community/gpt2",
    "google-t5/t5-small",
)
ROBERTA = "FacebookAI/roberta-base"
# For each architecture: a real tokenizer, and the settings of a tiny random model.
TINY = {
    "bert": (WORDPIECE, SIZES | {"max_position_embeddings": 64}),
    "roberta": (ROBERTA, SIZES | {"max_position_embeddings": 66, "type_vocab_size": 1}),
    "xlm-roberta": (ROBERTA, SIZES | {"max_position_embeddings": 66, "type_vocab_size": 1}),
    "distilbert": (WORDPIECE, {"dim": 16, "n_layers": 3, "n_heads": 4, "hidden_dim": 24}),
    "gpt2": (BYTES, {"n_embd": 16, "n_layer": 3, "n_head": 4, "n_positions": 64}),
    "gpt_neox": (BYTES, SIZES | {"num_attention_heads": 2}),
    "llama": (BYTES, SIZES | {"num_key_value_heads": 2}),
    "modernbert": (
        WORDPIECE,
        SIZES | {"local_attention": 4, "pad_token_id": 0, "classifier_pooling": "mean"},
    ),
    "t5": (SENTENCEPIECE, {"d_model": 16, "num_layers": 3, "num_heads": 4, "d_kv": 4, "d_ff": 24}),
    "mistral": (BYTES, SIZES | {"num_key_value_heads": 2, "sliding_window": 4}),
    "phi": (BYTES, SIZES | {"pad_token_id": None}),
    "mamba": (BYTES, {"hidden_size": 16, "num_hidden_layers": 3, "state_size": 4}),
    "convbert": (WORDPIECE, SIZES | {"embedding_size": 16}),
    "bart": (ROBERTA, {"d_model": 16, "encoder_layers": 3, "decoder_layers": 1, "encoder_ffn_dim": 24}),
}


def plain_tokenizer(name):
    # This one's files do not say that it lowercases, and transformers 5.0 does not assume it.
    return transformers.AutoTokenizer.from_pretrained(
        name, **({"do_lower_case": True} if name == WORDPIECE else {})
    )


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Gives the folder of a tiny random model of an architecture, with the head and settings asked for."""
    folders, tokenizers = {}, {}

    def build(architecture, head="AutoModel", **settings):
        key = (architecture, head, *settings.items())
        if key not in folders:
            name, sizes = TINY[architecture]
            if name not in tokenizers:
                tokenizers[name] = plain_tokenizer(name)
            # Wide weights, so that a token that attends to the wrong ones changes visibly.
            sizes = sizes | {"vocab_size": len(tokenizers[name]), "initializer_range": 0.2} | settings
            torch.manual_seed(0)
            network = getattr(transformers, head).from_config(
                transformers.AutoConfig.for_model(architecture, **sizes)
            )
            folders[key] = tmp_path_factory.mktemp(architecture)
            network.save_pretrained(folders[key])
            tokenizers[name].save_pretrained(folders[key])
        return folders[key]

    return build


@pytest.fixture
def saved(tmp_path_factory):
    """Gives the folder, the network and the tokenizer of a new tiny model of any family. It needs no download."""

    def build(family, head="AutoModel", *, frame="$A", folder=None, **changes):
        network, tokenizer = (
            FAMILIES["tiny_network"](family, head, **changes),
            FAMILIES["tiny_tokenizer"](frame),
        )
        folder = folder or tmp_path_factory.mktemp(family)
        network.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder, network, tokenizer

    return build


@pytest.fixture(scope="session")
def vocabulary(tmp_path_factory):
    """A folder with the tokenizer of `saved` alone. Beside Qwen's weights, transformers takes any for Qwen's."""
    folder = tmp_path_factory.mktemp("vocabulary")
    FAMILIES["tiny_tokenizer"]().save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def plain_states():
    """Gives each text's states (layers, tokens, units) and offsets from plain transformers, one at a time."""

    def run(model, texts):
        tokenizer = plain_tokenizer(model)
        network = transformers.AutoModel.from_pretrained(model, dtype=torch.float32).eval()
        if network.config.is_encoder_decoder:
            network = network.get_encoder()
        results = []
        for text in texts:
            encoded = tokenizer(text, return_tensors="pt", return_offsets_mapping=True)
            with torch.no_grad():
                output = network(input_ids=encoded.input_ids, output_hidden_states=True)
            states = torch.cat([*output.hidden_states[:-1], output.last_hidden_state])
            results.append((states.numpy(), encoded.offset_mapping[0].numpy()))
        return results

    return run
