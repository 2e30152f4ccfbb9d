"""`embed` of 1,000 real stimuli in float32, beside a length-sorted transformers loop and two libraries."""

import numpy as np
import pandas as pd
from measuring import REAL_DATA, measure, print_comparison

MODELS = ("google-bert/bert-base-uncased", "openai-community/gpt2")
BATCH_SIZE = 64


def arcuate_job(name, texts, device="cpu", precision="float32"):
    from arcuate import embed
    from arcuate.models.opening import open_model

    model = open_model(name, device=device, precision=precision).loaded()
    return lambda: embed(model, texts).values


def in_sorted_batches(tokenizer, texts, run, size=BATCH_SIZE):
    order = np.argsort([len(ids) for ids in tokenizer(texts).input_ids], kind="stable")
    batches = ([texts[i] for i in order[start : start + size]] for start in range(0, len(texts), size))
    return np.concatenate([run(batch) for batch in batches])[np.argsort(order)]


def transformers_job(name, texts, device="cpu", precision="float32", batch_size=BATCH_SIZE):
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    network = transformers.AutoModel.from_pretrained(name, dtype=precision, use_cache=False).to(device)

    @torch.inference_mode()
    def run(batch):
        inputs = tokenizer(batch, padding=True, return_tensors="pt").to(device)
        mask = inputs.attention_mask[..., None]
        return ((network(**inputs).last_hidden_state.float() * mask).sum(1) / mask.sum(1)).cpu().numpy()

    return lambda: in_sorted_batches(tokenizer, texts, run, batch_size)


def minicons_job(name, texts):
    import torch
    from minicons import cwe

    model = cwe.CWE(name, device="cpu")

    @torch.inference_mode()
    def run(batch):
        ids, states = model.encode_text(batch)
        mask = (ids != model.tokenizer.pad_token_id)[..., None]
        return ((states * mask).sum(1) / mask.sum(1)).numpy()

    return lambda: in_sorted_batches(model.tokenizer, texts, run)


def sentence_transformers_job(name, texts):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, device="cpu")
    model.tokenizer.pad_token = model.tokenizer.pad_token or model.tokenizer.eos_token
    return lambda: model.encode(texts, batch_size=BATCH_SIZE)


PEERS = {
    "transformers, sorted by length": transformers_job,
    "minicons, sorted by length": minicons_job,
    "sentence-transformers": sentence_transformers_job,
}

if __name__ == "__main__":
    texts = list(pd.read_csv(REAL_DATA / "brain/tuckute-regions/bold_response_LH.csv").sentence)
    for name in MODELS:
        ours = measure(arcuate_job, name, texts, repeats=2)
        peers = {peer: measure(job, name, texts, repeats=2) for peer, job in PEERS.items()}
        for peer, theirs in peers.items():
            errors = np.linalg.norm(ours.answer - theirs.answer, axis=1) / np.linalg.norm(
                theirs.answer, axis=1
            )
            assert errors.max() < 1e-4, f"{peer} gives other vectors"
        print_comparison(f"{name}: the last layer's mean for {len(texts):,} sentences", ours, peers)
