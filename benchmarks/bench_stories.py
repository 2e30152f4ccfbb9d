"""Running text: a story through GPT-2, story fMRI from files to report, and epochs. The responses are simulated.

Name the jobs to run, of embed, fmri and lags, or run all.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from measuring import REAL_DATA, Measurement, measure, print_comparison

import arcuate
from arcuate.analyses.brain.arranging import arranged
from arcuate.analyses.brain.encode.options import EncodeOptions
from arcuate.analyses.brain.method import RELATIVE_ALPHAS
from arcuate.analyses.inputs import Inputs
from arcuate.cli import main
from arcuate.data.labelled import stimulus_coords
from arcuate.numerics.folds import stretches

GPT2, N_WORDS, CONTEXT, TIMED_WORDS = "openai-community/gpt2", 5000, 256, 48
N_UNITS, TR, GAP = 768, 2.0, 16
N_FOLDS, CHECKED = 8, 20


def podcast():
    words = arcuate.read_words(REAL_DATA / "formats/transcripts/podcast-samples-512hz.csv", time_unit="512Hz")
    return words[:N_WORDS]


def embed_with_arcuate():
    words = podcast()
    arcuate.embed(GPT2, words[:10])
    return lambda: arcuate.embed(GPT2, words, pooling="last").values[CONTEXT]


def embed_word_by_word():
    """Some of the words, each after 256 others, in batches. The first of them has all of its story before it."""
    import torch
    import transformers

    tokenizer, network = (
        transformers.AutoTokenizer.from_pretrained(GPT2),
        transformers.AutoModel.from_pretrained(GPT2),
    )
    tokenizer.pad_token, words = tokenizer.eos_token, list(podcast().text)
    ends = np.linspace(CONTEXT, N_WORDS - 1, TIMED_WORDS).astype(int)
    texts = [tokenizer.bos_token + " ".join(words[end - CONTEXT : end + 1]) for end in ends]

    def job():
        vectors = []
        for start in range(0, len(texts), 4):
            batch = tokenizer(texts[start : start + 4], padding=True, return_tensors="pt")
            with torch.inference_mode():
                states = network(**batch, use_cache=False).last_hidden_state
            vectors += list(states[range(len(states)), batch.attention_mask.sum(1) - 1].numpy())
        return vectors[0]

    return job


def compare_embedding():
    ours, part = measure(embed_with_arcuate, repeats=2), measure(embed_word_by_word, repeats=2)
    np.testing.assert_allclose(ours.answer, part.answer, atol=2e-3)
    peer = Measurement(part.seconds * N_WORDS / TIMED_WORDS, part.peak_gb, None)
    print_comparison(
        "5,000 words through GPT-2", ours, {f"a pass for each word, scaled from {TIMED_WORDS}": peer}
    )


def random_features(words):
    """Like a model's, their variance falls off over the components."""
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(N_UNITS, N_UNITS)) / np.arange(1, N_UNITS + 1)[:, None] ** 0.7
    values = (rng.normal(size=(len(words), N_UNITS)) @ mixing).astype(np.float32)
    return xr.DataArray(values, stimulus_coords(words), ("stimulus", "unit"))


def write_stories(folder):
    onsets = np.round(4 + np.arange(1750) / 3, 3)
    rng = np.random.default_rng(1)
    tables = [
        pd.DataFrame(
            {
                "story": f"story{n}",
                "word": rng.choice(["a", "ferry", "crossed"], len(onsets)),
                "onset": onsets,
            }
        )
        for n in range(10)
    ]
    pd.concat(tables).to_csv(folder / "words.csv", index=False)
    features = random_features(arcuate.read_words(folder / "words.csv"))
    arcuate.save(features, folder / "features.nc")
    (recording,) = arcuate.simulate_brain(features, participants=1, voxels=20_000, tr=TR).values()
    (folder / "bold").mkdir()
    for story in np.unique(recording.story):
        np.save(folder / "bold" / f"S1_{story}.npy", recording.values[recording.story.values == story][:300])


def fmri_with_arcuate(folder):
    def job():
        flags = {"words": "words.csv", "features": "features.nc", "brain": "bold", "out": "results"}
        assert not main(
            ["encode", "--tr", str(TR), *(f"--{name}={folder / path}" for name, path in flags.items())]
        )

    return job


