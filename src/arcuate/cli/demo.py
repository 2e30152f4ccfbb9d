import logging
from pathlib import Path

from arcuate.errors import InputError
from arcuate.progress import LOG
from arcuate.results.saving import check_out, save
from arcuate.results.terminal import table_text, wrapped

ROUTES = (
    "A preference is the share of items in which the plausible sentence is less surprising than the one with its "
    "roles swapped. A readout shows knowledge only as far as it beats the baselines below it."
)
NEXT_STEPS = """
The page with all the answers and figures is {report}
With your own data (or, for a whole study in one file, arcuate init):
  arcuate decode --stimuli stimuli.csv --brain responses/ --model {encoder} --layers all --out results/
  arcuate pairs --stimuli items.csv --model {causal} --out pairs/"""


def demo(
    *,
    out: Path = Path("arcuate-demo"),
    encoder: str = "google-bert/bert-base-uncased",
    causal: str = "openai-community/gpt2",
) -> None:
    """See arcuate at work, with no data of your own. The first run downloads about 1 GB of models.

    Parameters
    ----------
    out
        The folder for the report, with each part's tables in a subfolder.
    encoder
        The model that is decoded and fine-tuned.
    causal
        The model from which the participants are simulated. Both models are asked who did what to whom.
    """
    from arcuate.results.folder import saved_record
    from arcuate.study.demo import NOTE, TITLE, decoding, fine_tuning, gathered, roles
    from arcuate.study.results import StudyResult
    from arcuate.study.roles import role_answers

    if (record := saved_record(out.expanduser())) and record.get("options") != {"title": TITLE, "note": NOTE}:
        raise InputError(f"{out} holds results that the demo did not make. Choose another --out.")
    check_out(out, "study", StudyResult, encoder, causal)
    LOG.setLevel(logging.WARNING)  # The report says what was read.
    print(f"1. Decoding {encoder} from participants simulated from {causal}.", flush=True)
    results = decoding(encoder, causal)
    _say(*results["decode"].page().findings[:2])
    print("\n2. Do the two models know who did what to whom? The items are model-written.", flush=True)
    results |= roles(encoder, causal)
    if answers := role_answers(results):
        print(table_text(answers))
        _say(ROUTES)
    else:
        _say(*results["pairs"].page().findings)
    print(f"\n3. A few steps of teaching {encoder} to tell actives from passives.", flush=True)
    results |= fine_tuning(encoder)
    _say(*results["finetune"].page().findings[:1])
    print(NEXT_STEPS.format(report=save(gathered(results), out), encoder=encoder, causal=causal))


def _say(*sentences: str) -> None:
    print(wrapped(" ".join(sentences)), flush=True)
