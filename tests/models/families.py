"""Tiny random models of any family, made by shrinking transformers' default configuration of it."""

import pytest
import tokenizers
import torch
import transformers

N_LAYERS, N_UNITS, N_TOKENS = 3, 32, 128
WORDS = [
    "the",
    "a",
    "dog",
    "cat",
    "bird",
    "chased",
    "saw",
    "and",
    "then",
    "ran",
    "up",
    "tall",
    "tree",
    "user",
]
SPECIAL = ["<pad>", "<s>", "</s>", "<unk>", "<mask>", "<cls>"]

#: Each size, with the names that configurations have for it.
SIZES = [
    (N_LAYERS, "num_hidden_layers num_layers n_layer n_layers encoder_layers"),
    (1, "decoder_layers num_decoder_layers depth n_groups n_group topk_group mamba_n_groups first_k_dense_replace"),
    (N_UNITS, "hidden_size d_model n_embd dim emb_dim word_embed_proj_dim attention_hidden_size lru_width"),
    (N_UNITS, "embed_dim embedding_size pooler_hidden_size out_hidden_size true_hidden_size"),
    (48, "intermediate_size ffn_dim d_ff d_inner hidden_dim encoder_ffn_dim decoder_ffn_dim dff"),
    (16, "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size intermediate_size_mlp"),
    (4, "num_attention_heads n_head n_heads num_heads encoder_attention_heads decoder_attention_heads"),
    (2, "num_key_value_heads num_experts_per_tok linear_num_key_heads linear_num_value_heads"),
    (4, "num_experts num_local_experts n_routed_experts state_size mamba_d_state rotary_dim"),
    (8, "head_dim d_kv d_head global_head_dim linear_key_head_dim linear_value_head_dim v_head_dim"),
    (8, "hidden_size_per_layer_input laurel_rank kv_lora_rank q_lora_rank chunk_size mamba_chunk_size"),
    (4, "qk_rope_head_dim qk_nope_head_dim sliding_window window_size local_attention attention_window"),
    (N_TOKENS, "vocab_size vocab_size_per_layer_input entity_vocab_size"),
    (0, "pad_token_id num_kv_shared_layers"),
    (1, "bos_token_id"),
    (2, "eos_token_id"),
    # Wide weights, so that a token that attends to the wrong ones changes visibly.
    (0.2, "initializer_range init_std"),
]  # fmt: skip
SMALL = {name: size for size, names in SIZES for name in names.split()}
_LATENT = {"num_key_value_heads": 4, "head_dim": 4}
_ROTARY = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}}
_SLIDING = {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 2}
_CAPPING = {"attn_implementation": "eager"}  # The fused one ignores a cap on the scores.
_MIXED = {"layer_types": ["sliding_attention", "full_attention", "sliding_attention"]}
_GEMMA4 = {
    "layer_types": ["sliding_attention", "full_attention", "full_attention"],
    "num_kv_shared_layers": 1,
}
#: What some families need besides, or what their real checkpoints have and their defaults lack.
CHANGES = {
    "deepseek_v3": _LATENT,
    "gemma2": {"attn_logit_softcapping": 0.5, "final_logit_softcapping": 2.0} | _CAPPING,
    "gemma3_text": _MIXED,
    "gemma3": {"text_config": _MIXED},
    "gemma3n_text": _MIXED | {"num_kv_shared_layers": 1},
    "gemma4_text": _GEMMA4 | {"use_bidirectional_attention": "vision", "final_logit_softcapping": 2.0},
    "gemma4": {"text_config": _GEMMA4 | {"final_logit_softcapping": 2.0}},
    "gpt_neo": {"attention_types": [[["global", "local", "global"], 1]]},
    "granite": {"logits_scaling": 4.0},
    "mamba2": {"num_heads": 8},
    "ministral": _MIXED | {"head_dim": 8},
    "mixtral": {"sliding_window": 4},
    "olmo3": _MIXED,
    "olmoe": {"sliding_window": 4},
    "opt": {"word_embed_proj_dim": N_UNITS // 2, "do_layer_norm_before": False},
    "qwen2": _SLIDING,
    "qwen2_moe": _SLIDING,
    "qwen3": _SLIDING,
    "qwen3_moe": _SLIDING,
    "qwen2_vl": {"text_config": _ROTARY},
    "qwen2_5_vl": {"text_config": _ROTARY},
}


def shrunk(config):
    """The settings that make a configuration tiny, and those within it."""
    settings = {name: SMALL[name] for name, value in config.to_dict().items() if name in SMALL and value}
    settings["pad_token_id"] = 0
    for name in config.sub_configs:
        if (inner := getattr(config, name, None)) is not None:
            settings[name] = shrunk(inner) | {"model_type": inner.model_type}
    return settings


def merged(settings, changes):
    inner = {
        name: merged(settings[name], value)
        for name, value in changes.items()
        if isinstance(settings.get(name), dict) and value
    }
    return settings | changes | inner


def tiny_network(model_type, head="AutoModel", seed=0, **changes):
    if model_type not in transformers.CONFIG_MAPPING:
        pytest.skip(f"transformers {transformers.__version__} has no {model_type}")
    settings = shrunk(transformers.AutoConfig.for_model(model_type))
    settings = merged(merged(settings, CHANGES.get(model_type, {})), changes)
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(model_type, **settings)
    network = getattr(transformers, head).from_config(config).eval()
    if model_type == "gemma3n_text":
        network._checkpoint_conversion_mapping = {}  # With it, transformers 5.0 saves a weight under a wrong name.
    return network


def tiny_tokenizer(frame="$A", **settings):
    """A token for each of `WORDS`. `frame` says where it adds special ones."""
    vocabulary = {token: number for number, token in enumerate([*SPECIAL, *WORDS, "."])}
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="<unk>"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    core.post_processor = tokenizers.processors.TemplateProcessing(
        frame, frame.replace("$A", "$A </s> $B"), [(token, vocabulary[token]) for token in SPECIAL]
    )
    roles = dict(zip(["pad", "bos", "eos", "unk", "mask", "cls"], SPECIAL, strict=True))
    named = {f"{role}_token": token for role, token in roles.items()}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, **named | settings)
