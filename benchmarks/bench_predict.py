"""Training against the nested analysis, and predicting against embedding. CPU time on one thread.

OMP_NUM_THREADS=1 python benchmarks/bench_predict.py [training] [predicting] [--sentences 100000] [--model NAME]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from measuring import REAL_DATA, measure

import arcuate
from arcuate.data.text.corpus import sentences_in

# Participants, stimuli, units and voxels.
SHAPES = [
    (1, 1000, 768, 6),
    (1, 384, 768, 20_000),
    (1, 1000, 768, 5000),
    (1, 5000, 768, 2000),
    (10, 180, 768, 180),
]


def cpu_seconds(job: Callable[[], Any], repeats: int = 1) -> float:
    def once() -> float:
        start = time.process_time()
        job()
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def training() -> None:
    pairs = [(arcuate.encode, arcuate.train_encoder), (arcuate.decode, arcuate.train_decoder)]
    rng = np.random.default_rng(0)
    for nested, train in pairs:  # for the imports
        for function in (nested, train):
            function(rng.normal(size=(40, 3)), rng.normal(size=(40, 3)))
    for n_people, n_stimuli, n_units, n_voxels in SHAPES:
        features = rng.standard_normal((n_stimuli, n_units), np.float32)
        brain = {
            str(person): features[:, :20] @ rng.standard_normal((20, n_voxels), np.float32)
            + 8 * rng.standard_normal((n_stimuli, n_voxels), np.float32)
            for person in range(n_people)
        }
        for nested, train in pairs:
            whole = cpu_seconds(partial(nested, brain, features, controls=()))
            ours = cpu_seconds(partial(train, brain, features), repeats=2)
            print(
                f"{n_people:>2} by {n_stimuli:>5,} stimuli, {n_voxels:>6,} voxels: {nested.__name__} {whole:6.2f} s, "
                f"{train.__name__} {ours:6.2f} s, ratio {ours / whole:.2f}",
                flush=True,
            )


def on_sentences(job: str, model: str, count: int) -> Callable[[], Any]:
    def sentences() -> Any:
        usable = (text for text in sentences_in(REAL_DATA / "text/books") if 4 <= len(text.split()) <= 40)
        return islice(usable, count)

    features = arcuate.embed(model, list(islice(sentences(), 200)))
    encoder = arcuate.train_encoder(np.random.default_rng(0).normal(size=(200, 100)), features)
    texts = list(sentences())
    jobs = {
        "embed": partial(arcuate.embed, model, texts),
        "predict": partial(encoder.predict, texts),
        "extremes": partial(encoder.extremes, iter(texts)),
    }

    def run() -> tuple[float, int]:
        return cpu_seconds(jobs[job]), len(texts)

    return run


def predicting(model: str, count: int) -> None:
    seconds = {}
    for job in ("embed", "predict", "extremes"):
        measured = measure(on_sentences, job, model, count, repeats=1)
        (seconds[job], n_texts), peak = measured.answer, measured.peak_gb
        ratio = seconds[job] / seconds["embed"]
        print(
            f"{job:<9}{n_texts:,} sentences: {seconds[job]:7.1f} s, ratio {ratio:.2f}, {peak:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["training", "predicting"])
    parser.add_argument("--sentences", type=int, default=100_000)
    parser.add_argument("--model", default="google/bert_uncased_L-2_H-128_A-2")
    arguments = parser.parse_args()
    if "training" in arguments.parts:
        training()
    if "predicting" in arguments.parts:
        predicting(arguments.model, arguments.sentences)
