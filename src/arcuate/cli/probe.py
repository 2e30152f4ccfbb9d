from pathlib import Path
from typing import Annotated, Any

import cyclopts

from arcuate.analyses import probe as api
from arcuate.cli.options import with_options
from arcuate.cli.showing import show_and_save
from arcuate.results.saving import check_out
from arcuate.study.inputs import files_in


@with_options(probing=api.probe)
def probe(
    *,
    model: Annotated[list[str], cyclopts.Parameter(consume_multiple=1, negative=())],
    train: str,
    test: str | None = None,
    out: Path | None = None,
    probing: dict[str, Any],
) -> None:
    """Measure how much syntax a model's word vectors hold.

    Parameters
    ----------
    model
        Hugging Face names or folders, or files of static word vectors.
    train
        The treebank to learn from: a CoNLL-U file, or a dataset's name such as ewt.
    test
        The treebank to score. By default a dataset's dev split, or else a fifth of the training file.
    out
        The folder for tables, figures, the report and the trained probe.
    """
    from arcuate.study.commands import run_probe

    check_out(out, api.ProbeResult, model, train, test)
    show_and_save(run_probe(model, train, test, probing), out)


@with_options(parsing=api.parse)
def parse(probe: Path, sentence: str, *, out: Path | None = None, parsing: dict[str, Any]) -> None:
    """Parse a sentence with a saved probe.

    Parameters
    ----------
    probe
        The folder that "arcuate probe" wrote, or the probe.safetensors in it.
    sentence
        The sentence, in quotes.
    out
        Another folder, for the table and the figure.
    """
    check_out(out, api.ParseResult, probe, files_in(parsing))
    show_and_save(api.parse(probe, sentence, **parsing), out)
