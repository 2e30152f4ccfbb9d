"""The ways to name a model: revisions, folders of checkpoints, a separate tokenizer, an adapter, a network."""

import hashlib
import pickle
import shutil
import threading
import warnings
from copy import deepcopy
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import unquote

import huggingface_hub
import numpy as np
import pandas as pd
import peft
import pytest
import torch
import transformers

import arcuate
from arcuate import InputError, embed, finetune, surprisal
from arcuate.models.series import step_in

CAUSAL = "AutoModelForCausalLM"
TEXTS = ["the dog chased the cat", "a bird saw the tall tree", "the cat ran up a tree"]


def plain_mean(network, tokenizer):
    with torch.no_grad():
        outputs = [
            network(**tokenizer(text, return_tensors="pt"), output_hidden_states=True) for text in TEXTS
        ]
    return np.stack([output.hidden_states[-1][0].mean(0).float() for output in outputs])


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=2e-5)


@pytest.fixture
def run(saved, tmp_path):
    """What Trainer leaves: the checkpoints, by step, with the tokenizer above them."""
    expected = {}
    for step in (1000, 50, 200):
        folder, network, tokenizer = saved(
            "gpt2", CAUSAL, seed=step, folder=tmp_path / f"run/checkpoint-{step}"
        )
        for path in folder.glob("tokenizer*"):
            path.replace(folder.parent / path.name)
        expected[step] = plain_mean(network, tokenizer)
    (tmp_path / "run/runs").mkdir()
    shutil.copytree(folder, tmp_path / "run/tmp-checkpoint-2000")
    return tmp_path / "run", dict(sorted(expected.items()))


@pytest.mark.parametrize(
    ("name", "step"),
    [
        *[("checkpoint-500", 500), ("step0", 0), ("stage1-step1000-tokens5B", 1000), ("global_step7", 7)],
        *[("step-50K-105b", 50_000), ("0300", 300), ("main", None), ("run-2", None), ("step1.5", None)],
        *[("7b", None), ("step1-to-step2", None), ("70m-step3000", 3000), ("2024-05-01", None)],
    ],
)
def test_a_step_is_read_only_where_a_name_says_it(name, step):
    assert step_in(name) == step


def test_a_folder_of_checkpoints_gives_steps_in_their_order(run):
    folder, expected = run
    features = embed(folder, TEXTS)
    assert (features.dims[0], features.step.values.tolist(), features.model) == (
        "step",
        [50, 200, 1000],
        "run",
    )
    assert_close(features, np.stack(list(expected.values())))
    assert embed(folder / "checkpoint-*00", TEXTS).step.values.tolist() == [200, 1000]

    words = surprisal(folder, TEXTS).words
    pd.testing.assert_frame_equal(
        words[words.step == 200].drop(columns="step").reset_index(drop=True),
        surprisal(folder / "checkpoint-200", TEXTS).words,
    )
    with pytest.raises(InputError, match=r"takes one.*checkpoint-1000"):
        finetune(folder, "classify", pd.DataFrame({"text": TEXTS, "label": list("aba")}))


def test_a_final_model_above_its_checkpoints_is_read_alone_and_says_so(run, saved):
    _, network, tokenizer = saved("gpt2", CAUSAL, folder=run[0])
    features = embed(run[0], TEXTS)
    assert_close(features, plain_mean(network, tokenizer))
    assert embed(features.attrs["note"].split('"')[1], TEXTS).sizes["step"] == 3


def test_checkpoints_that_are_no_series_are_refused(run, saved):
    folder = saved("gpt2", n_layer=2, folder=run[0] / "checkpoint-70")[0]
    with pytest.raises(InputError, match="steps 50 and 70 differ"):
        embed(run[0], TEXTS)
    folder.rename(run[0] / "step50")
    with pytest.raises(InputError, match="both at step 50"):
        embed(run[0], TEXTS)
    with pytest.raises(InputError, match=r'"main".*does not say its step'):
        embed("lab/model@step1,main", TEXTS)


