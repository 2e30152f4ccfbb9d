import inspect
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import errors
from safetensors.torch import load_file, save_file

from arcuate import InputError
from arcuate.api.embedding import check_model, embed


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny("bert"), tmp_path / "copy")


def test_a_bfloat16_checkpoint_is_computed_in_float32_unless_asked(folder, plain_states):
    transformers.AutoModel.from_pretrained(folder, dtype=torch.bfloat16).save_pretrained(folder)
    expected = plain_states(folder, ["A dog ran."])[0][0][-1].mean(0)
    full, half = embed(folder, ["A dog ran."]), embed(folder, ["A dog ran."], precision="bfloat16")
    assert (full.attrs["precision"], half.attrs["precision"], half.dtype) == (
        "float32",
        "bfloat16",
        np.float32,
    )
    assert np.abs(full[0] - expected).max() < 1e-5 < np.abs(half[0] - expected).max() < 0.2


def test_missing_weights_are_refused_but_a_missing_pooler_is_not(folder):
    weights = {name: value.clone() for name, value in load_file(folder / "model.safetensors").items()}
    del weights["pooler.dense.weight"]
    save_file(weights, folder / "model.safetensors")
    assert embed(folder, ["a"]).shape == (1, 16)
    del weights["encoder.layer.1.output.dense.weight"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(InputError, match=r'would be random: "encoder\.layer\.1\.output\.dense\.weight"'):
        embed(folder, ["a"])


def test_pickled_weights_load_but_run_no_code(folder, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    expected, weights = embed(folder, ["a"]), load_file(folder / "model.safetensors")
    torch.save(weights, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    np.testing.assert_array_equal(embed(folder, ["a"]), expected)
    torch.save(weights | {"extra": MakesFolder()}, folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="could run code"):
        embed(folder, ["a"])
    assert not (tmp_path / "ran").exists()


def test_a_models_own_code_is_not_run_unasked(folder):
    (folder / "config.json").write_text(
        json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}})
    )
    (folder / "own.py").write_text("raise SystemExit('the code ran')")
    with pytest.raises(InputError, match="trust_remote_code=True"):
        check_model(folder, ["a"])


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("config.json", "no config.json"), ("model.*", "no weights"), ("tokenizer*", "no tokenizer files")],
)
def test_a_folder_that_lacks_a_part_is_refused(pattern, message, folder):
    for path in folder.glob(pattern):
        path.unlink()
    with pytest.raises(InputError, match=message):
        check_model(folder, ["a"])


def test_cut_off_weights_and_other_kinds_of_model_are_refused(folder):
    os.truncate(folder / "model.safetensors", 1000)
    with pytest.raises(InputError, match="weights of copy cannot be read"):
        embed(folder, ["a"])
    transformers.ViTConfig().save_pretrained(folder)
    with pytest.raises(InputError, match="not a model of text"):
        check_model(folder, ["a"])


@pytest.mark.parametrize(("status", "message"), [(404, "Check the spelling"), (429, "limiting requests")])
def test_a_misspelt_name_and_a_rate_limit_are_told_from_a_missing_network(status, message, monkeypatch):
    class NoSuchModel(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), NoSuchModel) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        template = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        with pytest.raises(InputError, match=message):
            check_model("google-bert/bert-bass", ["a"])
    with pytest.raises(InputError, match="Check the spelling"):
        check_model("./models/my bert/", ["a"])


def test_without_a_network_nothing_is_retried_and_a_downloaded_model_works(monkeypatch):
    expected = embed("google/bert_uncased_L-2_H-128_A-2", ["a"])
    requests, httpx = [], inspect.getmodule(errors.HTTPError)  # whichever version the Hub's client uses

    def unreachable(self, request):
        requests.append(request)
        raise httpx.ConnectError("no network")

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", unreachable)
    with pytest.raises(InputError, match="cannot be reached"):
        check_model("google-bert/bert-bass", ["a"])
    assert embed("google/bert_uncased_L-2_H-128_A-2", ["a"]).identical(expected)
    assert len(requests) == 2


def test_loading_prints_nothing(tiny):
    code = "import sys; from arcuate.api.embedding import embed; embed(sys.argv[1], ['a'])"
    folder = tiny("bert", "AutoModelForMaskedLM")  # It has no pooler, and a head that embed does not use.
    result = subprocess.run([sys.executable, "-c", code, folder], capture_output=True, text=True, check=True)
    assert result.stdout + result.stderr == ""
