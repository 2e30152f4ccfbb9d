from pathlib import Path
from typing import Any

from arcuate.analyses.brain.decode import DECODE
from arcuate.analyses.finetune import FINETUNE
from arcuate.analyses.pairs import PAIRS
from arcuate.analyses.record import Analysis
from arcuate.cli.showing import show_and_save
from arcuate.errors import InputError
from arcuate.results.saving import check_out

NEXT_STEPS = """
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
        The folder for the decoding results. The other two parts go into its subfolders, pairs and finetune.
    encoder
        The model that is decoded and fine-tuned.
    causal
        The model from which the participants are simulated. Both models take the minimal-pair test.
    """
    from arcuate.results.folder import saved_record
    from arcuate.study.demo import NOTE, demo_results

    parts: list[tuple[str, Path, Analysis[Any]]] = [
        (f"decoding {encoder} from participants simulated from {causal}.", out, DECODE),
        ("do the two models know who did what to whom?", out / "pairs", PAIRS),
        (
            f"a few steps of teaching {encoder} to tell actives from passives.",
            out / "finetune",
            FINETUNE,
        ),
    ]
    is_the_demos = NOTE in str(saved_record(out.expanduser()))
    for _, folder, analysis in parts:
        if saved_record(folder.expanduser()) and not is_the_demos:
            raise InputError(f"{folder} holds results that the demo did not make. Choose another --out.")
        check_out(folder, analysis.name, analysis.result, encoder, causal)
    results = demo_results(encoder, causal)
    for number, (about, folder, _) in enumerate(parts, start=1):
        print(("\n" if number > 1 else "") + f"Part {number} of {len(parts)}: {about}\n", flush=True)
        show_and_save(next(results), folder)
    print(NEXT_STEPS.format(encoder=encoder, causal=causal))
