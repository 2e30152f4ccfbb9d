import logging
from pathlib import Path
from typing import Any

from arcuate.analyses.brain.decode import DECODE
from arcuate.analyses.finetune import FINETUNE
from arcuate.analyses.pairs import PAIRS
from arcuate.analyses.record import Analysis
from arcuate.errors import InputError, spelt
from arcuate.progress import LOG
from arcuate.results.result import Result
from arcuate.results.saving import check_out, save
from arcuate.results.terminal import table_text, wrapped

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
        The folder for the decoding results. The other parts go into its subfolders pairs, roles and finetune.
    encoder
        The model that is decoded and fine-tuned.
    causal
        The model from which the participants are simulated. Both models are asked who did what to whom.
    """
    from arcuate.results.folder import saved_record
    from arcuate.study.demo import NOTE, demo_results

    folders: dict[Path, Analysis[Any]] = {out: DECODE, out / "pairs": PAIRS, out / "finetune": FINETUNE}
    is_the_demos = NOTE in str(saved_record(out.expanduser()))
    for folder in (*folders, out / "roles"):
        if saved_record(folder.expanduser()) and not is_the_demos:
            raise InputError(f"{folder} holds results that the demo did not make. Choose another --out.")
    for folder, analysis in folders.items():
        check_out(folder, analysis.name, analysis.result, encoder, causal)
    LOG.setLevel(logging.WARNING)  # The reports say what was read.
    results = demo_results(encoder, causal)
    print(f"1. Decoding {encoder} from participants simulated from {causal}.", flush=True)
    _tell(next(results), out)
    print("\n2. Do the two models know who did what to whom? The items are model-written.", flush=True)
    _tell_roles(next(results), encoder, causal, out)
    print(f"\n3. A few steps of teaching {encoder} to tell actives from passives.", flush=True)
    _tell(next(results), out / "finetune")
    print(NEXT_STEPS.format(encoder=encoder, causal=causal))


def _tell(result: Result, folder: Path) -> None:
    report = save(result, folder)
    print(*map(wrapped, result.page().findings[:1]), f"Report: {report}", sep="\n", flush=True)


def _tell_roles(similarity: Result, encoder: str, causal: str, out: Path) -> None:
    from arcuate.study.demo import demo_roles
    from arcuate.study.roles import role_answers

    reports = [save(similarity, out / "pairs")]
    try:
        study = demo_roles(encoder, causal, out / "roles")
    except InputError as error:
        print(
            wrapped(f"These models have only their similarities compared. {spelt(error.written, 'command')}")
        )
    else:
        reports.append(out / "roles" / "report.html")
        if answers := role_answers({"pairs": similarity, **study.results}):
            print(table_text(answers))
    print(f"Reports: {' and '.join(map(str, reports))}", flush=True)
