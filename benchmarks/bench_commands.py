"""Every job from files to a report, by the library and by the command, at a usual size and at ten times that.

The models are small, so that what surrounds them shows. Name jobs to run only those.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from measuring import REAL_DATA, measure

import arcuate

ENCODER, CAUSAL = "google/bert_uncased_L-2_H-128_A-2", "distilbert/distilgpt2"
TEXT = REAL_DATA / "text"
RNG = np.random.default_rng(27)


def write_texts(count, **columns):
    sentences = pd.read_table(TEXT / "qqp/train.tsv", quoting=3).question1.drop_duplicates()[:count]
    pd.DataFrame({"text": sentences.to_numpy(), **columns}).to_csv("stimuli.csv", index=False)
    return arcuate.read_stimuli("stimuli.csv")


def write_layers(stimuli):
    values = RNG.standard_normal((7, len(stimuli), 512), dtype=np.float32).cumsum(axis=0)
    features = xr.DataArray(
        values, {"layer": range(7), "stimulus": stimuli.index}, ("layer", "stimulus", "unit")
    )
    arcuate.save(features, "features.nc")
    return features


def write_brains(n_participants, n_stimuli, n_voxels):
    features = write_layers(write_texts(n_stimuli, passage=np.arange(n_stimuli) // 5))
    Path("simulated").mkdir()
    for name, responses in arcuate.simulate_brain(
        features[3], participants=n_participants, voxels=n_voxels
    ).items():
        np.save(f"simulated/{name}.npy", responses.values)


def write_items(count):
    items, conditions = np.divmod(np.arange(5 * count), 5)
    write_layers(write_texts(5 * count, item=items, condition=np.array(["base", *"abcd"])[conditions]))


def write_ratings(count):
    cells = pd.MultiIndex.from_product(
        [range(count), list("abc"), list("xy")], names=["item", "first", "second"]
    )
    cells.to_frame().assign(value=RNG.normal(size=len(cells))).to_csv("ratings.csv", index=False)


def write_trees(count):
    trees = (TEXT / "ud/en_ewt-ud-train.conllu").read_text(encoding="utf-8").split("\n\n")
    Path("trees.conllu").write_text("\n\n".join(trees[:count]) + "\n", encoding="utf-8")


def features():
    return arcuate.read_features("features.nc", "stimuli.csv")


def brain():
    return arcuate.read_brain("simulated", "stimuli.csv")


class Job(NamedTuple):
    grows: str
    usual_size: int
    write_inputs: Callable
    call: Callable
    arguments: str
    compared_table: str | None


SAVED = "--stimuli stimuli.csv --features features.nc"
JOBS = {
    "decode": Job(
        "participants", 3, lambda n: write_brains(n, 300, 4000),
        lambda n: arcuate.decode(brain(), features()), f"--brain simulated {SAVED}", "scores",
    ),
    "encode": Job(
        "voxels", 2000, lambda n: write_brains(2, 300, n),
        lambda n: arcuate.encode(brain(), features()), f"--brain simulated {SAVED}", "scores",
    ),
    "rsa": Job(
        "stimuli", 300, lambda n: write_brains(3, n, 4000),
        lambda n: arcuate.rsa(features(), brain()), f"--brain simulated {SAVED}", "scores",
    ),
    "pairs": Job("items", 150, write_items, lambda n: arcuate.compare_pairs(features()), SAVED, "anova"),
    "anova": Job(
        "items", 150, write_ratings,
        lambda n: arcuate.anova("ratings.csv", within=["first", "second"]),
        "ratings.csv --within first second", "anova",
    ),
    "embed": Job(
        "sentences", 1000, write_texts, lambda n: arcuate.embed(ENCODER, arcuate.read_stimuli("stimuli.csv")),
        f"--stimuli stimuli.csv --model {ENCODER}", None,
    ),
    "surprisal": Job(
        "sentences", 100, write_texts, lambda n: arcuate.surprisal(CAUSAL, arcuate.read_stimuli("stimuli.csv")),
        f"--stimuli stimuli.csv --model {CAUSAL}", "words",
    ),
    "probe": Job(
        "sentences", 1000, write_trees, lambda n: arcuate.probe(ENCODER, "trees.conllu"),
        f"--train trees.conllu --model {ENCODER}", "scores",
    ),
    "finetune": Job(
        "steps", 25, lambda n: write_texts(300),
        lambda n: arcuate.finetune(
            ENCODER, "sst2", TEXT / "sst2/train.tsv", stimuli=arcuate.read_stimuli("stimuli.csv"), steps=n
        ),
        f"--model {ENCODER} --task sst2 --train {TEXT}/sst2/train.tsv --stimuli stimuli.csv --steps {{n}}", "curves",
    ),
}  # fmt: skip


def by_library(name, size):
    def job():
        start = time.perf_counter()
        result = JOBS[name].call(size)
        computed = time.perf_counter() - start
        arcuate.save(result, "library")
        return computed

    return job


def by_command(name, size):
    start, arguments = time.perf_counter(), JOBS[name].arguments.format(n=size).split()
    subprocess.run(
        [sys.executable, "-m", "arcuate", name, *arguments, "--out", "command"],
        check=True,
        capture_output=True,
    )
    return time.perf_counter() - start


def run(name, size):
    grows, table = JOBS[name].grows, JOBS[name].compared_table
    JOBS[name].write_inputs(size)
    library, command = measure(by_library, name, size, repeats=1), by_command(name, size)
    if table is None:
        np.testing.assert_allclose(
            *(arcuate.read_features(f"{out}/features.nc") for out in ("library", "command"))
        )
    else:
        pd.testing.assert_frame_equal(*(pd.read_csv(f"{out}/{table}.csv") for out in ("library", "command")))
    print(
        f"| `{name}` | {size:,} {grows} | {library.answer:.1f} s | {library.seconds - library.answer:.1f} s | "
        f"{library.peak_gb:.2f} GB | {command:.1f} s |",
        flush=True,
    )


if __name__ == "__main__":
    print("| Job | Size | Library | Saving | Memory | Command |\n|---|---|---|---|---|---|")
    for name in sys.argv[1:] or JOBS:
        for size in (JOBS[name].usual_size, 10 * JOBS[name].usual_size):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                os.environ["ARCUATE_CACHE"] = f"{folder}/cache"
                run(name, size)