def test_one_command_follows_decoding_and_the_role_index_over_checkpoints(tiny, command, tmp_path):
    def add(step):
        shutil.copytree(tiny("bert", initializer_range=step / 1000), tmp_path / f"run/checkpoint-{step}")

    for step in (100, 200):
        add(step)
    (tmp_path / "study.toml").write_text(
        '[data]\nstimuli = "roles-1-v2"\n'
        'simulate = {model = "run/checkpoint-200", participants = 3, voxels = 30}\n'
        '[models.mine]\nmodel = "run"\n[decode]\ncontrols = "static"\n[pairs]\n'
    )
    assert command("run", tmp_path / "study.toml", "--out", tmp_path / "out").status == 0
    assert {"decode-checkpoints.svg", "pairs-role-index.svg"} <= {
        path.name for path in tmp_path.glob("out/figures/*")
    }

    add(300)
    done = command("run", tmp_path / "study.toml", "--out", tmp_path / "out")
    assert [step for step in (100, 200, 300) if f"embed run, step {step}" in done.out + done.err] == [300]
    scores, roles = (
        pd.read_csv(tmp_path / "out" / name) for name in ("decode/summary.csv", "pairs/roles.csv")
    )
    assert scores.step[scores.r2.idxmax()] == 200
    alone = arcuate.compare_pairs(
        embed(tmp_path / "run/checkpoint-300", arcuate.read_stimuli("roles-1-v2"), pooling="last")
    )
    assert roles.step.tolist() == [100, 200, 300]
    assert roles.role_index.iloc[-1] == pytest.approx(alone.roles.role_index.item(), rel=1e-4)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A Hub on this machine. Gives the dictionary from (repository, revision) to the folder that it serves."""
    folders = {}

    def commit(folder):
        return hashlib.sha1(str(folder).encode()).hexdigest()

    class Files(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def do_HEAD(self):
            repository, _, rest = unquote(self.path[1:]).partition("/resolve/")
            revision, _, name = rest.partition("/")
            known = folders | {(own, commit(folder)): folder for (own, _), folder in folders.items()}
            folder = known.get((repository, revision))
            found = folder is not None and (folder / name).is_file()
            body = (folder / name).read_bytes() if found else b""
            self.send_response(200 if found else 404)
            self.send_header("X-Error-Code", "RevisionNotFound" if name and not folder else "EntryNotFound")
            self.send_header("X-Repo-Commit", commit(folder))
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("Content-Length", len(body))
            self.end_headers()
            return body

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Files) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", address)
        monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", address)
        if hasattr(transformers.utils.hub, "hf_api"):  # Newer versions have a client of their own.
            monkeypatch.setattr(transformers.utils.hub.hf_api(), "endpoint", address)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "downloads"))
        yield folders
        server.shutdown()


def test_revisions_are_models_and_several_are_steps(hub, saved, command, tmp_path):
    expected = []
    for seed, revision in enumerate(["step0", "step512", "main"]):
        hub["lab/model", revision], *pair = saved("gpt_neox", CAUSAL, seed=seed)
        expected.append(plain_mean(*pair))
    one = embed("lab/model@step512", TEXTS)
    assert_close(one, expected[1])
    assert one.attrs["source"] == one.model == "lab/model@step512"
    with pytest.raises(InputError, match='no revision "step5"'):
        embed("lab/model@step5", TEXTS)

    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    arguments = ["--stimuli", tmp_path / "texts.txt", "--model", "lab/model@step512,step0"]
    assert command("embed", *arguments, "--out", tmp_path / "both.nc").status == 0
    both = arcuate.read_features(tmp_path / "both.nc")
    assert both.step.values.tolist() == [0, 512]
    assert_close(both, expected[:2])

    hub["lab/model", "step0"] = hub[
        "lab/model", "main"
    ]  # A branch that has moved is not taken from the cache.
    assert command("embed", *arguments, "--out", tmp_path / "both.nc").status == 0
    assert_close(arcuate.read_features(tmp_path / "both.nc")[0], expected[2])

    (tmp_path / "study.toml").write_text(
        '[data]\nstimuli = "texts.txt"\n[models.both]\nmodel = "lab/model@step0,step512"\n[surprisal]\n'
    )
    assert command("run", tmp_path / "study.toml", "--out", tmp_path / "out").status == 0
    assert pd.read_csv(tmp_path / "out/surprisal/sentences.csv").step.tolist() == [0] * 3 + [512] * 3


def test_a_separate_tokenizer_serves_features_controls_and_keys(saved, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study").mkdir()
    folder, network, tokenizer = saved("gpt2", CAUSAL, folder=Path("study/model"))
    whole = shutil.copytree(folder, "whole")
    for path in folder.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(InputError, match="Name a tokenizer"):
        embed(folder, TEXTS)
    tokenizer.save_pretrained("study/words")
    assert_close(embed(folder, TEXTS, tokenizer="study/words"), plain_mean(network, tokenizer))

    texts = [f"{text} and then {other}" for text in TEXTS for other in TEXTS] + TEXTS
    Path("study/texts.txt").write_text("\n".join(texts))
    options = {"controls": ["static", "untrained", "surprisal"], "cv": 3}
    brain = arcuate.simulate_brain(embed(whole, texts), participants=2, voxels=20)
    pd.testing.assert_frame_equal(
        arcuate.decode(brain, embed(folder, texts, tokenizer="study/words"), **options).controls,
        arcuate.decode(brain, embed(whole, texts), **options).controls,
    )

    Path("study/study.toml").write_text(
        '[data]\nstimuli = "texts.txt"\n[models.mine]\nmodel = "model"\ntokenizer = "words"\n[surprisal]\n'
    )
    arguments = ["--model", folder, "--tokenizer", "study/words", "--stimuli", "study/texts.txt"]
    for _ in range(2):  # The second time, two words have exchanged their tokens.
        pair = network, transformers.AutoTokenizer.from_pretrained("study/words")
        assert command("embed", *arguments, "--out", "features.nc").status == 0
        assert_close(arcuate.read_features("features.nc"), embed(pair, texts))
        for given, table in [
            (["run", "study/study.toml"], "surprisal/words.csv"),
            (["surprisal", *arguments], "words.csv"),
        ]:
            assert command(*given, "--out", given[0]).status == 0
            assert_close(pd.read_csv(Path(given[0], table)).surprisal, surprisal(pair, texts).words.surprisal)
        path = Path("study/words/tokenizer.json")
        path.write_text(
            path.read_text().replace('"dog"', '"_"').replace('"cat"', '"dog"').replace('"_"', '"cat"')
        )


def with_adapter(base, head, folder, seed=0, **settings):
    """Saves an adapter that changes the model, and gives the model with it."""
    torch.manual_seed(seed)
    labels = {"num_labels": 3} if "Classification" in head else {}
    network = getattr(transformers, head).from_pretrained(base, **labels)
    config = peft.LoraConfig(r=2, target_modules="all-linear", init_lora_weights=False, **settings)
    with warnings.catch_warnings(action="ignore"):
        adapted = peft.get_peft_model(network, config).eval()
        adapted.save_pretrained(folder)
    return adapted


@pytest.mark.parametrize(
    ("family", "head", "settings"),
    [
        ("llama", CAUSAL, {"task_type": "CAUSAL_LM"}),
        ("gpt2", CAUSAL, {"use_dora": True}),
        ("llama", "AutoModel", {"task_type": "FEATURE_EXTRACTION"}),
        ("bert", "AutoModelForSequenceClassification", {"task_type": "SEQ_CLS"}),
        ("bert", "AutoModelForMaskedLM", {}),
    ],
)
def test_an_adapter_gives_what_peft_gives(family, head, settings, saved, tmp_path):
    base, _, tokenizer = saved(family, "AutoModelForPreTraining" if family == "bert" else CAUSAL)
    adapted = with_adapter(base, head, tmp_path / "adapter", **settings)
    features = embed(tmp_path / "adapter", TEXTS)
    assert_close(features, plain_mean(adapted, tokenizer))
    assert np.abs(features.values - embed(base, TEXTS).values).max() > 0.01
    assert_close(embed((adapted, tokenizer), TEXTS), features)
    assert features.attrs["base"] == str(base)
    if head == CAUSAL:
        assert_close(
            *(surprisal(one, TEXTS).words.surprisal for one in (tmp_path / "adapter", (adapted, tokenizer)))
        )


def test_an_adapters_key_follows_its_base_and_the_hub_serves_both(hub, saved, command, tmp_path):
    base, _, tokenizer = saved("llama", CAUSAL)
    expected = plain_mean(with_adapter(base, CAUSAL, tmp_path / "adapter", task_type="CAUSAL_LM"), tokenizer)
    hub["lab/adapter", "main"] = tmp_path / "adapter"
    assert_close(embed("lab/adapter", TEXTS), expected)

    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    for seed in (1, 2):
        saved("llama", CAUSAL, folder=base, seed=seed)
        command(
            "embed",
            "--model",
            tmp_path / "adapter",
            "--stimuli",
            tmp_path / "texts.txt",
            "--out",
            tmp_path / "a.nc",
        )
        assert_close(arcuate.read_features(tmp_path / "a.nc"), embed(tmp_path / "adapter", TEXTS))


def test_an_adapter_that_does_not_fit_is_refused_not_ignored(saved, tmp_path):
    base, *_ = saved("llama", CAUSAL)
    with_adapter(base, CAUSAL, folder := tmp_path / "adapter", task_type="CAUSAL_LM")
    saved("llama", CAUSAL, folder=base, num_hidden_layers=2)
    with pytest.raises(InputError, match="weights of adapter cannot be read"):
        embed(folder, TEXTS)
    shutil.copy(base / "model.safetensors", folder)
    with pytest.raises(InputError, match="both a model and an adapter"):
        embed(folder, TEXTS)
    (folder / "model.safetensors").unlink()
    shutil.rmtree(base)
    with pytest.raises(InputError, match=r"base of the adapter.*base_model_name_or_path"):
        embed(folder, TEXTS)


def attributes_of(module):
    """transformers 5.0 puts a block's own `forward` back as an attribute, which changes nothing."""
    own_forward = type(module).forward.__get__(module)
    return sorted(name for name, value in vars(module).items() if name != "forward" or value != own_forward)


