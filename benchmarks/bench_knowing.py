"""Preferences, readouts and ablations beside their usual tools. Name jobs to run only those."""

import sys
import warnings

import numpy as np
import pandas as pd
from bench_surprisal import minicons_job
from measuring import REAL_DATA, Measurement, measure, print_comparison

CAUSAL, MASKED = "openai-community/gpt2", "google-bert/bert-base-uncased"
LAYERS, HEADS = 12, 12
BATCH = 64


def blimp(n_pairs):
    from arcuate import read_stimuli

    return read_stimuli(REAL_DATA / "pairs/blimp").groupby("suite").head(2 * n_pairs)


def surprisal_job(name, items, ablate=None):
    import transformers

    from arcuate import surprisal
    from arcuate.models.opening import open_model

    head = transformers.AutoModelForCausalLM if name == CAUSAL else transformers.AutoModelForMaskedLM
    model = open_model(name, device="cpu").loaded(head)
    surprisal(model, items[:4])  # imports
    return lambda: surprisal(model, items, ablate=ablate)


def masked_loop_job(texts):
    """Every masked copy of every sentence, in batches sorted by length."""
    import torch
    import transformers

    network = transformers.AutoModelForMaskedLM.from_pretrained(MASKED).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(MASKED)

    @torch.no_grad()
    def run():
        copies, totals = [], np.zeros(len(texts))
        for number, text in enumerate(texts):
            encoded = tokenizer(text)
            ids, words = encoded.input_ids, encoded.word_ids()
            for place in range(1, len(ids) - 1):
                hidden = [at >= place and word == words[place] for at, word in enumerate(words)]
                copies.append(
                    (np.where(hidden, tokenizer.mask_token_id, ids).tolist(), place, ids[place], number)
                )
        copies.sort(key=lambda copy: len(copy[0]))
        for start in range(0, len(copies), BATCH):
            inputs, places, targets, numbers = map(list, zip(*copies[start : start + BATCH], strict=True))
            rows, padded = range(len(inputs)), tokenizer.pad({"input_ids": inputs}, return_tensors="pt")
            np.add.at(
                totals, numbers, -network(**padded).logits[rows, places].log_softmax(1)[rows, targets].numpy()
            )
        return totals

    return run


def hooks_job(texts):
    """One head of each layer, in batches sorted by length. Every head costs the same, and the means are not timed."""
    import torch
    import transformers

    torch.set_grad_enabled(False)
    network = transformers.AutoModelForCausalLM.from_pretrained(CAUSAL).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(CAUSAL, pad_token="<|endoftext|>")
    ids = tokenizer([tokenizer.bos_token + text for text in texts]).input_ids
    order = np.argsort([len(own) for own in ids], kind="stable")
    batches = [
        tokenizer.pad({"input_ids": [ids[at] for at in order[start : start + BATCH]]}, return_tensors="pt")
        for start in range(0, len(ids), BATCH)
    ]
    projections, seen = [block.attn.c_proj for block in network.transformer.h], []
    hooks = [one.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])) for one in projections]
    sums = 0
    for batch in batches:
        network.transformer(**batch)
        sums = sums + torch.stack(seen)[:, batch.attention_mask.bool()].sum(1)
        seen.clear()
    for hook in hooks:
        hook.remove()
    means, is_first_head = sums / sum(map(len, ids)), torch.arange(768) < 768 // HEADS

    def totals():
        found = []
        for batch in batches:
            logits = network(**batch, use_cache=False).logits[:, :-1]
            chosen = logits.log_softmax(2).gather(2, batch.input_ids[:, 1:, None])[..., 0]
            found.append(-(chosen * batch.attention_mask[:, 1:]).sum(1).numpy())
        return np.concatenate(found)[np.argsort(order)]

    def run():
        found = []
        for projection, mean in zip(projections, means, strict=True):
            with projection.register_forward_pre_hook(
                lambda _, x, mean=mean: torch.where(is_first_head, mean, x[0])
            ):
                found.append(totals())
        return np.concatenate(found)

    return run


