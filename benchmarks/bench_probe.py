"""Probe training beside the usual loop. With --whole, all of EWT from text to scores instead."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from measuring import REAL_DATA, measure, print_comparison

from arcuate import probe
from arcuate.analyses.probe.corpus import choose_sentences
from arcuate.analyses.probe.options import ProbeOptions
from arcuate.analyses.probe.scores import predict, score_table
from arcuate.analyses.probe.training import train_probes
from arcuate.analyses.probe.vectors import standardise, standardised_words, word_batches
from arcuate.data.treebank import read_treebank
from arcuate.models.opening import open_model

MODEL, N_LAYERS, LAYER = "google-bert/bert-base-uncased", 13, 7
RANK, EPOCHS, BATCH, RATE = 30, 10, 40, 1.1e-3
TRAIN, DEV = (REAL_DATA / "text" / "ud" / f"en_ewt-ud-{split}.conllu" for split in ("train", "dev"))


def corpus():
    return choose_sentences(read_treebank(TRAIN), read_treebank(DEV)[::4], [], 1000, 0)


def take_vectors(folder):
    """Save the training words of all layers, and return the test words of the layer that is compared."""

    def job():
        model, sentences = open_model(MODEL), corpus()
        words = standardised_words(model, sentences.train, range(N_LAYERS))
        np.save(folder / "train.npy", words.vectors.numpy())
        test = np.empty((sentences.test.bounds[-1], words.vectors.shape[-1]), np.float32)
        for rows, forms, vectors in word_batches(model, sentences.test, [LAYER]):
            test[rows] = standardise(vectors, forms, words.mean[LAYER], words.scale[LAYER])[0]
        return test

    return job


def with_arcuate(folder):
    vectors, gold = torch.from_numpy(np.load(folder / "train.npy")), corpus().train.distances
    return lambda: train_probes(vectors, gold, ProbeOptions(train=(), rank=RANK, epochs=EPOCHS))[0][LAYER].T


def with_usual_loop(folder):
    """Pad each batch and expand pairwise differences, with the same standardised vectors, size of start and rates."""
    gold = [torch.tensor(own, dtype=torch.float32) for own in corpus().train.distances]
    layer = torch.tensor(np.load(folder / "train.npy", mmap_mode="r")[LAYER], dtype=torch.float32)
    sentences = layer.split([len(own) for own in gold])

    def job():
        torch.manual_seed(0)
        projection = torch.empty(layer.shape[1], RANK).uniform_(-0.0025, 0.0025).requires_grad_()
        adam = torch.optim.Adam([projection], lr=RATE, fused=True)
        falling = torch.optim.lr_scheduler.LinearLR(adam, 1, 0, EPOCHS * len(gold) // BATCH)
        for _ in range(EPOCHS):
            for batch in torch.randperm(len(gold)).view(-1, BATCH).tolist():
                padded = torch.nn.utils.rnn.pad_sequence([sentences[at] for at in batch], batch_first=True)
                lengths = torch.tensor([len(gold[at]) for at in batch])
                targets = torch.zeros(BATCH, padded.shape[1], padded.shape[1])
                for target, at in zip(targets, batch, strict=True):
                    target[: len(gold[at]), : len(gold[at])] = gold[at]
                points = padded @ projection
                distances = (points[:, :, None] - points[:, None]).square().sum(dim=-1)
                errors = ((distances - targets).abs() * (targets > 0)).sum(dim=(1, 2))
                adam.zero_grad()
                (errors / lengths**2).mean().backward()
                adam.step()
                falling.step()
        return projection.detach().numpy()

    return job


def whole_treebank():
    return lambda: probe(MODEL, TRAIN, DEV, layers="all").scores


def compare_training():
    with tempfile.TemporaryDirectory() as name:
        test_words = measure(take_vectors, Path(name), repeats=1).answer
        ours, theirs = (measure(job, Path(name), repeats=2) for job in (with_arcuate, with_usual_loop))
    test = corpus().test
    scores = score_table(
        predict(np.stack([test_words @ ours.answer, test_words @ theirs.answer]), test), test, 0
    )
    print(f"UUAS at layer {LAYER}: arcuate {scores.uuas[0]:.3f}, the usual loop {scores.uuas[1]:.3f}")
    assert scores.uuas[0] >= scores.uuas_low[1]
    print_comparison(
        f"One layer's probe on 1,000 sentences (arcuate: {N_LAYERS} layers at once, over {N_LAYERS})",
        replace(ours, seconds=ours.seconds / N_LAYERS),
        {"the usual loop": theirs},
    )


if __name__ == "__main__":
    if "--whole" in sys.argv:
        whole = measure(whole_treebank, repeats=1)
        print(whole.answer.drop(columns=["model", "depth"]).round(3).to_string(index=False))
        print_comparison(f"All of EWT, {N_LAYERS} layers of BERT-base, from text to scores", whole)
    else:
        compare_training()