def state_of(network, tokenizer):
    modules = [
        (type(one), one.training, len(one._forward_hooks), len(one._forward_pre_hooks), attributes_of(one))
        for one in network.modules()
    ]
    weights = [
        (one.dtype, one.requires_grad, one.grad, one.stride(), one.tolist()) for one in network.parameters()
    ]
    settings = network.config.to_dict(), network.config._attn_implementation
    return modules, weights, settings, tokenizer.backend_tokenizer.to_str(), tokenizer.special_tokens_map


@pytest.mark.parametrize(
    ("family", "dtype"), [("gpt2", "float32"), ("phi", "float32"), ("llama", "bfloat16")]
)
def test_a_network_in_memory_is_left_as_it_was_found(family, dtype, saved):
    folder, _, tokenizer = saved(family, CAUSAL)
    network = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).train()
    network.save_pretrained(folder)
    network.get_input_embeddings().eval().requires_grad_(False)
    tokenizer.pad_token = None
    tokenizer(TEXTS, truncation=True, max_length=2)
    pair, before, generator = (network, tokenizer), state_of(network, tokenizer), torch.get_rng_state()

    assert_close(embed(pair, TEXTS, layers="all"), embed(folder, TEXTS, layers="all"))
    assert_close(surprisal(pair, TEXTS).words.surprisal, surprisal(folder, TEXTS).words.surprisal)
    train = pd.DataFrame({"text": TEXTS, "label": list("aba")})
    options = {"stimuli": TEXTS, "steps": 2, "batch_size": 3, "learning_rate": 1e-3, "precision": "float32"}
    assert_close(*(finetune(model, "classify", train, **options).features for model in (pair, folder)))
    (corpus := folder.parent / f"{family}.txt").write_text(" . ".join(TEXTS * 200))
    options |= {"max_length": 16, "max_dev": 2}
    assert_close(*(finetune(model, "lm", corpus, **options).features for model in (pair, folder)))
    assert_close(*(arcuate.control_features(TEXTS, "static", model)["static"] for model in (pair, folder)))

    assert state_of(network, tokenizer) == before
    assert torch.equal(torch.get_rng_state(), generator)
    assert pickle.dumps(network)


