import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from arcuate.api.embedding import embed
from arcuate.models import inference, kernels
from arcuate.models.opening import open_model

TEXTS = [
    "Go.",
    "The dog chased the cat.",
    "The dog chased the cat up a tall tree, and then it barked for a whole two-week holiday in the U.S.",
    "The dog",
    "The dog chased the cat.",
    "A café isn't a bar.",
    "The cat chased the dog.",
]
PACKED = ["bert", "roberta", "xlm-roberta", "distilbert", "gpt2", "gpt_neox", "llama", "mistral"]
PADDED = ["modernbert", "t5", "phi", "convbert", "bart"]
POOL = {"mean": lambda states: states.mean(1), "cls": lambda states: states[:, 0], "last": lambda s: s[:, -1]}


def assert_close(actual, expected, tolerance=1e-4):
    assert np.shape(actual) == np.shape(expected)
    errors = np.linalg.norm(np.asarray(actual) - expected, axis=-1) / np.linalg.norm(expected, axis=-1)
    assert errors.max() < tolerance


def assert_equals_plain(model, plain_states):
    poolings = ["mean", "last"] if open_model(model).causal else list(POOL)
    features = embed(model, TEXTS, layers="all", pooling=poolings)
    plain = plain_states(model, TEXTS)
    for name in poolings:
        assert_close(
            features.sel(pooling=name), np.stack([POOL[name](states) for states, _ in plain], axis=1)
        )


@pytest.mark.parametrize("architecture", PACKED + PADDED)
def test_every_layer_and_pooling_equals_plain_transformers(architecture, tiny, plain_states):
    assert open_model(tiny(architecture)).packs == (architecture in PACKED)
    assert_equals_plain(tiny(architecture), plain_states)


@pytest.mark.parametrize("name", ["google/bert_uncased_L-2_H-128_A-2", "distilbert/distilgpt2"])
def test_real_models_equal_plain_transformers(name, plain_states):
    assert_equals_plain(name, plain_states)


@pytest.mark.parametrize("architecture", ["bert", "gpt2"])
def test_the_onednn_product_gives_the_same_vectors(architecture, tiny, plain_states, monkeypatch):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("this build of torch has no oneDNN")
    monkeypatch.setattr(kernels, "onednn_is_faster", lambda: True)
    assert any(
        "OneDnn" in type(module).__name__ for module in open_model(tiny(architecture)).encoder.modules()
    )
    assert_equals_plain(tiny(architecture), plain_states)


@pytest.mark.parametrize("architecture", ["bert", "distilbert", "gpt2", "modernbert"])
def test_stopping_early_changes_nothing_and_skips_later_blocks(architecture, tiny):
    model = open_model(tiny(architecture))
    every = embed(model, TEXTS, layers="all", pooling="last")
    ran = []
    for number, block in enumerate(model.encoder.get_submodule(model.architecture.blocks), 1):
        block.register_forward_hook(lambda *_, number=number: ran.append(number))
    for layer in range(4):
        ran.clear()
        assert_close(embed(model, TEXTS, layers=layer, pooling="last"), every.sel(layer=layer).values)
        assert ran == list(range(1, layer + 1))


@pytest.fixture(scope="module", params=["bert", "gpt2", "modernbert"])
def model(request, tiny):
    return open_model(tiny(request.param))


@given(
    st.lists(
        st.lists(st.sampled_from(["the", "dog", "unbelievably"]), min_size=1, max_size=9),
        min_size=1,
        max_size=6,
    )
)
def test_a_vector_does_not_depend_on_its_neighbours(model, sentences):
    texts = [" ".join(words) for words in sentences]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(inference.BATCH_TOKENS, "cpu", 20)
        together = embed(model, texts, pooling=["mean", "last"])
    assert_close(together[:, -1], embed(model, texts[-1:], pooling=["mean", "last"])[:, 0].values)


@pytest.mark.parametrize("architecture", ["bert", "phi"])
def test_a_tokenizer_that_pads_on_the_left_with_another_id_changes_nothing(architecture, tiny, tmp_path):
    transformers.AutoModel.from_pretrained(tiny(architecture)).save_pretrained(tmp_path)
    odd = transformers.AutoTokenizer.from_pretrained(tiny(architecture), padding_side="left")
    odd.pad_token = odd.unk_token
    odd(TEXTS, padding="max_length", truncation=True, max_length=4)  # It saves these settings too.
    odd.save_pretrained(tmp_path)
    options = {"pooling": ["mean", "last"]}
    assert_close(embed(tmp_path, TEXTS, **options), embed(tiny(architecture), TEXTS, **options).values)


def test_repeated_texts_and_shared_beginnings_are_computed_once(tiny):
    model = open_model(tiny("gpt2"))
    counts = []
    model.encoder.wte.register_forward_hook(lambda _, args, out: counts.append(args[0].numel()))
    embed(model, ["The dog ran", "The dog sat", "The dog ran"])
    assert counts == [4]
