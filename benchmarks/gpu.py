"""Embedding, fine-tuning and encoding on a card, beside transformers and himalaya; and the paper's runs.

Models have real sizes and random weights, and all data are simulated. Every contender runs in this one process.
"""

import argparse
import os
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import bench_embed
import bench_encode
import bench_finetune
import numpy as np
import torch
import transformers
from gpu_inputs import Language

import arcuate
from arcuate.models.devices import choose_device
from arcuate.training.loop import has_fast_bfloat16

QWEN3_0_6B = {
    "hidden_size": 1024,
    "intermediate_size": 3072,
    "num_hidden_layers": 28,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "tie_word_embeddings": True,
}
TINY = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 8,
    "vocab_size": 400,
}
#: The paper's runs of each task. The masked language task stands for its three variants too.
PAPERS_RUNS = {"sst2": 8, "mnli": 8, "qqp": 8, "squad2": 8, "lm": 16}


@dataclass
class Bench:
    """A rehearsal runs on the CPU, with everything shrunk."""

    folder: Path
    rehearsal: bool

    @property
    def device(self):
        return "cpu" if self.rehearsal else "cuda"

    def size(self, real, rehearsed):
        return rehearsed if self.rehearsal else real

    def tell(self, job, times):
        print(f"{job}\n  {'rehearsed' if self.rehearsal else times}")

    @cached_property
    def language(self):
        return Language(self.size(30_000, 300))

    @cached_property
    def bert(self):
        return self.language.save_model(self.folder / "bert", "bert", **self.size({}, TINY))

    @cached_property
    def qwen(self):
        sizes = QWEN3_0_6B | self.size({}, TINY)
        return self.language.save_model(self.folder / "qwen", "qwen3", torch.bfloat16, **sizes)

    @cached_property
    def treebank(self):
        return self.language.save_treebank(self.folder / "trees.conllu", self.size(5000, 200), 16)

    def data(self, task):
        """With about the lengths of the real task's examples."""
        language, count = self.language, self.size(8000, 64)
        makers = {
            "sst2": partial(language.labelled, count, [11], 2),
            "mnli": partial(language.labelled, count, [24, 12], 3),
            "qqp": partial(language.labelled, count, [13, 13], 2),
            "squad2": partial(language.questions, count, 140),
            "lm": lambda: self.treebank,
        }
        return makers[task]()