def nested_himalaya(features, responses, folds, gap, backend):
    """The last outer fold's predictions for a few voxels, with the other outer folds as inner ones."""
    from himalaya.backend import set_backend
    from himalaya.kernel_ridge import KernelRidgeCV
    from himalaya.ridge import RidgeCV
    from scipy.ndimage import binary_dilation
    from scipy.stats import zscore

    set_backend(backend)
    features, responses = zscore(features).astype(np.float32), zscore(responses).astype(np.float32)
    solver = KernelRidgeCV if features.shape[1] > 0.75 * len(features) else RidgeCV
    near = [binary_dilation(folds == fold, np.ones(2 * gap + 1)) for fold in np.unique(folds)]

    def job():
        train = np.flatnonzero(~near[-1])
        inner = [
            (np.flatnonzero(~barred[train]), np.flatnonzero(folds[train] == fold))
            for fold, barred in enumerate(near[:-1])
        ]
        alphas = RELATIVE_ALPHAS * features.shape[1]
        model = solver(alphas, cv=inner, fit_intercept=True, solver_params={"n_targets_batch": 2048})
        model.fit(features[train], responses[train])
        return np.asarray(model.predict(features[folds == folds.max()]))[:, :CHECKED]

    return job


def fmri_with_himalaya(folder, backend):
    """It is handed features that are resampled already."""
    brain = arcuate.read_brain(folder / "bold", arcuate.read_words(folder / "words.csv"), tr=TR)
    inputs = arranged(
        Inputs.of_features(arcuate.read_features(folder / "features.nc"), brain), EncodeOptions()
    )
    stories = pd.factorize(inputs.stimuli.story)[0]
    features = pd.DataFrame(inputs.features().vectors(0))
    features = (features - features.mean()) / features.std(ddof=0)
    features = (features - features.groupby(stories).transform("mean")).to_numpy()
    folds = stretches(stories, np.arange(len(stories)), N_FOLDS)
    return nested_himalaya(features, inputs.brain["S1"].values, folds, 0, backend)


def against_himalaya(result, prepare, *arguments):
    """Its time for one outer fold, scaled to all, after a check against the predictions in `result`."""
    ((ours,),) = (by_participant.values() for by_participant in result.predictions.values())
    ours, peers = ours.transpose("stimulus", ...).values.reshape(ours.sizes["stimulus"], -1), {}
    for backend in ("numpy", "torch"):
        peer = measure(prepare, *arguments, backend, repeats=1)
        alike = [
            np.corrcoef(*pair)[0, 1] for pair in zip(peer.answer.T, ours[-len(peer.answer) :].T, strict=True)
        ]
        # For a few voxels, two penalties nearly tie.
        assert np.median(alike) > 0.999, alike
        peers[f"himalaya's fit alone, {backend}"] = Measurement(peer.seconds * N_FOLDS, peer.peak_gb, None)
    return peers


def compare_fmri():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_stories(folder)
        os.environ["ARCUATE_CACHE"] = str(folder / "cache")
        ours = measure(fmri_with_arcuate, folder, repeats=1)
        words, columns = arcuate.read_words(folder / "words.csv"), [str(at) for at in range(CHECKED)]
        brain = arcuate.read_brain(folder / "bold", words, tr=TR, columns=columns)
        few = arcuate.encode(
            brain, arcuate.read_features(folder / "features.nc"), controls="none", keep="predictions"
        )
        peers = against_himalaya(few, fmri_with_himalaya, folder)
    print_comparison(
        "10 stories, 3,000 volumes, 768 units at 4 delays, 20,000 voxels: files to report", ours, peers
    )


def epochs():
    features = random_features(podcast())
    rng = np.random.default_rng(2)
    signal = features.values @ rng.normal(size=(N_UNITS, 100)).astype(np.float32)
    lags = np.arange(80) * 0.025 - 0.5
    course = np.exp(-(((lags - 0.4) / 0.2) ** 2))[:, None, None] * 0.3
    values = (course * signal / signal.std(axis=0) + rng.normal(size=(80, N_WORDS, 100))).astype(np.float32)
    return features, xr.DataArray(values, {"lag": lags}, ("lag", "stimulus", "voxel"))


def lags_with_arcuate():
    features, responses = epochs()
    return lambda: arcuate.encode(responses, features, gap=GAP, controls="none").summary


def lags_with_himalaya(backend):
    features, responses = epochs()
    rows = np.arange(N_WORDS)
    return nested_himalaya(
        features.values, np.hstack(list(responses.values)), stretches(rows, rows, N_FOLDS), GAP, backend
    )


def compare_lags():
    ours = measure(lags_with_arcuate, repeats=1)
    features, responses = epochs()
    few = arcuate.encode(
        responses[0, :, :CHECKED].drop_vars("lag"), features, gap=GAP, controls="none", keep="predictions"
    )
    peers = against_himalaya(few, lags_with_himalaya)
    print_comparison("5,000 words by 100 electrodes by 80 lags", ours, peers)


if __name__ == "__main__":
    jobs = {"embed": compare_embedding, "fmri": compare_fmri, "lags": compare_lags}
    for job in sys.argv[1:] or jobs:
        jobs[job]()
