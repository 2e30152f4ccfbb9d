"""What arcuate knows about each architecture. Any other runs as transformers runs it."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Architecture:
    #: Where the layers are, in the model of text.
    blocks: str
    #: Whether sentences can lie end to end: tokens meet only in attention, and positions are an input.
    packs: bool = True
    #: The module of a block from whose inputs onwards no token looks at another.
    tokenwise_from: str | None = None
    #: RoBERTa counts positions from one past the padding token's id.
    positions_follow_padding: bool = False
    #: Whether a layer tells its attention of any sliding window. If not, a checkpoint that has one cannot pack.
    tells_window: bool = True
    #: Gemma 3n passes several streams from block to block. This setting names the one that the blocks read.
    active_stream: str | None = None
    #: In a block, the linear layers that read the heads' outputs and the MLP's activations.
    attention_output: str | None = None
    mlp_output: str | None = None


_BERT = Architecture(
    "encoder.layer",
    tokenwise_from="attention.output",
    attention_output="attention.output.dense",
    mlp_output="output.dense",
)
_ROBERTA = replace(_BERT, positions_follow_padding=True)
_EXPERTS = Architecture("layers", attention_output="self_attn.o_proj")
_LIKE_LLAMA = (
    *("llama", "mistral", "ministral", "ministral3"),
    *("qwen2", "qwen3"),
    *("olmo", "olmo2", "olmo3"),
    *("gemma", "gemma2", "gemma3_text", "gemma4_text"),
)
ARCHITECTURES = {
    "bert": _BERT,
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "distilbert": Architecture(
        "transformer.layer",
        tokenwise_from="sa_layer_norm",
        attention_output="attention.out_lin",
        mlp_output="ffn.lin2",
    ),
    "gpt2": Architecture("h", attention_output="attn.c_proj", mlp_output="mlp.c_proj"),
    "gpt_neox": Architecture("layers", attention_output="attention.dense", mlp_output="mlp.dense_4h_to_h"),
    **dict.fromkeys(_LIKE_LLAMA, replace(_EXPERTS, mlp_output="mlp.down_proj")),
    **dict.fromkeys(("mixtral", "qwen3_moe"), _EXPERTS),
    **dict.fromkeys(("qwen2_moe", "olmoe"), replace(_EXPERTS, tells_window=False)),
    "gemma3n_text": Architecture("layers", packs=False, active_stream="altup_active_idx"),
    "modernbert": Architecture("layers", packs=False, attention_output="attn.Wo", mlp_output="mlp.Wo"),
    "t5": Architecture(
        "block",
        packs=False,
        attention_output="layer.0.SelfAttention.o",
        mlp_output="layer.1.DenseReluDense.wo",
    ),
    # transformers' `hidden_states` of these may begin after the first block, so their blocks must be read.
    **dict.fromkeys(("mamba", "mamba2", "falcon_mamba"), Architecture("layers", packs=False)),
    "rwkv": Architecture("blocks", packs=False),
}
#: Multimodal models that leave a text wholly to their model of text, and its logits to their head.
PLAIN_WRAPPERS = ("gemma3", "gemma3n", "gemma4", "mistral3")
#: These may be saved without their decoder.
_ENCODERS_ALONE = ("t5", "mt5", "umt5", "t5gemma")


def architecture_of(config: Any) -> Architecture | None:
    """None for an unlisted architecture, and for a checkpoint that alters a listed one."""
    text = config.get_text_config() if config.model_type in PLAIN_WRAPPERS else config
    if getattr(config, "auto_map", None) or hasattr(text, "is_causal"):
        return None
    if (listed := ARCHITECTURES.get(text.model_type)) is None:
        return None
    hides_window = getattr(text, "sliding_window", None) and not listed.tells_window
    return replace(listed, packs=False) if hides_window or _looks_both_ways(text) else listed


def is_half_of_a_pair(config: Any) -> bool:
    """Whether the model that gives the vectors is the encoder of an encoder-decoder."""
    return bool(config.is_encoder_decoder) or config.model_type in _ENCODERS_ALONE


def text_config_of(config: Any) -> Any:
    """The configuration of the part that turns a text into states."""
    if not is_half_of_a_pair(config):
        return config.get_text_config()
    return config.encoder.get_text_config() if "encoder" in config.sub_configs else config


def reads_text(config: Any) -> bool:
    """Whether a text alone is enough for the model."""
    text = text_config_of(config)
    if hasattr(text, "num_mel_bins") or not all(
        hasattr(text, n) for n in ("vocab_size", "num_hidden_layers")
    ):
        return False
    return text is config or config.model_type in ("t5gemma", "t5gemma2") or _generates(config)


def is_causal(config: Any) -> bool:
    """Whether each token sees only those before it."""
    from transformers.models.auto import modeling_auto

    if is_half_of_a_pair(config) or config.model_type in ("xlnet", "cpmant"):
        return False
    if _looks_both_ways(config) or _looks_both_ways(config.get_text_config()):
        return False
    if config.model_type in (*modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES, "bert-generation"):
        return bool(getattr(config, "is_decoder", False))
    return _generates(config)


def narrows_at_the_end(config: Any) -> bool:
    """Whether the last layer has fewer units than the others, after a projection or the merging of streams."""
    text = text_config_of(config)
    projects = hasattr(text, "word_embed_proj_dim") and text.word_embed_proj_dim < text.hidden_size
    return projects or any(getattr(text, streams, 1) > 1 for streams in ("hc_count", "hc_mult"))


def _looks_both_ways(config: Any) -> bool:
    # Gemma 4's "vision" concerns the tokens of images alone.
    both_ways = getattr(config, "use_bidirectional_attention", None) in (True, "all")
    return both_ways or not getattr(config, "is_causal", True)


def _generates(config: Any) -> bool:
    from transformers.models.auto import modeling_auto

    return (
        config.model_type in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        or config.model_type in modeling_auto.MODEL_FOR_MULTIMODAL_LM_MAPPING_NAMES
        or "AutoModelForCausalLM" in getattr(config, "auto_map", {})
    )
