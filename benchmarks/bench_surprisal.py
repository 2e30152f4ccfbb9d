"""GPT-2's surprisal of 1,000 real stimuli, beside minicons on batches sorted by length."""

import numpy as np
import pandas as pd
from bench_embed import in_sorted_batches
from measuring import REAL_DATA, measure, print_comparison

MODEL = "openai-community/gpt2"


def arcuate_job(texts):
    import transformers

    from arcuate import surprisal
    from arcuate.models.opening import open_model

    model = open_model(MODEL, device="cpu").loaded(transformers.AutoModelForCausalLM)
    return lambda: surprisal(model, texts).sentences.surprisal.to_numpy()


def minicons_job(texts):
    from minicons import scorer

    model = scorer.IncrementalLMScorer(MODEL, "cpu")

    def run(batch):
        scored = model.token_score(batch, surprisal=True, bos_token=True)
        return [sum(value for _, value in tokens) for tokens in scored]

    return lambda: in_sorted_batches(model.tokenizer, texts, run)


if __name__ == "__main__":
    texts = list(pd.read_csv(REAL_DATA / "brain/tuckute-regions/bold_response_LH.csv").sentence)
    ours, theirs = (measure(job, texts, repeats=2) for job in (arcuate_job, minicons_job))
    np.testing.assert_allclose(ours.answer, theirs.answer, rtol=1e-4)
    print_comparison(
        f"{MODEL}: surprisal of {len(texts):,} sentences", ours, {"minicons, sorted by length": theirs}
    )