def simulated_nouns():
    """13 layers and 144 heads for 968 nouns of 121 items, in which the role is a weak direction."""
    import xarray as xr

    generator, role = np.random.default_rng(0), np.arange(968) % 2
    columns = {"item": ("stimulus", np.arange(968) // 8), "role": ("stimulus", role)}

    def draw(dims, *shape):
        values = generator.normal(size=(*shape[:-1], 968, shape[-1])) + 0.1 * role[:, None]
        labels = {dim: range(size) for dim, size in zip(dims, shape, strict=False)}
        return xr.DataArray(values.astype(np.float32), columns | labels, (*dims, "stimulus", "unit"))

    return {"layers": draw(["layer"], LAYERS + 1, 768), "heads": draw(["layer", "head"], LAYERS, HEADS, 64)}


def classify_job():
    from arcuate import classify

    features = simulated_nouns()
    classify(features["heads"][0, 0], label="role")  # imports
    return lambda: classify(features, label="role").predictions


def scikit_learn_job(kind, folds):
    """The first layer or head alone. All of them cost the same."""
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import GridSearchCV, PredefinedSplit
    from sklearn.preprocessing import StandardScaler

    warnings.simplefilter("ignore")
    array = simulated_nouns()[kind]
    units = StandardScaler().fit_transform(array.values.reshape(-1, *array.shape[-2:])[0].astype(float))
    role, grid = array.role.values, {"alpha": np.logspace(-3, 4, 15) * units.shape[1]}

    def score(model, vectors, classes):
        return -np.mean((model.decision_function(vectors) - (2 * classes - 1)) ** 2)

    def run():
        predicted = np.empty_like(role)
        for fold in set(folds):
            train = folds != fold
            search = GridSearchCV(RidgeClassifier(), grid, scoring=score, cv=PredefinedSplit(folds[train]))
            predicted[~train] = search.fit(units[train], role[train]).predict(units[~train])
        return predicted

    return run


def causal():
    items = blimp(25)
    ours, theirs = (
        measure(surprisal_job, CAUSAL, items, repeats=1),
        measure(minicons_job, list(items.text), repeats=1),
    )
    np.testing.assert_allclose(ours.answer.sentences.surprisal, theirs.answer, rtol=1e-4)
    print_comparison(f"GPT-2: {len(items) // 2} pairs of BLiMP", ours, {"minicons, sorted by length": theirs})


def masked():
    items = blimp(2)
    ours = measure(surprisal_job, MASKED, items, repeats=1)
    theirs = measure(masked_loop_job, list(items.text), repeats=1)
    np.testing.assert_allclose(ours.answer.sentences.surprisal, theirs.answer, rtol=1e-4)
    print_comparison(
        f"BERT: {len(items) // 2} pairs of BLiMP", ours, {"transformers, sorted by length": theirs}
    )


def readouts():
    ours, seconds = measure(classify_job, repeats=1), 0.0
    for kind, count in [("layers", LAYERS + 1), ("heads", LAYERS * HEADS)]:
        first = ours.answer[ours.answer.model == kind][:968]
        theirs = measure(scikit_learn_job, kind, first.fold.to_numpy(), repeats=1)
        np.testing.assert_array_equal(pd.to_numeric(first.predicted), theirs.answer)
        seconds += count * theirs.seconds
    peer = {"scikit-learn, from one layer and one head": Measurement(seconds, theirs.peak_gb, None)}
    print_comparison("Readouts of 13 layers and 144 heads", ours, peer)


def ablations():
    from arcuate import read_stimuli

    items = read_stimuli("roles-3", where=["swap=unlikely"])
    ours = measure(surprisal_job, CAUSAL, items, "heads", repeats=1)
    theirs = measure(hooks_job, list(items.text), repeats=1)
    sentences = ours.answer.sentences
    np.testing.assert_allclose(
        sentences.surprisal[sentences.ablated.str.endswith(".H0")], theirs.answer, rtol=1e-4
    )
    peer = {
        "plain hooks, from one head of each layer": Measurement(HEADS * theirs.seconds, theirs.peak_gb, None)
    }
    print_comparison(f"GPT-2: surprisal of {len(items)} sentences without each of 144 heads", ours, peer)
    print(*ours.answer.page().findings, sep="\n")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (causal, masked, readouts, ablations)}
    for name in sys.argv[1:] or jobs:
        jobs[name]()
