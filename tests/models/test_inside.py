"""Regions, sites and ablations, against plain transformers with hooks."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

from arcuate import InputError, control_features, embed, surprisal
from arcuate.models.architectures import ARCHITECTURES
from arcuate.models.opening import open_model

TEXTS = ["the dog chased the cat .", "the dog chased a bird up the tall tree .", "a cat ran"]
PADDED = ["modernbert", "t5"]
SERVED = [name for name, architecture in ARCHITECTURES.items() if architecture.packs] + PADDED
MASKED = ["bert", "roberta", "xlm-roberta", "distilbert", "modernbert"]
#: In a block: the module that gives the attention layer's output, and the linear layers of the heads and the MLP.
MODULES = {
    **dict.fromkeys(MASKED[:3], ("attention.output.dense", "attention.output.dense", "output.dense")),
    "distilbert": ("attention", "attention.out_lin", "ffn.lin2"),
    "modernbert": ("attn", "attn.Wo", "mlp.Wo"),
    "gpt2": ("attn", "attn.c_proj", "mlp.c_proj"),
    "gpt_neox": ("attention", "attention.dense", "mlp.dense_4h_to_h"),
    "t5": ("layer.0.SelfAttention", "layer.0.SelfAttention.o", "layer.1.DenseReluDense.wo"),
}
LIKE_LLAMA = ("self_attn", "self_attn.o_proj", "mlp.down_proj")
CLOSE = {"rtol": 2e-3, "atol": 2e-4}


class Plain:
    """A tiny model that reads one text at a time."""

    def __init__(self, family, saved):
        head = "Seq2SeqLM" if family == "t5" else "MaskedLM" if family in MASKED else "CausalLM"
        self.folder, self.network, self.tokenizer = saved(family, f"AutoModelFor{head}", frame="<s> $A")
        with torch.no_grad():  # They start at 0, which would hide a fault in their handling.
            for name, weights in self.network.named_parameters():
                weights += name.endswith("bias") * 0.1 * torch.randn_like(weights)
        self.network.save_pretrained(self.folder)
        self.body = self.network.get_encoder() if family == "t5" else self.network.base_model
        self.blocks = next(one for one in self.body.modules() if isinstance(one, torch.nn.ModuleList))
        self.paths = dict(zip(["attention", "heads", "mlp"], MODULES.get(family, LIKE_LLAMA), strict=True))

    def module(self, site, layer):
        return self.blocks[layer - 1].get_submodule(self.paths[site])

    @torch.no_grad()
    def states(self):
        return [self.body(input_ids=torch.tensor([self.tokenizer(text).input_ids]))[0][0] for text in TEXTS]

    def seen(self, site, layer):
        """For each text, shape (n_tokens, n_units)."""
        found = []

        def record(_, inputs, output):
            values = inputs[0] if site != "attention" else output[0] if isinstance(output, tuple) else output
            found.append(values[0])

        with self.module(site, layer).register_forward_hook(record):
            self.states()
        return found

    def ablating(self, site, layer, index):
        mean = torch.cat(self.seen(site, layer)).mean(0)
        size = len(mean) // 4 if site == "heads" else 1
        mask = torch.arange(len(mean)) // size == index
        return self.module(site, layer).register_forward_pre_hook(lambda _, x: torch.where(mask, mean, x[0]))

    @torch.no_grad()
    def surprisals(self):
        totals = []
        for ids in (torch.tensor(self.tokenizer(text).input_ids) for text in TEXTS):
            if "Masked" in type(self.network).__name__:
                masked = torch.where(torch.eye(len(ids), dtype=bool), self.tokenizer.mask_token_id, ids)
                logits = self.network(input_ids=masked).logits.diagonal().T[1:]
            else:
                logits = self.network(input_ids=ids[None]).logits[0, :-1]
            totals.append(torch.nn.functional.cross_entropy(logits, ids[1:], reduction="sum").item())
        return totals


def means(by_text):
    return np.stack([values.mean(0) for values in by_text])


@pytest.mark.parametrize("family", SERVED)
def test_heads_add_up_and_an_ablation_equals_plain_hooks(family, saved):
    plain = Plain(family, saved)
    model = plain.folder
    if family.startswith("qwen"):  # Beside these weights, transformers takes any tokenizer for Qwen's.
        plain.tokenizer.save_pretrained(own := model / "tokens")
        model = open_model(model, tokenizer=own)

    attention = means(plain.seen("attention", 2))
    np.testing.assert_allclose(embed(model, TEXTS, layers=2, site="attention"), attention, **CLOSE)
    projected = embed(model, TEXTS, layers=2, site="projected-heads")
    np.testing.assert_allclose(projected.sum("head"), attention, **CLOSE)
    heads = embed(model, TEXTS, layers=2, site="heads")
    np.testing.assert_allclose(np.hstack(heads.values), means(plain.seen("heads", 2)), **CLOSE)

    parts = {"L1.H0": ("heads", 1, 0), "L3.H2": ("heads", 3, 2)}
    if "moe" in family or family == "mixtral":
        with pytest.raises(InputError, match="experts"):
            embed(model, TEXTS, site="mlp")
    else:
        np.testing.assert_allclose(embed(model, TEXTS, site="mlp"), means(plain.seen("mlp", 3)), **CLOSE)
        parts["L2.U5"] = ("mlp", 2, 5)
    swept = embed(model, TEXTS, ablate=list(parts))
    scored = None if family == "t5" else surprisal(model, TEXTS, ablate=list(parts), permutations=0).sentences
    np.testing.assert_allclose(swept.sel(ablated="none"), means(plain.states()), **CLOSE)
    for name, part in parts.items():
        with plain.ablating(*part):
            np.testing.assert_allclose(swept.sel(ablated=name), means(plain.states()), **CLOSE)
            if scored is not None:
                np.testing.assert_allclose(
                    scored.surprisal[scored.ablated == name], plain.surprisals(), rtol=1e-4
                )
        assert not np.allclose(swept.sel(ablated=name), swept.sel(ablated="none"), rtol=0, atol=1e-4)


def test_a_projected_head_is_its_slice_of_the_projection(saved):
    plain = Plain("gpt2", saved)
    layer, inputs = plain.module("heads", 3), means(plain.seen("heads", 3))
    expected = inputs[:, 8:16] @ layer.weight[8:16].detach().numpy() + layer.bias.detach().numpy() / 4
    np.testing.assert_allclose(
        embed(plain.folder, TEXTS, site="projected-heads").sel(head=1), expected, **CLOSE
    )


@pytest.mark.parametrize("family", ["gpt2", "bert"])
@pytest.mark.parametrize("site", ["states", "heads"])
def test_each_variant_of_a_sweep_equals_that_ablation_alone(family, site, saved):
    plain = Plain(family, saved)
    swept = embed(
        plain.folder, TEXTS, layers="all", site=site, ablate=["L*.attention", "L2.H*", "L1.mlp+L3.H1"]
    )
    assert swept.ablated.values.tolist()[:5] == [
        "none",
        "L1.attention",
        "L2.attention",
        "L3.attention",
        "L2.H0",
    ]
    for name in ["L3.attention", "L2.H3", "L1.mlp+L3.H1"]:
        alone = embed((plain.network, plain.tokenizer), TEXTS, layers="all", site=site, ablate=name)
        assert alone.ablated.item() == alone.attrs["ablated"] == name
        np.testing.assert_allclose(swept.sel(ablated=name), alone, **CLOSE)
    assert not any(one._forward_pre_hooks or "forward" in vars(one) for one in plain.network.modules())


@pytest.mark.parametrize(("family", "layer"), [("gpt2", 1), ("gpt2", 3), ("bert", 0), ("bert", 3)])
def test_a_direction_is_replaced_by_its_mean(family, layer, saved):
    plain, direction = Plain(family, saved), np.random.default_rng(0).normal(size=32)
    intact = embed(plain.folder, TEXTS, layers=[layer, 3], pooling=["mean", "last"])
    ablated = embed(
        plain.folder, TEXTS, layers=[layer, 3], pooling=["mean", "last"], ablate={layer: direction}
    )
    axis = direction / np.linalg.norm(direction)
    level = np.average(intact.values[0, 0] @ axis, weights=intact.tokens)
    expected = intact.values[0] + (level - intact.values[0] @ axis)[..., None] * axis
    np.testing.assert_allclose(ablated[0], expected, **CLOSE)
    assert not np.allclose(ablated[-1], intact[-1], atol=1e-3)
    totals = [
        surprisal(plain.folder, TEXTS, ablate=one).sentences.surprisal for one in (None, {layer: direction})
    ]
    assert not np.allclose(*totals, atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ablate": "L4.H0"}, "layers of heads and units are 1 to 3"),
        ({"ablate": "L0.H0"}, "layer 0 is the embeddings"),
        ({"ablate": "L1.H4"}, "H0 to H3"),
        ({"ablate": "L1.U9999"}, "U0 to U127"),
        ({"ablate": "8.3"}, "Write L8.H3"),
        ({"ablate": [(1, 2)]}, "Write L8.H3"),
        ({"ablate": "L3.H0", "layers": 2}, "changes nothing"),
        ({"ablate": {1: [1.0, 2.0]}}, "32 finite numbers"),
        ({"site": "heads", "layers": [0, 1]}, "Layer 0 is the embeddings"),
    ],
)
def test_a_part_that_is_not_there_is_refused(options, message, saved):
    with pytest.raises(InputError, match=message):
        embed(saved("gpt2")[0], TEXTS, **options)


@pytest.mark.parametrize("family", ["phi", "mamba"])
@pytest.mark.parametrize("option", [{"site": "heads"}, {"ablate": "heads"}, {"ablate": "L1.mlp"}])
def test_other_architectures_are_refused(family, option, saved):
    with pytest.raises(InputError, match=f"architecture \\({family}\\) is not among"):
        embed(saved(family)[0], TEXTS, **option)


ITEMS = pd.DataFrame(
    {
        "text": ["The zookeeper fed the okapi.", "The okapi, it seems, fed the zookeeper."],
        "noun": ["okapi", "Okapi"],
        "place": [5, 2],
        "keeper": ["the zookeeper", "-2 to -1"],
        "other": ["zookeeper", "zookeeper"],
    }
)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_a_region_is_the_mean_of_its_pieces_without_punctuation(family, tiny, plain_states):
    expected = []
    for text, (states, offsets) in zip(ITEMS.text, plain_states(tiny(family), ITEMS.text), strict=True):
        start = text.index("okapi")
        pieces = states[-1, (offsets[:, 1] > start) & (offsets[:, 0] < start + 5)]
        assert len(pieces) > 1
        expected.append([pieces.mean(0), pieces[-1]])
    for column in ("noun", "place"):
        found = embed(tiny(family), ITEMS, at=column, pooling=["mean", "last"])
        np.testing.assert_allclose(found.transpose("stimulus", ...), expected, **CLOSE)
        assert (found.attrs["at"], list(found.text)) == (column, list(ITEMS.text))

    both = embed(tiny(family), ITEMS, at=["other", "noun"])
    assert both["at"].values.tolist() == ["other", "noun"] * 2
    np.testing.assert_allclose(both[1::2], np.array(expected)[:, 0], **CLOSE)


def test_static_vectors_and_controls_follow_the_region(tiny, tmp_path):
    (tmp_path / "words.txt").write_text("okapi 1 2\nzookeeper 3 4\nthe 9 9\n")
    assert embed(tmp_path / "words.txt", ITEMS, at=["noun", "other"]).values.tolist() == [[1, 2], [3, 4]] * 2
    items = ITEMS.assign(noun=["okapi", "zookeeper"])
    controls = control_features(items, ["static", "untrained"], tiny("bert"), at="noun", site="heads")
    alone = control_features(["okapi", "zookeeper"], "static", tiny("bert"))
    np.testing.assert_allclose(controls["static"], alone["static"])
    assert controls["untrained"].shape == (2, 16)


def test_pseudo_log_likelihood_masks_the_later_pieces_of_a_word(tiny):
    folder, text = tiny("bert", "AutoModelForMaskedLM"), "The okapi's zookeeper fed 東京."
    network = transformers.AutoModelForMaskedLM.from_pretrained(folder).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    encoded, expected = tokenizer(text), []
    ids, words = torch.tensor(encoded.input_ids), encoded.word_ids()
    for place in range(1, len(ids) - 1):
        hidden = torch.tensor([at >= place and word == words[place] for at, word in enumerate(words)])
        with torch.no_grad():
            logits = network(torch.where(hidden, tokenizer.mask_token_id, ids)[None]).logits[0, place]
        expected.append(-logits.log_softmax(0)[ids[place]].item())
    assert len(set(words)) - 1 < len(expected)

    result = surprisal(folder, [text])

    assert result.sentences.surprisal.item() == pytest.approx(sum(expected), rel=1e-5)
    assert result.words.surprisal[0] == pytest.approx(expected[0], rel=1e-5)
    assert "pseudo-log-likelihood" in result.page().methods


@pytest.mark.parametrize("family", ["albert", "electra"])
def test_an_unlisted_masked_model_has_pseudo_log_likelihood_too(family, saved):
    plain = Plain.__new__(Plain)
    folder, plain.network, plain.tokenizer = saved(family, "AutoModelForMaskedLM", frame="<s> $A")
    np.testing.assert_allclose(surprisal(folder, TEXTS).sentences.surprisal, plain.surprisals(), rtol=1e-4)


def test_the_word_boundary_correction_moves_the_space_to_the_word_before(tiny):
    folder, words = tiny("gpt2", "AutoModelForCausalLM"), ["The", " okapi", " ran."]
    network = transformers.AutoModelForCausalLM.from_pretrained(folder).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ends = [tokenizer.decode([token])[0] in " \n\t" for token in range(len(tokenizer) - 1)] + [True]

    def log_probability(text):
        """That the text comes, and then the end of a word."""
        ids = torch.tensor([tokenizer.bos_token_id, *tokenizer(text).input_ids])
        with torch.no_grad():
            logs = network(ids[None]).logits[0].log_softmax(1)
        return (logs[torch.arange(len(ids) - 1), ids[1:]].sum() + logs[-1, ends].logsumexp(0)).item()

    expected = -np.diff([0, *(log_probability("".join(words[:count])) for count in (1, 2, 3))])
    found = surprisal(folder, ["".join(words)], word_boundary=True).words.surprisal
    np.testing.assert_allclose(found, expected, rtol=1e-5)


CHAT = {"chat_template": "{{ messages[0].content }}", "extra_special_tokens": ["<|endoftext|>"]}


@pytest.mark.parametrize(
    ("frame", "settings", "start"),
    [
        ("$A", {}, "<s>"),
        ("<cls> $A </s>", {}, "<cls>"),
        ("$A", CHAT | {"bos_token": "<|im_start|>", "eos_token": "<|im_end|>"}, "<|endoftext|>"),
        ("$A", CHAT | {"bos_token": None, "eos_token": "<|im_end|>"}, "<|endoftext|>"),
        ("<s> $A", CHAT | {"eos_token": "<|eot_id|>"}, "<s>"),
    ],
)
def test_the_start_token_is_the_one_of_training(frame, settings, start, saved):
    _, network, tokenizer = saved("gpt2", "AutoModelForCausalLM", frame=frame)
    tokenizer.add_special_tokens({name: own for name, own in settings.items() if own and "token" in name})
    tokenizer.chat_template, tokenizer.bos_token = (
        settings.get("chat_template"),
        settings.get("bos_token", "<s>"),
    )
    assert surprisal((network, tokenizer), TEXTS).provenance["start_token"] == start