def timed(job, repeats=2):
    """The fastest call's seconds, and the answer. An answer is on the host, so the card has finished."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = job()
        seconds.append(time.perf_counter() - start)
    return min(seconds), answer


def print_ratio(bench, job, ours, peer, theirs, target):
    times = f"arcuate {ours:.3f} s, {peer} {theirs:.3f} s: {theirs / ours:.1f} times"
    bench.tell(job, f"{times} (the target is {target})")


def embedding(bench, name, model):
    texts, running = bench.language.texts(bench.size(10_000, 40), 16), (bench.device, "bfloat16")
    folder = getattr(bench, model)
    ours, vectors = timed(bench_embed.arcuate_job(folder, texts, *running))
    peers = {size: timed(bench_embed.transformers_job(folder, texts, *running, size)) for size in (128, 1024)}
    size, (theirs, expected) = min(peers.items(), key=lambda peer: peer[1][0])
    assert np.linalg.norm(vectors - expected) < 0.05 * np.linalg.norm(expected), "The vectors differ."
    job = f"Embedding {len(texts):,} sentences with {name} in bfloat16"
    print_ratio(bench, job, ours, f"transformers in sorted batches of {size}", theirs, 2)


def finetuning(bench, task):
    steps, batch_size = bench.size((40, 32), (2, 4))
    setting = bench_finetune.Setting(bench.bert, task, bench.data(task), steps, batch_size, bench.device)
    bfloat16 = has_fast_bfloat16(choose_device(bench.device))
    ours, loss = bench_finetune.arcuate_job(setting)()
    theirs, expected = bench_finetune.trainer_job(setting, bfloat16)()
    assert np.isclose(loss, expected, rtol=1e-3), "The losses differ."
    job = f"One step of BERT-base on {batch_size} examples like {task}'s, in {'bfloat16' if bfloat16 else 'float32'}"
    print_ratio(bench, job, ours, "Trainer", theirs, 2)


def encoding(bench):
    n_voxels, backend = bench.size((50_000, "torch_cuda"), (200, "torch"))
    ours, scores = timed(bench_encode.with_arcuate(n_voxels, bench.device))
    theirs, expected = timed(bench_encode.with_himalaya(n_voxels, backend, n_voxels))
    on_cpu, _ = timed(bench_encode.with_arcuate(n_voxels), repeats=1)
    # For a few voxels, two penalties tie within float32.
    assert np.isclose(scores, expected, atol=1e-3).mean() > 0.98, "The scores differ."
    print_ratio(
        bench, f"Encoding {n_voxels:,} voxels for 384 stimuli from 768 features", ours, "himalaya", theirs, 3
    )
    bench.tell("The same on this node's CPU", f"arcuate {on_cpu:.3f} s")


def papers_run(bench, task, seconds):
    """One run with the settings of the template gauthier-levy-2019."""
    data, texts, treebank = bench.data(task), bench.language.texts(384, 12), bench.treebank
    steps, batch_size = bench.size((250, 32), (2, 4))
    run = partial(
        arcuate.finetune,
        bench.bert,
        task,
        data,
        dev=None if task == "lm" else data[:1000],
        stimuli=texts,
        steps=steps,
        every=bench.size(5, 1),
        pooling=["cls", "mean"],
        batch_size=batch_size,
        optimizer="bert-adam",
        max_length=128,
        probe_train=treebank,
        probe_max_train=bench.size(1000, 20),
        probe_every=bench.size(25, 2),
        device=bench.device,
    )
    seconds[task], _ = timed(run, repeats=1)
    bench.tell(
        f"One of the paper's runs, like {task}, with its snapshots and probes", f"{seconds[task]:.1f} s"
    )
    if seconds.keys() == PAPERS_RUNS.keys():
        minutes = sum(seconds[name] * runs for name, runs in PAPERS_RUNS.items()) / 60
        bench.tell("The paper's 48 runs, estimated from those", f"{minutes:.1f} minutes (the target is 10)")


def run_all(bench, seconds):
    """Gives whether all ran. One failure does not cost the others their turn on the card."""
    end, runs, whole = time.monotonic() + seconds, {}, True
    jobs = {
        "embedding with BERT": partial(embedding, bench, "BERT-base", "bert"),
        "encoding": partial(encoding, bench),
        **{f"fine-tuning on {task}": partial(finetuning, bench, task) for task in ("mnli", "lm")},
        "embedding with Qwen": partial(embedding, bench, "Qwen3-0.6B", "qwen"),
        **{f"the paper's run on {task}": partial(papers_run, bench, task, runs) for task in PAPERS_RUNS},
    }
    for name, job in jobs.items():
        # A job is taken to need a minute at most.
        if time.monotonic() + 60 > end:
            print(f"No time is left for {name}.")
            whole = False
            continue
        try:
            job()
        except Exception:
            print(f"Failed: {name}.\n{traceback.format_exc()}")
            whole = False
    return whole


def description(rehearsal):
    if rehearsal:
        return "A rehearsal on the CPU, with tiny models."
    try:
        card = torch.cuda.get_device_name(choose_device("cuda"))
    except arcuate.InputError as error:
        sys.exit(f"{error}\nTo try this without a card, run: bash benchmarks/gpu.sh --rehearse")
    versions = f"torch {torch.__version__}, transformers {transformers.__version__}"
    return f"{card}, {torch.get_num_threads()} threads, {versions}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="run tiny versions on the CPU")
    parser.add_argument("--describe", action="store_true", help="only name the card")
    parser.add_argument("--seconds", type=float, default=np.inf, help="start no job that may end later")
    options = parser.parse_args()
    print(description(options.rehearse))
    if not options.describe:
        os.environ.pop(
            "OMP_NUM_THREADS", None
        )  # `measuring.clock` would give CPU time, which misses the card's.
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        with tempfile.TemporaryDirectory() as folder:
            sys.exit(not run_all(Bench(Path(folder), options.rehearse), options.seconds))