def test_the_callers_hooks_count_and_are_never_dropped_silently(saved):
    _, network, tokenizer = saved("bert")
    network.encoder.layer[2].attention.output.register_forward_hook(lambda _, __, states: states.cumsum(1))
    features = embed((network, tokenizer), TEXTS, pooling="last")
    with torch.no_grad():
        assert_close(features[0], network(**tokenizer(TEXTS[0], return_tensors="pt"))[0][0, -1])
    with pytest.raises(InputError, match="has hooks"):
        finetune(
            (network, tokenizer), "classify", pd.DataFrame({"text": TEXTS, "label": list("aba")}), steps=1
        )


def test_what_a_network_in_memory_cannot_do_is_said(saved):
    _, network, tokenizer = saved("gpt2")
    for wrong in (network, (tokenizer, network), (torch.nn.Linear(1, 1), tokenizer)):
        with pytest.raises(InputError, match=r"\(network, tokenizer\)"):
            embed(wrong, TEXTS)
    features = embed((network, tokenizer), [f"{one} and {other}" for one in TEXTS for other in TEXTS])
    with pytest.raises(InputError, match="was a network in memory"):
        arcuate.decode(arcuate.simulate_brain(features), features, cv=3, controls="untrained")


def test_the_probe_takes_networks_and_checkpoints(run, saved, tmp_path):
    lines = [
        "".join(
            f"{n}\t{word}\t_\tX\t_\t_\t{n // 2}\tdep\t_\t_\n"
            for n, word in enumerate(f"{one} {other}".split(), 1)
        )
        for one in TEXTS
        for other in TEXTS
    ]
    (treebank := tmp_path / "trees.conllu").write_text("\n".join(lines))
    _, network, tokenizer = saved("gpt2")
    options = {"layers": -1, "epochs": 1, "rank": 4}
    scores = arcuate.probe(
        [run[0], (network, tokenizer), (deepcopy(network), tokenizer)], treebank, **options
    ).scores
    assert scores.step.fillna(-1).tolist() == [50, 200, 1000, -1, -1]
    result = arcuate.probe((network, tokenizer), treebank, **options)
    assert len(arcuate.parse(result, TEXTS[0], model=(network, tokenizer)).parses) == 4
    assert arcuate.save(result, tmp_path / "out").exists()
