"""The paper's 19,584 decoders as a study, from simulated files of its size; and the same study once more."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from measuring import measure, print_comparison

import arcuate

N_STIMULI, N_UNITS, N_VOXELS, N_PARTICIPANTS, N_STEPS = 384, 768, 200_000, 8, 51
RUNS = {
    "mnli": 8,
    "qqp": 8,
    "squad2": 8,
    "sst2": 8,
    "lm": 4,
    "lm-pos": 4,
    "lm-scrambled": 4,
    "lm-scrambled-para": 4,
}


def write_inputs(folder):
    """Twenty latent causes drive voxels and features alike. Each run drifts from a shared start."""
    rng = np.random.default_rng(0)
    normal = partial(rng.standard_normal, dtype=np.float32)
    latent, ids = normal((N_STIMULI, 20)), [f"s{row}" for row in range(N_STIMULI)]
    stimuli = pd.DataFrame({"text": ["word " * (3 + row % 9) + own for row, own in enumerate(ids)]}, ids)
    stimuli.assign(passage=np.arange(N_STIMULI) // 4).to_csv(folder / "stimuli.csv", index_label="stimulus")
    (folder / "responses").mkdir()
    for number in range(N_PARTICIPANTS):
        noise = rng.random((N_STIMULI, N_VOXELS), dtype=np.float32)
        np.save(folder / f"responses/P{number}.npy", 300 * noise + latent @ normal((20, N_VOXELS)))
    start = latent @ normal((20, N_UNITS)) + 4 * normal((N_STIMULI, N_UNITS))
    drift = np.linspace(0, 4, N_STEPS, dtype=np.float32)[:, None, None]
    for task, runs in RUNS.items():
        values = start + drift * normal((runs, 1, N_STIMULI, N_UNITS))
        coords = {"run": range(1, runs + 1), "step": range(0, 5 * N_STEPS, 5), "stimulus": ids}
        arcuate.save(xr.DataArray(values, coords, (*coords, "unit")), folder / f"{task}.nc")
    models = "".join(f'[models.{task}]\nfeatures = "{task}.nc"\n' for task in RUNS)
    (folder / "study.toml").write_text(
        f'[data]\nstimuli = "stimuli.csv"\nbrain = "responses"\n{models}[decode]\n'
    )


def first_run(folder):
    return lambda: arcuate.run(folder / "study.toml")["decode"].scores


def one_call(folder):
    stimuli = arcuate.read_stimuli(folder / "stimuli.csv")
    features = arcuate.read_features(folder / "lm.nc", stimuli).sel(run=2, step=[0, 250])
    return arcuate.decode(np.load(folder / "responses/P3.npy"), features).scores


def command(folder):
    arguments = [sys.executable, "-m", "arcuate", "run", folder / "study.toml", "--out", folder / "out"]
    return lambda: subprocess.run(arguments, check=True, capture_output=True).stderr


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["ARCUATE_CACHE"] = str(folder / "cache")
        write_inputs(folder)
        first = measure(first_run, folder, repeats=1)
        same = first.answer.query("participant == 'P3' and model == 'lm' and run == 2 and step in (0, 250)")
        np.testing.assert_allclose(same[["rank", "mse"]], one_call(folder)[["rank", "mse"]], rtol=1e-9)
        print_comparison(f"{len(first.answer):,} decoders with their controls and tables, from files", first)
        for job, repeats in [("into a new folder: tables and figures", 1), ("into the same folder", 2)]:
            again = measure(command, folder, repeats=repeats)
            assert not again.answer, "a task ran again"
            print(f"\nThe finished study, by the command, {job}: {again.seconds:.1f} s", flush=True)
