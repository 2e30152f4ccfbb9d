"""What only a pretend card can show: how often it is waited for, and cards that cannot be used."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers

import arcuate
from arcuate.models import devices

pytestmark = pytest.mark.skipif(
    torch.cuda.is_available(), reason="the pretend card would share torch with a real one"
)


def test_it_refuses_what_cuda_refuses(pretend):
    with pretend() as rules:
        there, here = torch.eye(3, device="cuda"), torch.eye(3)
        with pytest.raises(RuntimeError, match="both the card and the host"):
            there @ here
        with pytest.raises(TypeError, match="NumPy"):
            np.asarray(there[0] * 2)
        with pytest.raises(RuntimeError, match="from a thread"), ThreadPoolExecutor(1) as pool:
            pool.submit(torch.linalg.eigh, there).result()
        assert (here.to(there.device) + there).cpu().numpy().sum() == 6
    assert (rules.counts["copies"], rules.counts["waits"]) == (1, 1)


@pytest.mark.parametrize(
    ("analysis", "shape", "most"),
    [("encode", (192, 256, 200), 150), ("encode", (900, 128, 200), 500), ("decode", (192, 256, 200), 150)],
)
def test_small_solves_are_batched(analysis, shape, most, labelled, pretend):
    features = labelled(np.random.default_rng(0).normal(size=shape[:2]))
    brain = arcuate.simulate_brain(features, participants=1, voxels=shape[2], noise=1)
    with pretend() as rules:
        getattr(arcuate, analysis)(brain, features, device="cuda")
    assert 0 < rules.counts["copies"] + rules.counts["waits"] < most, rules.counts


def test_auto_leaves_regressions_on_the_cpu(labelled, pretend):
    features = labelled(np.random.default_rng(0).normal(size=(40, 5)))
    with pretend() as rules:
        arcuate.encode(arcuate.simulate_brain(features, participants=1, voxels=5), features)
    assert not rules.counts


def test_no_kernels_are_fetched(inputs, pretend, monkeypatch):
    asked, load = [], transformers.PreTrainedModel.from_pretrained.__func__

    def recorded(kind, *arguments, **options):
        asked.append(options.get("use_kernels"))
        return load(kind, *arguments, **options)

    monkeypatch.setattr(transformers.PreTrainedModel, "from_pretrained", classmethod(recorded))
    with pretend():
        arcuate.finetune(inputs.models["llama"], "sst2", inputs.tasks["sst2"], steps=1, batch_size=2)
    assert set(asked) == {False}


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """NVIDIA's driver shows a card."""
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho Tesla T4\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.version, "cuda", None)


@pytest.mark.usefixtures("driver")
def test_auto_says_once_that_torch_lacks_cuda(inputs, caplog):
    arcuate.embed(inputs.models["bert"], inputs.texts, device="cpu")
    assert not caplog.messages
    for _ in range(2):
        arcuate.embed(inputs.models["bert"], inputs.texts)
    (message,) = caplog.messages
    assert "Running on the CPU" in message
    assert "built without CUDA, and cannot use the Tesla T4" in message
    with pytest.raises(arcuate.InputError, match="built without CUDA"):
        arcuate.embed(inputs.models["bert"], inputs.texts, device="cuda")


@pytest.mark.usefixtures("driver")
def test_each_command_says_so_though_the_hardware_is_remembered(inputs, command, tmp_path):
    (tmp_path / "texts.txt").write_text("\n".join(inputs.texts))
    given = ["--model", inputs.models["bert"], "--stimuli", tmp_path / "texts.txt", "--out", tmp_path / "out"]
    for _ in range(2):
        devices.warn_of_idle_card.cache_clear()
        assert command("embed", *given).err.count("cannot use the Tesla T4") == 1


@pytest.mark.usefixtures("driver")
def test_an_old_driver_is_named(monkeypatch, caplog):
    complaints = ["CUDA initialization: The NVIDIA driver on your system is too old. Please update it."]

    def is_available():
        while complaints:
            warnings.warn(complaints.pop(), stacklevel=1)
        return False

    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    assert devices.choose_device("auto").type == "cpu"
    assert "cannot start the Tesla T4" in caplog.text
    assert "driver on your system is too old" in caplog.text


@pytest.mark.usefixtures("driver")
def test_a_card_that_was_hidden_on_purpose_goes_unmentioned(monkeypatch, caplog):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert devices.choose_device("auto").type == "cpu"
    assert not caplog.messages


@pytest.mark.parametrize(
    ("capability", "built", "works"),
    [
        ((7, 0), "sm_75 sm_80 sm_120 compute_120", False),
        ((8, 9), "sm_75 sm_86 sm_90", True),
        ((12, 0), "sm_80 sm_90", False),
        ((12, 0), "sm_80 compute_90", True),
        ((9, 4), "gfx90a gfx942", True),
    ],
)
def test_a_card_that_torch_has_no_code_for(capability, built, works, pretend, caplog):
    with pretend(), pytest.MonkeyPatch.context() as patch:
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        patch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        patch.setattr(torch.cuda, "get_arch_list", built.split)
        assert devices.choose_device("auto").type == ("cuda" if works else "cpu")
    assert ("has no code for the Pretend card" in caplog.text) != works
