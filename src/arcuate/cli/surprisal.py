from pathlib import Path
from typing import Any

from arcuate.analyses import surprisal as api
from arcuate.api.reading import read_stimuli
from arcuate.cli.options import with_options
from arcuate.cli.showing import show_and_save
from arcuate.results.saving import check_out


@with_options(selection=read_stimuli, surprisal=api.surprisal)
def surprisal(
    *, stimuli: str, model: str, out: Path | None = None, selection: dict[str, Any], surprisal: dict[str, Any]
) -> None:
    """Measure how unexpected each word and sentence is to a model.

    Parameters
    ----------
    stimuli
        A table with a text column, a text file with one stimulus a line, or the name of a built-in set.
    model
        A causal model's Hugging Face name or folder, such as openai-community/gpt2.
    out
        The folder for words.csv, sentences.csv and the report.
    """
    from arcuate.study.commands import run_surprisal

    check_out(out, api.SurprisalResult, stimuli, model)
    show_and_save(run_surprisal(model, stimuli, selection=selection, options=surprisal), out)
