"""How a model is run: its prompt, its precision, its memory, its devices, and trust in its code."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from safetensors.torch import load_file

import arcuate
from arcuate import InputError, embed, finetune, surprisal
from arcuate.models import controls, devices, weights
from arcuate.models.opening import open_model
from arcuate.training.classification import Classification

CAUSAL = "AutoModelForCausalLM"
TEXTS = ["the dog chased the cat", "a bird saw the tall tree", "the cat ran up a tree", "a dog"]
MANY = [f"{one} and then {other}" for one in TEXTS for other in TEXTS]
LABELLED = pd.DataFrame({"text": TEXTS, "label": list("abab")})
TRAINING = {"stimuli": TEXTS, "steps": 3, "batch_size": 4, "learning_rate": 1e-2, "precision": "float32"}
TEMPLATE = (
    "{{ bos_token }}Today is {{ strftime_now('%Y') }}.\n{% for message in messages %}{{ message.role }}: "
    "{{ message.content }}{{ eos_token }}{% endfor %}{% if add_generation_prompt %}Answer:{% endif %}"
)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=5e-5)


def last_states(network, ids):
    with torch.no_grad():
        return network.base_model(torch.tensor([ids]))[0][0].numpy()


@pytest.mark.parametrize("frame", ["$A", "<s> $A"])
def test_the_start_token_is_read_once_and_stays_out_of_the_mean(frame, saved):
    folder, network, tokenizer = saved("llama", frame=frame)
    ids = [[tokenizer.bos_token_id, *own] for own in tokenizer(TEXTS, add_special_tokens=False).input_ids]
    states = [last_states(network, own) for own in ids]
    features = embed(folder, TEXTS, start_token=True, pooling=["mean", "last"])
    assert_close(features, [[own[1:].mean(0) for own in states], [own[-1] for own in states]])
    assert_close(embed(folder, TEXTS, start_token=True, level="word"), np.vstack([own[1:] for own in states]))


def test_an_encoders_special_tokens_stay_out_of_the_mean_too(saved):
    folder, network, tokenizer = saved("bert", frame="<cls> $A </s>")
    states = last_states(network, tokenizer(TEXTS[0]).input_ids)
    assert_close(
        embed(folder, TEXTS, start_token=True, pooling=["mean", "cls"])[:, 0],
        [states[1:-1].mean(0), states[0]],
    )


def test_a_chat_template_surrounds_the_text_and_its_context(tiny):
    folder = tiny("llama", CAUSAL)
    with pytest.raises(InputError, match="has no chat template"):
        embed(folder, TEXTS, chat_template=True)
    network = transformers.AutoModelForCausalLM.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, chat_template=TEMPLATE, add_bos_token=True)
    passage = pd.DataFrame({"text": ["Rain fell.", "It was cold."], "passage": "a"})
    prompt = "<|endoftext|>Today is 2024.\nuser: Rain fell. It was cold.<|endoftext|>Answer:"
    ids = tokenizer(prompt, add_special_tokens=False).input_ids
    own, states = slice(-7, -3), last_states(network, ids)
    assert tokenizer.decode(ids[own]) == " It was cold."

    options = {"chat_template": True, "context": "all"}
    features = embed((network, tokenizer), passage, pooling=["mean", "last"], **options)
    assert_close(features[:, 1], [states[own].mean(0), states[-1]])
    with torch.no_grad():
        losses = torch.nn.functional.cross_entropy(
            network(torch.tensor([ids])).logits[0, :-1], torch.tensor(ids[1:]), reduction="none"
        )
    result = surprisal((network, tokenizer), passage, **options)
    assert_close(result.sentences.surprisal, [losses[-10:-7].sum(), losses[own].sum()])
    assert "chat template" in result.page().methods


def test_float16_is_close_and_its_overflow_is_named(saved):
    folder, network, tokenizer = saved("llama", CAUSAL)
    half = embed(folder, TEXTS, precision="float16")
    assert half.attrs["precision"] == "float16"
    assert 1e-5 < np.abs(half - embed(folder, TEXTS)).max() < 0.02
    network.get_input_embeddings().weight.data *= 1e6
    for analysis in (embed, surprisal):
        with pytest.raises(InputError, match="too large for float16"):
            analysis((network, tokenizer), TEXTS, precision="float16")


@pytest.mark.parametrize("family", ["gemma2", "granite", "llava"])
def test_logits_are_made_for_a_few_tokens_at_a_time(family, saved, monkeypatch):
    _, network, tokenizer = saved(family, "AutoModelForImageTextToText" if family == "llava" else CAUSAL)
    monkeypatch.setattr("arcuate.models.token_scores.LOGIT_ROWS", 8)
    made = []
    network.get_output_embeddings().register_forward_hook(
        lambda _, __, logits: made.append(logits[..., 0].numel())
    )
    surprisal((network, tokenizer), MANY)
    assert max(made) == 8


def scarce(network, most_tokens):
    """Makes the second block run out of memory beyond so many tokens. Gives the sizes that it was asked for."""
    asked = []

    def check(_, inputs):
        asked.append(inputs[0][..., 0].numel())
        if asked[-1] > most_tokens:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    network.base_model.layers[1].register_forward_pre_hook(check)
    return asked


@pytest.mark.parametrize("family", ["llama", "phi"])
def test_running_out_of_memory_halves_the_batch(family, saved):
    folder, *_ = saved(family, CAUSAL)
    model = open_model(folder).loaded(transformers.AutoModelForCausalLM)
    asked = scarce(model.network, 30)
    assert_close(embed(model, MANY), embed(folder, MANY))
    assert 1 <= sum(size > 30 for size in asked) <= 3
    model.most_tokens = None
    assert_close(surprisal(model, MANY).words.surprisal, surprisal(folder, MANY).words.surprisal)
    with pytest.raises(InputError, match=r"memory of cpu is too small .* one text of 40 tokens"):
        embed(model, ["a dog " * 20])


def test_training_in_halved_parts_learns_the_same(saved):
    class Scarce(Classification):
        def loss(self, model, part, batch):
            loss = super().loss(model, part, batch)
            if (
                len(part) > 1 and max(len(example.tokens.ids) for example in part) == 6
            ):  # after other parts' gradients
                torch.empty(1 << 60, dtype=torch.uint8)
            return loss

    folder, *_ = saved("llama")
    halved, whole = (
        finetune(folder, kind("own", 16), LABELLED, **TRAINING) for kind in (Scarce, Classification)
    )
    np.testing.assert_allclose(halved.curves.loss, whole.curves.loss, rtol=1e-3, atol=1e-5)


def test_no_kernels_are_fetched(saved, monkeypatch):
    owners = transformers.modeling_utils, transformers.PreTrainedModel  # by the version
    monkeypatch.setattr(next(owner for owner in owners if hasattr(owner, "kernelize")), "kernelize", None)
    assert len(finetune(saved("llama")[0], "classify", LABELLED, **TRAINING).curves) == 4


def test_cards_are_named_and_given_their_weights(monkeypatch):
    monkeypatch.setattr(devices, "trouble_with_cuda", lambda _: "")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda card: (10 + card.index, 99))
    assert [card.index for card in devices.choose_devices("cuda:all")] == [0, 1, 2]
    assert devices.placement(devices.choose_devices("cuda:2,0"))["max_memory"] == {0: 10, 2: 12}
    assert devices.placement(devices.choose_devices("cuda:1")) == {"device_map": {"": torch.device("cuda:1")}}
    for wrong, message in [("cuda:1,3", "finds 3 CUDA devices"), ("cuda:1,", "cannot be")]:
        with pytest.raises(InputError, match=message):
            devices.choose_devices(wrong)


@pytest.mark.parametrize("family", ["gpt_neox", "qwen3", "phi"])
def test_a_model_under_accelerates_hooks_gives_the_same_numbers(family, saved, monkeypatch):
    """These are the hooks that move a batch from card to card, here all to the CPU."""
    import accelerate

    folder, *_ = saved(family, CAUSAL)

    def numbers():
        tuned = finetune(folder, "classify", LABELLED, lora_rank=2, **TRAINING)
        return embed(folder, TEXTS, layers="all"), surprisal(folder, TEXTS).words.surprisal, tuned.curves.loss

    def hooked(*arguments):
        built = filled(*arguments)
        for module in built.network.modules():
            accelerate.hooks.add_hook_to_module(module, accelerate.hooks.AlignDevicesHook("cpu"))
        return built

    expected, filled = numbers(), weights.Builder._filled
    monkeypatch.setattr(weights.Builder, "_filled", hooked)
    for actual, plain in zip(numbers(), expected, strict=True):
        np.testing.assert_allclose(actual, plain, atol=1e-3)


def test_controls_are_run_as_their_model_was(saved, monkeypatch):
    folder, *_ = saved("llama", CAUSAL)
    opened = []
    monkeypatch.setattr(
        controls, "open_model", lambda *a, **k: opened.append(open_model(*a, **k)) or opened[-1]
    )
    items = pd.DataFrame({"text": MANY, "item": np.arange(16) // 2, "condition": ["base", "other"] * 8})
    features = embed(folder, items, precision="bfloat16", start_token=True)
    brain = arcuate.simulate_brain(features, participants=2, voxels=20)

    scores = arcuate.decode(brain, features, cv=3, controls=["static", "untrained", "surprisal"]).controls
    assert [model.precision for model in opened] == ["bfloat16"] * 3
    own = controls.untrained_features(folder, items, precision="bfloat16", start_token=True)
    assert arcuate.decode(brain, own, cv=3).summary.mse.item() == pytest.approx(
        scores.mse[scores.model.str.startswith("untrained")].item()
    )


@pytest.fixture
def own_code(saved, tmp_path, monkeypatch):
    """A model that needs its own code, in the working folder as `model`, with stimuli and responses."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(transformers.dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    folder, *_ = saved("llama", folder=Path("model"))
    config = json.loads((folder / "config.json").read_text())
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "own_llama", "auto_map": classes}))
    (folder / "own.py").write_text(
        "import transformers\n"
        "class Config(transformers.LlamaConfig):\n    model_type = 'own_llama'\n"
        "class Model(transformers.LlamaModel):\n    config_class = Config\n"
    )
    conditions = ["base", "one", "other", "last"] * 4
    pd.DataFrame({"text": MANY, "item": np.arange(16) // 4, "condition": conditions}).to_csv(
        "items.csv", index=False
    )
    np.save("brain.npy", np.random.default_rng(0).normal(size=(16, 5)))
    return folder


@pytest.mark.parametrize(
    "analysis", [["pairs"], ["decode", "--brain", "brain.npy", "--cv", "2"]], ids=lambda words: words[0]
)
def test_a_control_is_trusted_by_the_present_call_and_never_by_a_file(analysis, own_code, command):
    features = embed(own_code, arcuate.read_stimuli("items.csv"), trust_remote_code=True)
    arcuate.save(features.assign_attrs(trust_remote_code=1), "features.nc")
    arguments = [*analysis, "--stimuli", "items.csv", "--controls", "untrained"]
    assert "--trust-remote-code" in command(*arguments, "--features", "features.nc").err
    assert command(*arguments, "--features", "features.nc", "--trust-remote-code").status == 0
    assert command(*arguments, "--model", own_code, "--trust-remote-code").status == 0


def test_a_studys_trust_in_one_model_reaches_its_controls_and_no_others(own_code, command):
    study = '[data]\nstimuli = "items.csv"\n[pairs]\ncontrols = "static"\n'
    study += '[models.own]\nmodel = "model"\ntrust_remote_code = true\n'
    Path("study.toml").write_text(study)
    assert command("run", "study.toml", "--out", "out").status == 0
    features = embed(own_code.absolute(), arcuate.read_stimuli("items.csv"), trust_remote_code=True)
    arcuate.save(features, "features.nc")
    Path("study.toml").write_text(study + '[models.stored]\nfeatures = "features.nc"\n')
    assert "needs Python code" in command("run", "study.toml", "--out", "out").err


@pytest.mark.parametrize(("family", "modules"), [("llama", ["q_proj", "v_proj"]), ("gpt2", []), ("bert", [])])
def test_low_rank_tuning_changes_linear_layers_by_that_rank_and_trains_the_head(
    family, modules, saved, tmp_path
):
    folder, network, _ = saved(family)
    result = finetune(
        folder,
        "classify",
        LABELLED,
        lora_rank=2,
        lora_modules=modules,
        save_model=tmp_path / "tuned",
        **TRAINING,
    )
    assert_close(result.features[0], embed(folder, TEXTS))
    assert_close(result.features[-1], embed(tmp_path / "tuned", TEXTS))
    assert "rank 2" in result.page().methods

    tuned = transformers.AutoModel.from_pretrained(tmp_path / "tuned").state_dict()
    for name, before in network.state_dict().items():
        is_linear = before.ndim == 2 and any(part in name for part in ("layers.", "layer.", "h."))
        if is_linear and name.split(".")[-2] in (modules or name):
            assert torch.linalg.matrix_rank(tuned[name] - before, atol=1e-5) == 2, name
        elif "pooler" not in name:
            assert torch.equal(tuned[name], before), name

    finetune(folder, "classify", LABELLED, save_model=tmp_path / "start", **TRAINING | {"learning_rate": 0})
    start, end = (load_file(tmp_path / name / "model.safetensors") for name in ("start", "tuned"))
    head = "classifier.weight" if family == "bert" else "score.weight"
    assert 0 < (start[head] - end[head]).abs().max() < 0.1


def test_low_rank_options_are_checked(saved):
    folder, *_ = saved("llama")
    with pytest.raises(InputError, match="needs `lora_rank`"):
        finetune(folder, "classify", LABELLED, lora_alpha=4)
    with pytest.raises(InputError, match='Did you mean "q_proj"'):
        finetune(folder, "classify", LABELLED, lora_rank=2, lora_modules="qproj")
